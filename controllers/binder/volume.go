package binder

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/minikcm/minikcm/loop"
)

// A fate is what becomes of a volume that has a claim's UID.
type fate uint8

const (
	kept     fate = iota // it is bound, or the claim's pass will complete the pair
	released             // its data has no owner
	unbound              // the claim took another volume, so this one was never used
)

// fateOf takes the claim that has the name in the volume's reference, or nil.
func fateOf(v *pv, claim *pvc) fate {
	switch {
	case claim == nil || claim.UID != v.Spec.ClaimRef.UID:
		return released
	case claim.Spec.VolumeName == "" || claim.Spec.VolumeName == v.Name:
		return kept
	case metav1.HasAnnotation(v.ObjectMeta, provisionedBy) && v.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete:
		return released // it was made for this claim alone
	default:
		return unbound
	}
}

func (b *binder) syncVolume(p *loop.Pass, v *pv) error {
	if loss := unsupported(v); loss != "" {
		b.volumes.Explain(p, v, loop.Finding{Text: loss, Unsupported: true})
	}
	v, err := b.volumes.Update(p, v, noteVolumeMigration)
	if err != nil {
		return err
	}
	ref := v.Spec.ClaimRef
	if ref == nil || ref.UID == "" {
		_, err = b.volumes.UpdateStatus(p, v, volumePhase(corev1.VolumeAvailable, ""))
		return err
	}
	if len(validation.IsDNS1123Label(ref.Namespace))+len(validation.IsDNS1123Subdomain(ref.Name)) > 0 { // the API server takes anything
		b.volumes.Warn(p, v, "FailedBinding", "No claim can be called %q in namespace %q: correct claimRef", ref.Name, ref.Namespace)
		return nil
	}
	claim, _ := b.claims.Get(ref.Namespace, ref.Name)
	switch cached := fateOf(v, claim); {
	case cached == kept:
		b.explainStalemate(p, v, claim)
		return nil
	case cached == released && (v.Status.Phase == corev1.VolumeReleased || v.Status.Phase == corev1.VolumeFailed):
		return b.reclaim(p, v)
	}

	// A provisioner deletes a released volume, so the cache's word is not enough.
	if claim, _, err = b.claims.Live(p, loop.Key{Namespace: ref.Namespace, Name: ref.Name}); err != nil {
		return err
	}
	switch fateOf(v, claim) {
	case released:
		_, err = b.volumes.UpdateStatus(p, v, volumePhase(corev1.VolumeReleased, ""))
	case unbound:
		_, err = b.volumes.Update(p, v, unbind)
	case kept:
		p.WakeAfter(b.SyncPeriod) // a cache that has to list again may never show this claim
	}
	return err
}

// explainStalemate warns of a volume that was made for a claim which cannot take it.
func (b *binder) explainStalemate(p *loop.Pass, v *pv, claim *pvc) {
	if why := shortfall(v, claim); why != "" && claim.Spec.VolumeName == "" {
		b.volumes.Warn(p, v, "VolumeMismatch", "Cannot bind to claim %q: %s", claim.Name, why)
		b.claims.Warn(p, claim, "VolumeMismatch", "Cannot bind to volume %q: %s", v.Name, why)
	}
}

// reclaim reports a released volume whose policy nobody will carry out.
func (b *binder) reclaim(p *loop.Pass, v *pv) error {
	if v.Status.Phase == corev1.VolumeFailed || metav1.HasAnnotation(v.ObjectMeta, migratedTo) {
		return nil
	}
	var reason, message string
	switch policy := v.Spec.PersistentVolumeReclaimPolicy; {
	case policy == corev1.PersistentVolumeReclaimRecycle:
		reason, message = "VolumeFailedRecycle", "The Recycle policy is not supported: empty the volume, then remove its claimRef"
		if v.Spec.NFS != nil || v.Spec.HostPath != nil {
			b.volumes.Warn(p, v, reason, "%s", message)
			return nil // upstream can recycle these, should it take over again
		}
	case policy == corev1.PersistentVolumeReclaimDelete && !hasDeleter(v):
		reason, message = "VolumeFailedDelete", "No external provisioner answers for this volume: delete it and its data by hand"
	default:
		return nil
	}
	_, err := b.volumes.UpdateStatus(p, v, volumePhase(corev1.VolumeFailed, message))
	if err == nil {
		b.volumes.Warn(p, v, reason, "%s", message)
	}
	return err
}

func hasDeleter(v *pv) bool {
	maker := v.Annotations[provisionedBy]
	return v.Spec.CSI != nil || maker != "" && !strings.HasPrefix(maker, inTreePrefix)
}
