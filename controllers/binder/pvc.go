package binder

import (
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
)

// passOnOffer wakes other PVCs if this one has given up its offer. They have passed the PV over, and it may still be free.
func (b *binder) passOnOffer(key loop.Key, last offer) {
	if last.exclusive() && b.offers.to(key).volume != last.volume {
		pv, _ := b.pvs.Get("", last.volume)
		b.wakeMatchingPVCs(pv, key)
	}
}

func (b *binder) observe(pvc *corev1.PersistentVolumeClaim) observed {
	seen := observed{pvc: pvc}
	if pvc.Spec.VolumeName != "" {
		seen.named, _ = b.pvs.Get("", pvc.Spec.VolumeName)
		return seen
	}
	seen.prebound = bestPrebound(pvc, b.pvsByClaimRef.Get(loop.KeyOf(pvc)))
	seen.class, _ = b.classes.Get("", volume.ClaimClass(pvc))
	if classUnset(pvc) {
		seen.defaultClass = defaultClass(b.classes.List(""))
	}
	return seen
}

func (b *binder) apply(p *loop.Pass, seen observed, next pvcStep) (err error) {
	pvc := seen.pvc
	switch next.action {
	case leavePVC:
		return nil
	case bindPVC:
		return b.bind(p, next.pv, pvc)
	case bindOffered:
		return b.bindOffered(p, next.pv, pvc)
	case markLost:
		return b.markLost(p, pvc)
	case setDefaultClass:
		_, err = b.pvcs.Update(p, pvc, func(c *corev1.PersistentVolumeClaim) { c.Spec.StorageClassName = new(seen.defaultClass.Name) })
		return err
	case awaitProvisioner:
		pvc, err = b.provision(p, pvc, seen.class)
	case awaitScheduler:
		b.reportLateBinding(p, pvc)
	case awaitFreePV:
		b.pvcs.Event(p, pvc, "FailedBinding", "No free volume fits, and the PVC has no storage class to make one")
	case stayPending:
		if next.reason != "" {
			b.pvcs.Warn(p, pvc, next.reason, "%s", next.warning)
		}
	}
	if err != nil {
		return err
	}
	p.WakeAfter(b.SyncPeriod)
	_, err = b.pvcs.UpdateStatus(p, pvc, unboundStatus(corev1.ClaimPending))
	return err
}

// bindOffered lets other PVCs try for the PV if this one cannot have it now. After a conflict the PV is probably taken.
func (b *binder) bindOffered(p *loop.Pass, pv *corev1.PersistentVolume, pvc *corev1.PersistentVolumeClaim) error {
	err := b.bind(p, pv, pvc)
	if err == nil || apierrors.IsConflict(err) {
		return err
	}
	wasExclusive := b.offers.stall(loop.KeyOf(pvc))
	if wasExclusive {
		b.wakeMatchingPVCs(pv, loop.KeyOf(pvc))
	}
	return err
}

// markLost sets a PVC's phase to Lost, once a live read has shown that its PV is gone or names another PVC.
func (b *binder) markLost(p *loop.Pass, pvc *corev1.PersistentVolumeClaim) (err error) {
	var live *corev1.PersistentVolume
	// The API server accepts any volumeName, also one that no PV can have and that no request can ask for.
	if name := pvc.Spec.VolumeName; name != "" && len(content.IsPathSegmentName(name)) == 0 {
		live, _, err = b.pvs.Live(p, loop.Key{Name: name})
	}
	reason, message := lostReason(live, pvc)
	if err != nil || reason == "" {
		p.WakeAfter(b.SyncPeriod) // An informer that has to list again may never report this PV.
		return err
	}
	if _, err := b.pvcs.UpdateStatus(p, pvc, unboundStatus(corev1.ClaimLost)); err != nil {
		return err
	}
	b.pvcs.Warn(p, pvc, reason, "%s", message)
	return nil
}

// bind tells the PVC of a failure, since its owner cannot see the Events of a PV.
func (b *binder) bind(p *loop.Pass, pv *corev1.PersistentVolume, pvc *corev1.PersistentVolumeClaim) error {
	if b.mayBeEmptying(pv) {
		b.pvcs.Warn(p, pvc, "FailedBinding", "Volume %q is not bound until the pod that recycles it has stopped", pv.Name)
		p.Recheck()
		return nil
	}
	err := b.writePair(p, pv, pvc)
	if tenant.DeservesWarning(err) {
		b.pvcs.Warn(p, pvc, "FailedBinding", "Cannot bind to volume %q, and will try again: %v", pv.Name, err)
	}
	return err
}

// writePair takes whichever of the four steps are still missing, so it also completes what a crash left half done.
func (b *binder) writePair(p *loop.Pass, pv *corev1.PersistentVolume, pvc *corev1.PersistentVolumeClaim) (err error) {
	if pv, err = b.pvs.Update(p, pv, func(pv *corev1.PersistentVolume) { setClaimRef(pv, pvc) }); err != nil {
		return err
	}
	if pv, err = b.pvs.UpdateStatus(p, pv, volumePhase(corev1.VolumeBound, "")); err != nil {
		return err
	}
	if pvc, err = b.pvcs.Update(p, pvc, func(c *corev1.PersistentVolumeClaim) { setVolumeName(c, pv) }); err != nil {
		return err
	}
	_, err = b.pvcs.UpdateStatus(p, pvc, func(c *corev1.PersistentVolumeClaim) { boundStatus(c, pv) })
	return err
}
