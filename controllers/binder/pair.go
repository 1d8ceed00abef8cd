package binder

import (
	"math"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file holds the edits that bind and unbind a PV and a PVC. Each is idempotent.

func setClaimRef(pv *corev1.PersistentVolume, pvc *corev1.PersistentVolumeClaim) {
	if pv.Spec.ClaimRef == nil {
		metav1.SetMetaDataAnnotation(&pv.ObjectMeta, boundByController, "yes")
	}
	if !claimRefMatches(pv, pvc) || pv.Spec.ClaimRef.UID == "" {
		pv.Spec.ClaimRef = &corev1.ObjectReference{
			APIVersion: "v1", Kind: "PersistentVolumeClaim",
			Namespace: pvc.Namespace, Name: pvc.Name, UID: pvc.UID, ResourceVersion: pvc.ResourceVersion,
		}
	}
}

func setVolumeName(pvc *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume) {
	if pvc.Spec.VolumeName == "" {
		pvc.Spec.VolumeName = pv.Name
		metav1.SetMetaDataAnnotation(&pvc.ObjectMeta, boundByController, "yes")
	}
	if !metav1.HasAnnotation(pvc.ObjectMeta, bindCompleted) {
		metav1.SetMetaDataAnnotation(&pvc.ObjectMeta, bindCompleted, "yes")
	}
}

// unbind undoes the binder's part of a binding, and keeps a claimRef that a user has set.
func unbind(pv *corev1.PersistentVolume) {
	if metav1.HasAnnotation(pv.ObjectMeta, boundByController) {
		pv.Spec.ClaimRef = nil
		delete(pv.Annotations, boundByController)
	} else {
		pv.Spec.ClaimRef.UID = ""
	}
}

func boundStatus(pvc *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume) {
	status := &pvc.Status
	status.AccessModes = pv.Spec.AccessModes
	if status.Phase == corev1.ClaimBound {
		return // From now on, the resizer reports the size and the attributes.
	}
	if status.Phase == corev1.ClaimPending {
		status.CurrentVolumeAttributesClassName = pv.Spec.VolumeAttributesClassName
	}
	status.Phase, status.Capacity = corev1.ClaimBound, pv.Spec.Capacity
	// The file system on a PV that was expanded still has the old size, until a kubelet sees the difference.
	if size, ok := parseSize(pv.Annotations[preResizeCapacity]); ok {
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

func unboundStatus(phase corev1.PersistentVolumeClaimPhase) func(*corev1.PersistentVolumeClaim) {
	return func(c *corev1.PersistentVolumeClaim) {
		c.Status.Phase, c.Status.AccessModes, c.Status.Capacity, c.Status.CurrentVolumeAttributesClassName = phase, nil, nil, nil
	}
}

func volumePhase(phase corev1.PersistentVolumePhase, message string) func(*corev1.PersistentVolume) {
	return func(pv *corev1.PersistentVolume) {
		if pv.Status.Phase != phase {
			pv.Status.Phase, pv.Status.Message = phase, message
		}
	}
}

// lostReason returns the Event for a bound PVC that no longer has its PV, or else "". The PV is nil if it is gone.
func lostReason(pv *corev1.PersistentVolume, pvc *corev1.PersistentVolumeClaim) (reason, message string) {
	switch {
	case pv == nil:
		return "ClaimLost", "The volume that the PVC was bound to is gone. Create it again to recover the PVC"
	case pv.Spec.ClaimRef != nil && !claimRefMatches(pv, pvc):
		return "ClaimMisbound", "The volume that the PVC was bound to now names another PVC"
	default:
		return "", ""
	}
}
