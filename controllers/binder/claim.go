package binder

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
)

func (b *binder) syncClaim(p *loop.Pass, key loop.Key) error {
	if offered, ok := b.offers.withdraw(key); ok {
		v, _ := b.volumes.Get("", offered)
		defer b.advertise(v) // others have passed it over, and it may still be free
	}
	claim, ok := b.claims.Get(key.Namespace, key.Name)
	if !ok {
		return nil
	}
	claim, err := b.claims.Update(p, claim, noteClaimMigration)
	switch {
	case err != nil:
		return err
	case metav1.HasAnnotation(claim.ObjectMeta, bindCompleted):
		return b.keepBound(p, claim)
	case claim.Spec.VolumeName != "":
		return b.bindNamed(p, claim)
	default:
		return b.bindBest(p, claim)
	}
}

// bindBest serves a claim that leaves the choice of a volume open.
func (b *binder) bindBest(p *loop.Pass, claim *pvc) error {
	if v := bestPromised(claim, b.promised.Get(loop.KeyOf(claim))); v != nil {
		return b.bind(p, v, claim)
	}
	if loop.Terminating(claim) {
		return nil // a volume would be released at once, and perhaps deleted
	}
	class, _ := b.classes.Get("", volume.ClaimClass(claim))
	if !bindsLate(class) {
		if v := b.offers.make(claim, b.free.Get(volume.ClaimClass(claim))); v != nil {
			return b.bind(p, v, claim)
		}
	}
	if classUnset(claim) {
		if fallback := defaultClass(b.classes.List("")); fallback != nil {
			_, err := b.claims.Update(p, claim, func(c *pvc) { c.Spec.StorageClassName = new(fallback.Name) })
			return err
		}
	}
	switch {
	case awaitsScheduler(claim, class):
		b.awaitScheduler(p, claim)
	case volume.ClaimClass(claim) == "":
		b.claims.Event(p, claim, "FailedBinding", "No free volume fits, and the claim has no storage class to make one")
	case b.DynamicProvisioning:
		var err error
		if claim, err = b.provision(p, claim, class); err != nil {
			return err
		}
	}
	return b.wait(p, claim)
}

// bindsLate takes nil for a class that does not exist.
func bindsLate(class *storagev1.StorageClass) bool {
	return class != nil && class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer
}

func awaitsScheduler(claim *pvc, class *storagev1.StorageClass) bool {
	return bindsLate(class) && !metav1.HasAnnotation(claim.ObjectMeta, selectedNode)
}

// bindNamed serves a claim that asks for one volume.
func (b *binder) bindNamed(p *loop.Pass, claim *pvc) error {
	v, ok := b.volumes.Get("", claim.Spec.VolumeName)
	switch {
	case !ok:
	case promisedTo(v, claim):
		return b.bind(p, v, claim)
	case v.Spec.ClaimRef != nil:
		b.claims.Warn(p, claim, "FailedBinding", "Volume %q is already bound to a different claim", v.Name)
	case mismatch(v, claim) != "":
		b.claims.Warn(p, claim, "VolumeMismatch", "Cannot bind to volume %q: %s", v.Name, mismatch(v, claim))
	case !loop.Terminating(claim):
		return b.bind(p, v, claim)
	}
	return b.wait(p, claim)
}

// keepBound repairs a pair that was once complete, or marks the claim as lost. It never picks another volume.
func (b *binder) keepBound(p *loop.Pass, claim *pvc) error {
	v, _ := b.volumes.Get("", claim.Spec.VolumeName)
	reason, message := loss(v, claim)
	if reason == "" {
		return b.bind(p, v, claim)
	}
	if claim.Status.Phase == corev1.ClaimLost {
		return nil
	}
	if claim.Spec.VolumeName != "" {
		live, _, err := b.volumes.Live(p, loop.Key{Name: claim.Spec.VolumeName})
		if reason, message = loss(live, claim); err != nil || reason == "" {
			p.WakeAfter(b.SyncPeriod)
			return err
		}
	}
	_, err := b.claims.UpdateStatus(p, claim, unboundStatus(corev1.ClaimLost))
	if err == nil {
		b.claims.Warn(p, claim, reason, "%s", message)
	}
	return err
}

// bind takes whichever of the four steps are still missing, so it also completes what a crash left half done.
func (b *binder) bind(p *loop.Pass, v *pv, claim *pvc) (err error) {
	if v, err = b.volumes.Update(p, v, func(v *pv) { pointAtClaim(v, claim) }); err != nil {
		return err
	}
	if v, err = b.volumes.UpdateStatus(p, v, volumePhase(corev1.VolumeBound, "")); err != nil {
		return err
	}
	if claim, err = b.claims.Update(p, claim, func(c *pvc) { pointAtVolume(c, v) }); err != nil {
		return err
	}
	_, err = b.claims.UpdateStatus(p, claim, func(c *pvc) { boundStatus(c, v) })
	return err
}

func (b *binder) wait(p *loop.Pass, claim *pvc) error {
	if p.WakeAfter(b.SyncPeriod); p.Rehearsal() {
		b.explainWait(p, claim)
	}
	_, err := b.claims.UpdateStatus(p, claim, unboundStatus(corev1.ClaimPending))
	return err
}
