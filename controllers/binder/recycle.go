package binder

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
	"github.com/minikcm/minikcm/loop/meta"
)

// An attempt is this leader's latest try at recycling a PV. No other pod counts, since anyone may create one of that name.
type attempt struct {
	claim, pod types.UID
	// notBefore is when the next pod may be created.
	notBefore time.Time
}

// requestLifetime is the longest that the API server works on a create whose answer was lost.
const requestLifetime = time.Minute

func recyclable(pv *corev1.PersistentVolume) bool {
	return pv.Spec.NFS != nil || pv.Spec.HostPath != nil
}

func awaitsRecycling(pv *corev1.PersistentVolume) bool {
	isReleased := pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.UID != "" &&
		(pv.Status.Phase == corev1.VolumeReleased || pv.Status.Phase == corev1.VolumeFailed)
	return isReleased && recyclable(pv) && pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRecycle && !loop.Terminating(pv)
}

// recycledBy returns the key of the PV that a pod's name refers to, if it is a recycler's.
func recycledBy(p *pod.Pod) []loop.Key {
	name, isRecycler := strings.CutPrefix(p.Name, recyclerPrefix)
	if !isRecycler {
		return nil
	}
	if owner := loop.ControllerOf(p); owner != nil {
		name = owner.Name
	}
	return []loop.Key{{Name: name}}
}

func (b *binder) recyclerOf(pv *corev1.PersistentVolume) (*pod.Pod, bool) {
	key := b.recyclerFor(pv).podKey(pv)
	return b.pods.Get(key.Namespace, key.Name)
}

func (b *binder) ownRecyclerOf(pv *corev1.PersistentVolume) (*pod.Pod, bool) {
	recycler, exists := b.recyclerOf(pv)
	if !exists {
		return nil, false
	}
	owner := loop.ControllerOf(recycler)
	return recycler, owner != nil && owner.UID == pv.UID
}

// stopStrayRecycler deletes the pod of a PV that is not to be emptied, or no longer: an admin may have changed its policy or its claimRef.
func (b *binder) stopStrayRecycler(p *loop.Pass, pv *corev1.PersistentVolume) error {
	stray, exists := b.ownRecyclerOf(pv)
	if !exists || stray.Terminating() || awaitsRecycling(pv) {
		return nil
	}
	return b.pods.Delete(p.Because("RecyclingEnded", b.pvs.Cause(pv), "its PV is not to be emptied any more"), stray)
}

// mayBeEmptying reports whether a PV's pod may still be deleting files, so that nobody may be given the PV.
func (b *binder) mayBeEmptying(pv *corev1.PersistentVolume) bool {
	recycler, exists := b.ownRecyclerOf(pv)
	return exists && !recycler.Finished() && pv.Status.Phase != corev1.VolumeBound
}

// recycle takes one step: it starts the pod that empties a PV, waits for that, or acts on its result.
func (b *binder) recycle(p *loop.Pass, pv *corev1.PersistentVolume) error {
	last, _ := b.recycling.Get(pv)
	if last.claim != pv.Spec.ClaimRef.UID {
		last.pod = ""
	}
	switch scrubber, exists := b.recyclerOf(pv); {
	case exists && scrubber.UID == last.pod && scrubber.Phase == corev1.PodSucceeded:
		return b.finishRecycling(p, pv)
	case exists && scrubber.UID == last.pod && scrubber.Phase == corev1.PodFailed:
		return b.failRecycling(p, pv, fmt.Sprintf("the pod %s has failed", loop.KeyOf(scrubber)))
	case exists && (scrubber.UID == last.pod || scrubber.Terminating()):
		return nil
	case exists:
		restarted := p.Because("RecyclingRestarted", b.pvs.Cause(pv), "it is left from an earlier attempt to empty the PV")
		return b.pods.Delete(restarted, scrubber)
	case last.pod != "":
		return b.failRecycling(p, pv, "its pod was deleted")
	case p.Now().Before(last.notBefore):
		p.WakeAt(last.notBefore)
		return nil
	default:
		return b.startRecycling(p, pv)
	}
}

func (b *binder) startRecycling(p *loop.Pass, pv *corev1.PersistentVolume) error {
	if unused, err := b.confirmUnused(p, pv); !unused {
		return err
	}
	released := p.Because("Released", b.pvs.Cause(pv), "its PVC %s/%s is gone, and its reclaim policy is Recycle",
		pv.Spec.ClaimRef.Namespace, pv.Spec.ClaimRef.Name)
	created, err := b.pods.Create(released.As(meta.Recycle), b.recyclerFor(pv).newPod(pv))
	switch {
	case err == nil:
		b.recycling.Set(pv, attempt{claim: pv.Spec.ClaimRef.UID, pod: created.UID})
		return nil
	case loop.Uncertain(err): // A create that landed after the PV had been bound again would delete the next user's files.
		b.recycling.Set(pv, attempt{notBefore: p.Now().Add(requestLifetime)})
		return err
	case loop.Routine(err):
		return err
	default:
		return errors.Join(err, b.failRecycling(p, pv, fmt.Sprintf("its pod cannot be created: %v", err)))
	}
}

// confirmUnused asks the API server whether the PV is unchanged, its PVC is gone, and no pod that had the PVC still runs.
func (b *binder) confirmUnused(p *loop.Pass, pv *corev1.PersistentVolume) (bool, error) {
	claim := loop.Key{Namespace: pv.Spec.ClaimRef.Namespace, Name: pv.Spec.ClaimRef.Name}
	var successor *corev1.PersistentVolumeClaim
	released, err := b.pvcs.Confirm(p, claim, func(live *corev1.PersistentVolumeClaim, _ bool) bool {
		successor = live
		return planPV(pv, live) == releasePV
	})
	if !released {
		return false, err
	}
	users := slices.DeleteFunc(b.users.Naming(claim), func(user *pod.Pod) bool {
		hasSuccessor := successor != nil && !user.Created.Before(successor.CreationTimestamp.Time)
		return user.Finished() || user.NodeName == "" || hasSuccessor
	})
	if len(users) > 0 {
		b.pvs.Warn(p, pv, "VolumeFailedRecycle", "The volume is not recycled while the pod %s may use it", loop.KeyOf(users[0]))
		p.Recheck()
		return false, nil
	}
	return b.pvs.Confirm(p, loop.KeyOf(pv), func(live *corev1.PersistentVolume, found bool) bool {
		return found && live.ResourceVersion == pv.ResourceVersion
	})
}

// finishRecycling frees the PV. Its next pass makes it Available, and deletes the pod.
func (b *binder) finishRecycling(p *loop.Pass, pv *corev1.PersistentVolume) error {
	if _, err := b.pvs.Update(p, pv, unbind); err != nil {
		return err
	}
	b.recycling.Forget(pv)
	b.pvs.Event(p, pv, "VolumeRecycled", "The volume has been emptied")
	return nil
}

// failRecycling leaves the pod to the next pass, which deletes it and later tries again.
func (b *binder) failRecycling(p *loop.Pass, pv *corev1.PersistentVolume, cause string) error {
	message := "Recycling has failed, and will be tried again: " + cause
	b.recycling.Set(pv, attempt{notBefore: p.Now().Add(b.SyncPeriod)})
	b.pvs.Warn(p, pv, "VolumeFailedRecycle", "%s", message)
	p.WakeAfter(0)
	_, err := b.pvs.UpdateStatus(p, pv, volumePhase(corev1.VolumeFailed, message))
	return err
}
