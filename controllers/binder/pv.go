package binder

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/minikcm/minikcm/loop"
)

// reconcilePV keeps the phase of a PV that is not bound, and releases or unbinds one that its PVC no longer holds.
func (b *binder) reconcilePV(p *loop.Pass, pv *corev1.PersistentVolume) error {
	pv, err := b.pvs.Update(p.Because("NoInTreeDeleter", loop.Itself, "no in-tree plugin will destroy its storage"), pv, notePVMigration)
	if err != nil {
		return err
	}
	if err := b.stopStrayRecycler(p, pv); err != nil {
		return err
	}
	if b.mayBeEmptying(pv) && !awaitsRecycling(pv) {
		return nil // The pod's end wakes the PV.
	}
	ref := pv.Spec.ClaimRef
	if ref == nil || ref.UID == "" {
		_, err = b.pvs.UpdateStatus(p, pv, volumePhase(corev1.VolumeAvailable, ""))
		return err
	}
	if len(validation.IsDNS1123Label(ref.Namespace))+len(validation.IsDNS1123Subdomain(ref.Name)) > 0 { // The API server does not check.
		b.pvs.Warn(p, pv, "FailedBinding", "No PVC can be called %q in namespace %q: correct claimRef", ref.Name, ref.Namespace)
		return nil
	}
	pvc, _ := b.pvcs.Get(ref.Namespace, ref.Name)
	switch cached := planPV(pv, pvc); {
	case cached == keepPV:
		b.warnIfUnbindable(p, pv, pvc)
		return nil
	case cached == releasePV && (pv.Status.Phase == corev1.VolumeReleased || pv.Status.Phase == corev1.VolumeFailed):
		return b.reclaim(p, pv)
	}

	// A provisioner deletes a released PV, so this must not be decided from a stale cache.
	if pvc, _, err = b.pvcs.Live(p, loop.Key{Namespace: ref.Namespace, Name: ref.Name}); err != nil {
		return err
	}
	switch planPV(pv, pvc) {
	case releasePV:
		_, err = b.pvs.UpdateStatus(p, pv, volumePhase(corev1.VolumeReleased, ""))
	case unbindPV:
		_, err = b.pvs.Update(p, pv, unbind)
	case keepPV:
		p.WakeAfter(b.SyncPeriod) // An informer that has to list again may never report this PVC.
	}
	return err
}

// warnIfUnbindable warns of a PV that was made for a PVC which cannot take it.
func (b *binder) warnIfUnbindable(p *loop.Pass, pv *corev1.PersistentVolume, pvc *corev1.PersistentVolumeClaim) {
	if why := incompatibility(pv, pvc); why != "" && pvc.Spec.VolumeName == "" {
		b.pvs.Warn(p, pv, "VolumeMismatch", "Cannot bind to PVC %q: %s", pvc.Name, why)
		b.pvcs.Warn(p, pvc, "VolumeMismatch", "Cannot bind to volume %q: %s", pv.Name, why)
	}
}

// reclaim recycles a released PV, or reports that nobody will carry out its policy.
func (b *binder) reclaim(p *loop.Pass, pv *corev1.PersistentVolume) error {
	if awaitsRecycling(pv) {
		return b.recycle(p, pv)
	}
	if pv.Status.Phase == corev1.VolumeFailed || metav1.HasAnnotation(pv.ObjectMeta, migratedTo) {
		return nil
	}
	var reason, message string
	switch policy := pv.Spec.PersistentVolumeReclaimPolicy; {
	case policy == corev1.PersistentVolumeReclaimRecycle && !recyclable(pv):
		reason, message = "VolumeFailedRecycle", "Only NFS and hostPath volumes can be recycled: empty this one, then remove its claimRef"
	case policy == corev1.PersistentVolumeReclaimDelete && !hasDeleter(pv):
		reason, message = "VolumeFailedDelete", "No external provisioner answers for this volume: delete it and its data by hand"
	default:
		return nil
	}
	_, err := b.pvs.UpdateStatus(p, pv, volumePhase(corev1.VolumeFailed, message))
	if err == nil {
		b.pvs.Warn(p, pv, reason, "%s", message)
	}
	return err
}

func hasDeleter(pv *corev1.PersistentVolume) bool {
	provisioner := pv.Annotations[provisionedBy]
	return pv.Spec.CSI != nil || provisioner != "" && !strings.HasPrefix(provisioner, inTreePrefix)
}
