package volume

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Class returns the name of a PV's storage class, or "".
func Class(v *corev1.PersistentVolume) string { return classOf(v.Annotations, v.Spec.StorageClassName) }

// ClaimClass returns the name of a PVC's storage class, or "".
func ClaimClass(c *corev1.PersistentVolumeClaim) string {
	return classOf(c.Annotations, ptr.Deref(c.Spec.StorageClassName, ""))
}

// classOf lets the old annotation outrank the field even where it is empty, as the API server does.
func classOf(annotations map[string]string, field string) string {
	if class, ok := annotations[corev1.BetaStorageClassAnnotation]; ok {
		return class
	}
	return field
}

// AttributesClasses returns the attributes classes that a PVC asks for, has and is moving to.
func AttributesClasses(c *corev1.PersistentVolumeClaim) []string {
	return slices.DeleteFunc([]string{
		ptr.Deref(c.Spec.VolumeAttributesClassName, ""),
		ptr.Deref(c.Status.CurrentVolumeAttributesClassName, ""),
		ptr.Deref(c.Status.ModifyVolumeStatus, corev1.ModifyVolumeStatus{}).TargetVolumeAttributesClassName,
	}, func(class string) bool { return class == "" })
}
