package protection

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/controllers/internal/release"
	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// From 1.37 upstream gives every bound PVC the condition Unused. Stock RBAC allows that from 1.36.
const unusedSince, mayWriteUnusedSince = 37, 36

// unusedReporter keeps the condition Unused up to date, because clean-up jobs delete PVCs by it. It does so on any release
// for a PVC that has the condition already. Its keys are namespaces, so that one list of pods serves many PVCs.
type unusedReporter struct {
	Config
	pvcs   *loop.Kind[*corev1.PersistentVolumeClaim]
	pods   *pod.Kind
	active volume.Users // It holds only the pods that have not ended.
	server release.Server
}

func (cfg Config) setupUnusedCondition(l *loop.Loop, pvcs *loop.Kind[*corev1.PersistentVolumeClaim], pods *pod.Kind) {
	r := &unusedReporter{Config: cfg, pvcs: pvcs, pods: pods}
	r.active.Index = loop.NewIndex(pods, "protection/active", func(user *pod.Pod) []volume.Use {
		return slices.DeleteFunc(volume.Uses(user), func(use volume.Use) bool { return !refersTo(user, use) })
	})
	queue := loop.NewQueue(l, "pvcprotection_unused", r.reconcile)
	wake := func(pvc *corev1.PersistentVolumeClaim) {
		if pvc != nil && r.outdated(pvc) {
			queue.Add(tenant.Namespace(pvc.Namespace))
		}
	}
	pvcs.OnChange(func(_, current *corev1.PersistentVolumeClaim) { wake(current) })
	pods.OnLaterChange(func(old, current *pod.Pod) {
		if old != nil && current != nil && old.Finished() == current.Finished() {
			return
		}
		for _, use := range volume.Uses(cmp.Or(current, old)) {
			pvc, _ := pvcs.Get(use.PVC.Namespace, use.PVC.Name)
			wake(pvc)
		}
	})
}

// refersTo reports whether a pod counts as using a PVC.
// Unlike for the finalizer, one that has no node yet does, and one that has ended does not.
func refersTo(user *pod.Pod, _ volume.Use) bool { return !user.Finished() }

// used is called from watch handlers, so it counts the pods that share a PVC and does not go through them.
func (r *unusedReporter) used(pvc *corev1.PersistentVolumeClaim) bool {
	if r.active.Count(volume.Use{PVC: loop.KeyOf(pvc)}) > 0 {
		return true
	}
	for range r.active.Mounting(pvc) {
		return true
	}
	return false
}

func isUnused(c corev1.PersistentVolumeClaimCondition) bool {
	return c.Type == corev1.PersistentVolumeClaimUnused
}

// unusedStatus returns "" for a PVC that lacks the condition.
func unusedStatus(pvc *corev1.PersistentVolumeClaim) corev1.ConditionStatus {
	if i := slices.IndexFunc(pvc.Status.Conditions, isUnused); i >= 0 {
		return pvc.Status.Conditions[i].Status
	}
	return ""
}

// outdated reports whether a PVC's condition is missing, or says something else than the cached pods do.
func (r *unusedReporter) outdated(pvc *corev1.PersistentVolumeClaim) bool {
	switch status := unusedStatus(pvc); {
	case loop.Terminating(pvc):
		return false
	case status == "":
		return pvc.Status.Phase == corev1.ClaimBound
	default:
		return status != unusedCondition(r.used(pvc)).Status
	}
}

func (r *unusedReporter) reconcile(p *loop.Pass, namespace tenant.Namespace) error {
	addMissing, releaseErr := r.server.Has(p, r.Gates, gates.PersistentVolumeClaimUnusedSinceTime, unusedSince)
	if addMissing {
		addMissing, releaseErr = r.server.AtLeast(p, mayWriteUnusedSince)
	}
	var used, unused []*corev1.PersistentVolumeClaim
	for _, pvc := range r.pvcs.List(string(namespace)) {
		switch {
		case unusedStatus(pvc) == "" && !addMissing, !r.outdated(pvc):
		case r.used(pvc):
			used = append(used, pvc)
		default:
			unused = append(unused, pvc)
		}
	}
	usedErr := loop.Parallel(used, func(pvc *corev1.PersistentVolumeClaim) error { return r.write(p, pvc, true) })
	unused, listErr := confirmUnused(p, r.pods, unused, refersTo)
	idleErr := loop.Parallel(unused, func(pvc *corev1.PersistentVolumeClaim) error { return r.write(p, pvc, false) })
	return errors.Join(releaseErr, usedErr, listErr, idleErr)
}

func (r *unusedReporter) write(p *loop.Pass, pvc *corev1.PersistentVolumeClaim, used bool) error {
	if _, err := r.pvcs.UpdateStatus(p, pvc, func(pvc *corev1.PersistentVolumeClaim) { setUse(pvc, used, p.Now()) }); err != nil {
		return fmt.Errorf("setting the condition Unused of the PVC %s: %w", pvc.Name, err)
	}
	return nil
}

func unusedCondition(used bool) corev1.PersistentVolumeClaimCondition {
	c := corev1.PersistentVolumeClaimCondition{Type: corev1.PersistentVolumeClaimUnused}
	if used {
		c.Status, c.Reason, c.Message = corev1.ConditionFalse, "PodUsingPVC", "A pod that has not ended refers to the claim"
	} else {
		c.Status, c.Reason, c.Message = corev1.ConditionTrue, "NoPodsUsingPVC", "No pod refers to the claim, or all that do have ended"
	}
	return c
}

// setUse changes the condition only if its status flips, since readers go by the time of the last transition.
func setUse(pvc *corev1.PersistentVolumeClaim, used bool, now time.Time) {
	c := unusedCondition(used)
	if unusedStatus(pvc) == c.Status {
		return
	}
	c.LastTransitionTime = metav1.NewTime(now)
	pvc.Status.Conditions = append(slices.DeleteFunc(pvc.Status.Conditions, isUnused), c)
}
