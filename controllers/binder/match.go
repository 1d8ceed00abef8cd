package binder

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
)

// fitting returns the free PVs that suit a PVC.
func fitting(pvc *corev1.PersistentVolumeClaim, pvs []*corev1.PersistentVolume) (fit []*corev1.PersistentVolume) {
	if len(pvs) == 0 {
		return nil
	}
	selector := labels.Everything()
	if pvc.Spec.Selector != nil {
		var err error
		if selector, err = metav1.LabelSelectorAsSelector(pvc.Spec.Selector); err != nil {
			return nil
		}
	}
	for _, pv := range pvs {
		if isFree(pv) && mismatch(pv, pvc) == "" && selector.Matches(labels.Set(pv.Labels)) {
			fit = append(fit, pv)
		}
	}
	return fit
}

// bestFree returns the free PV that fits a PVC most closely, or nil.
func bestFree(pvc *corev1.PersistentVolumeClaim, pvs []*corev1.PersistentVolume) *corev1.PersistentVolume {
	return bestFit(fitting(pvc, pvs), func(*corev1.PersistentVolume) bool { return true })
}

// bestPrebound returns a PV whose claimRef names a PVC, or nil. Whoever set that has overruled the class and the selector.
// One that has the PVC's UID comes first, since its binding has begun.
func bestPrebound(pvc *corev1.PersistentVolumeClaim, pvs []*corev1.PersistentVolume) *corev1.PersistentVolume {
	usable := func(pv *corev1.PersistentVolume) bool {
		return claimRefMatches(pv, pvc) && incompatibility(pv, pvc) == ""
	}
	begun := func(pv *corev1.PersistentVolume) bool { return usable(pv) && pv.Spec.ClaimRef.UID != "" }
	return cmp.Or(bestFit(pvs, begun), bestFit(pvs, usable))
}

// bestFit prefers the fewest access modes, which keeps versatile PVs for the PVCs that need them, and then the least size.
func bestFit(pvs []*corev1.PersistentVolume, eligible func(*corev1.PersistentVolume) bool) (best *corev1.PersistentVolume) {
	for _, pv := range pvs {
		if eligible(pv) && (best == nil || compareFit(pv, best) < 0) {
			best = pv
		}
	}
	return best
}

func compareFit(a, b *corev1.PersistentVolume) int {
	return cmp.Or(
		cmp.Compare(len(a.Spec.AccessModes), len(b.Spec.AccessModes)),
		compareStorage(a.Spec.Capacity, b.Spec.Capacity),
		cmp.Compare(a.Name, b.Name),
	)
}

func compareStorage(a, b corev1.ResourceList) int { return a.Storage().Cmp(*b.Storage()) }

// mismatch says why a PV does not suit a PVC, the selector aside, or returns "".
func mismatch(pv *corev1.PersistentVolume, pvc *corev1.PersistentVolumeClaim) string {
	if volume.Class(pv) != volume.ClaimClass(pvc) {
		return "storageClassName does not match"
	}
	return incompatibility(pv, pvc)
}

// incompatibility says why a PV cannot serve a PVC whatever its class, or returns "".
func incompatibility(pv *corev1.PersistentVolume, pvc *corev1.PersistentVolumeClaim) string {
	lacks := func(mode corev1.PersistentVolumeAccessMode) bool { return !slices.Contains(pv.Spec.AccessModes, mode) }
	switch {
	case loop.Terminating(pv):
		return "it is being deleted"
	case compareStorage(pv.Spec.Capacity, pvc.Spec.Resources.Requests) < 0:
		return "it is too small"
	case ptr.Deref(pv.Spec.VolumeAttributesClassName, "") != ptr.Deref(pvc.Spec.VolumeAttributesClassName, ""):
		return "volumeAttributesClassName does not match"
	case !sameVolumeMode(pv, pvc):
		return "volumeMode does not match"
	case slices.ContainsFunc(pvc.Spec.AccessModes, lacks):
		return "it lacks an access mode"
	default:
		return ""
	}
}

func sameVolumeMode(pv *corev1.PersistentVolume, pvc *corev1.PersistentVolumeClaim) bool {
	const unset = corev1.PersistentVolumeFilesystem
	return ptr.Deref(pv.Spec.VolumeMode, unset) == ptr.Deref(pvc.Spec.VolumeMode, unset)
}

// isFree also accepts a new PV that is not Available yet. Otherwise a PVC that is created with it would have another provisioned.
func isFree(pv *corev1.PersistentVolume) bool {
	return pv.Spec.ClaimRef == nil && (pv.Status.Phase == corev1.VolumeAvailable || pv.Status.Phase == corev1.VolumePending)
}

// claimRefMatches reports whether a PV names this PVC, and not an earlier one of the same name.
func claimRefMatches(pv *corev1.PersistentVolume, pvc *corev1.PersistentVolumeClaim) bool {
	ref := pv.Spec.ClaimRef
	return ref != nil && ref.Namespace == pvc.Namespace && ref.Name == pvc.Name && (ref.UID == "" || ref.UID == pvc.UID)
}

// classUnset tells a PVC that takes the default class from one that asks for none.
func classUnset(c *corev1.PersistentVolumeClaim) bool {
	return c.Spec.StorageClassName == nil && !metav1.HasAnnotation(c.ObjectMeta, corev1.BetaStorageClassAnnotation)
}
