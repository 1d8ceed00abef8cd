package binder

import (
	"math"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file holds the edits that make and unmake a pair. Each changes nothing the second time.

func pointAtClaim(v *pv, claim *pvc) {
	if v.Spec.ClaimRef == nil {
		metav1.SetMetaDataAnnotation(&v.ObjectMeta, boundByController, "yes")
	}
	if !promisedTo(v, claim) || v.Spec.ClaimRef.UID == "" {
		v.Spec.ClaimRef = &corev1.ObjectReference{
			APIVersion: "v1", Kind: "PersistentVolumeClaim",
			Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID, ResourceVersion: claim.ResourceVersion,
		}
	}
}

func pointAtVolume(claim *pvc, v *pv) {
	if claim.Spec.VolumeName == "" {
		claim.Spec.VolumeName = v.Name
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, boundByController, "yes")
	}
	if !metav1.HasAnnotation(claim.ObjectMeta, bindCompleted) {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, bindCompleted, "yes")
	}
}

// unbind undoes the binder's part of a binding, and leaves a user's promise.
func unbind(v *pv) {
	if metav1.HasAnnotation(v.ObjectMeta, boundByController) {
		v.Spec.ClaimRef = nil
		delete(v.Annotations, boundByController)
	} else {
		v.Spec.ClaimRef.UID = ""
	}
}

func boundStatus(claim *pvc, v *pv) {
	status := &claim.Status
	status.AccessModes = v.Spec.AccessModes
	if status.Phase == corev1.ClaimBound {
		return // from now on, size and attributes are the resizer's to report
	}
	if status.Phase == corev1.ClaimPending {
		status.CurrentVolumeAttributesClassName = v.Spec.VolumeAttributesClassName
	}
	status.Phase, status.Capacity = corev1.ClaimBound, v.Spec.Capacity
	// The file system on a volume that was expanded still has the old size, until a kubelet sees the difference.
	if size, ok := parseSize(v.Annotations[preResizeCapacity]); ok {
		status.Capacity = corev1.ResourceList{corev1.ResourceStorage: size}
	}
}

// plausibleSize rules out text such as 1e-999999999, on which the library would compute for hours.
var plausibleSize = regexp.MustCompile(`^[0-9.]{1,20}([a-zA-Z]{0,2}|[eE][0-9]{1,2})$`)

func parseSize(text string) (resource.Quantity, bool) {
	if !plausibleSize.MatchString(text) {
		return resource.Quantity{}, false
	}
	size, err := resource.ParseQuantity(text)
	return size, err == nil && size.CmpInt64(math.MaxInt64) <= 0
}

func unboundStatus(phase corev1.PersistentVolumeClaimPhase) func(*pvc) {
	return func(c *pvc) {
		c.Status.Phase, c.Status.AccessModes, c.Status.Capacity, c.Status.CurrentVolumeAttributesClassName = phase, nil, nil, nil
	}
}

func volumePhase(phase corev1.PersistentVolumePhase, message string) func(*pv) {
	return func(v *pv) {
		if v.Status.Phase != phase {
			v.Status.Phase, v.Status.Message = phase, message
		}
	}
}

// loss gives the event for a bound claim that no longer has its volume, which is nil if it is gone. Otherwise reason is "".
func loss(v *pv, claim *pvc) (reason, message string) {
	switch {
	case v == nil:
		return "ClaimLost", "The volume that the claim was bound to is gone. Create it again to recover the claim"
	case v.Spec.ClaimRef != nil && !promisedTo(v, claim):
		return "ClaimMisbound", "The volume that the claim was bound to now names another claim"
	default:
		return "", ""
	}
}
