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

// fitting returns the free volumes that suit a claim.
func fitting(claim *pvc, volumes []*pv) (fit []*pv) {
	if len(volumes) == 0 {
		return nil
	}
	selector := labels.Everything()
	if claim.Spec.Selector != nil {
		var err error
		if selector, err = metav1.LabelSelectorAsSelector(claim.Spec.Selector); err != nil {
			return nil
		}
	}
	for _, v := range volumes {
		if isFree(v) && mismatch(v, claim) == "" && selector.Matches(labels.Set(v.Labels)) {
			fit = append(fit, v)
		}
	}
	return fit
}

// bestFree returns the free volume that a claim wastes least of, or nil.
func bestFree(claim *pvc, volumes []*pv) *pv {
	return tightest(fitting(claim, volumes), func(*pv) bool { return true })
}

// bestPromised returns a volume that was set aside for a claim, or nil. Whoever did that has overruled class and selector.
// One that has the claim's UID comes first, since its binding has begun.
func bestPromised(claim *pvc, volumes []*pv) *pv {
	usable := func(v *pv) bool { return promisedTo(v, claim) && shortfall(v, claim) == "" }
	begun := func(v *pv) bool { return usable(v) && v.Spec.ClaimRef.UID != "" }
	return cmp.Or(tightest(volumes, begun), tightest(volumes, usable))
}

// tightest prefers the fewest access modes, which keeps versatile volumes for the claims that need them, and then the least size.
func tightest(volumes []*pv, eligible func(*pv) bool) (best *pv) {
	for _, v := range volumes {
		if eligible(v) && (best == nil || compareFit(v, best) < 0) {
			best = v
		}
	}
	return best
}

func compareFit(a, b *pv) int {
	return cmp.Or(
		cmp.Compare(len(a.Spec.AccessModes), len(b.Spec.AccessModes)),
		compareStorage(a.Spec.Capacity, b.Spec.Capacity),
		cmp.Compare(a.Name, b.Name),
	)
}

func compareStorage(a, b corev1.ResourceList) int { return a.Storage().Cmp(*b.Storage()) }

// mismatch says why a volume does not suit a claim, the selector aside, or returns "".
func mismatch(v *pv, claim *pvc) string {
	if volume.Class(v) != volume.ClaimClass(claim) {
		return "storageClassName does not match"
	}
	return shortfall(v, claim)
}

// shortfall says why a volume cannot serve a claim whatever its class, or returns "".
func shortfall(v *pv, claim *pvc) string {
	lacks := func(mode corev1.PersistentVolumeAccessMode) bool { return !slices.Contains(v.Spec.AccessModes, mode) }
	switch {
	case loop.Terminating(v):
		return "it is being deleted"
	case compareStorage(v.Spec.Capacity, claim.Spec.Resources.Requests) < 0:
		return "it is too small"
	case ptr.Deref(v.Spec.VolumeAttributesClassName, "") != ptr.Deref(claim.Spec.VolumeAttributesClassName, ""):
		return "volumeAttributesClassName does not match"
	case !sameVolumeMode(v, claim):
		return "volumeMode does not match"
	case slices.ContainsFunc(claim.Spec.AccessModes, lacks):
		return "it lacks an access mode"
	default:
		return ""
	}
}

func sameVolumeMode(v *pv, claim *pvc) bool {
	const unset = corev1.PersistentVolumeFilesystem
	return ptr.Deref(v.Spec.VolumeMode, unset) == ptr.Deref(claim.Spec.VolumeMode, unset)
}

// isFree counts a new volume that is not marked available yet, or the claim that comes with it would have another provisioned.
func isFree(v *pv) bool {
	return v.Spec.ClaimRef == nil && (v.Status.Phase == corev1.VolumeAvailable || v.Status.Phase == corev1.VolumePending)
}

// promisedTo reports whether a volume names this claim, and not an earlier one of the same name.
func promisedTo(v *pv, claim *pvc) bool {
	ref := v.Spec.ClaimRef
	return ref != nil && ref.Namespace == claim.Namespace && ref.Name == claim.Name && (ref.UID == "" || ref.UID == claim.UID)
}

// classUnset tells a claim that takes the default class from one that asks for none.
func classUnset(c *pvc) bool {
	return c.Spec.StorageClassName == nil && !metav1.HasAnnotation(c.ObjectMeta, corev1.BetaStorageClassAnnotation)
}
