package binder

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
)

func (b *binder) syncClaim(p *loop.Pass, key loop.Key) error {
	last := b.offers.withdraw(key)
	defer func() {
		// Others have passed the volume over, and it may still be free.
		if last.exclusive() && b.offers.to(key).volume != last.volume {
			v, _ := b.volumes.Get("", last.volume)
			b.advertise(v, key)
		}
	}()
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
		return b.bindBest(p, claim, last)
	}
}

// bindBest serves a claim that leaves the choice of a volume open.
func (b *binder) bindBest(p *loop.Pass, claim *pvc, last offer) error {
	if v := bestPromised(claim, b.promised.Get(loop.KeyOf(claim))); v != nil {
		return b.bind(p, v, claim)
	}
	if loop.Terminating(claim) {
		return nil // a volume would be released at once, and perhaps deleted
	}
	class, _ := b.classes.Get("", volume.ClaimClass(claim))
	if !bindsLate(class) {
		if v := b.offers.make(loop.KeyOf(claim), fitting(claim, b.free.Get(volume.ClaimClass(claim))), last); v != nil {
			return b.bindOffered(p, v, claim)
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

// bindOffered lets other claims try for the volume if this one cannot have it now. After a conflict it is probably taken.
func (b *binder) bindOffered(p *loop.Pass, v *pv, claim *pvc) error {
	err := b.bind(p, v, claim)
	if err != nil && !apierrors.IsConflict(err) && b.offers.stall(loop.KeyOf(claim)) {
		b.advertise(v, loop.KeyOf(claim))
	}
	return err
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
	// A claim may name anything, also what no volume can be called and no request can ask for.
	if name := claim.Spec.VolumeName; name != "" && len(content.IsPathSegmentName(name)) == 0 {
		live, _, err := b.volumes.Live(p, loop.Key{Name: name})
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

// bind tells the claim of a failure, since its owner cannot see the Events of a volume.
func (b *binder) bind(p *loop.Pass, v *pv, claim *pvc) error {
	err := b.writePair(p, v, claim)
	if tenant.DeservesWarning(err) {
		b.claims.Warn(p, claim, "FailedBinding", "Cannot bind to volume %q, and will try again: %v", v.Name, err)
	}
	return err
}

// writePair takes whichever of the four steps are still missing, so it also completes what a crash left half done.
func (b *binder) writePair(p *loop.Pass, v *pv, claim *pvc) (err error) {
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
