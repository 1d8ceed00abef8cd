package volume

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	translation "k8s.io/csi-translation-lib"
	"k8s.io/klog/v2"
)

var translator = translation.New()

// MigratedDriver returns the CSI driver that has taken over from an in-tree plugin, or "".
func MigratedDriver(plugin string) string {
	driver, _ := translator.GetCSINameFromInTreeName(plugin) // the only error is that there is none
	return driver
}

// MigratedPlugin returns a volume's in-tree plugin if that has a [MigratedDriver], or "".
func MigratedPlugin(v *corev1.PersistentVolume) string {
	if !translator.IsPVMigratable(v) {
		return ""
	}
	plugin, _ := translator.GetInTreePluginNameFromSpec(v, nil) // a migratable volume has one
	return plugin
}

// AsCSI returns a volume as its CSI driver sees it, or as it is if no driver has taken over its type.
func AsCSI(v *corev1.PersistentVolume) (*corev1.PersistentVolume, error) {
	if !translator.IsPVMigratable(v) {
		return v, nil
	}
	return translate(func() (*corev1.PersistentVolume, error) { return translator.TranslateInTreePVToCSI(klog.Logger{}, v) })
}

// InlineAsCSI is [AsCSI] for a volume that is inline in a pod. It returns nil if no driver has taken over the type.
func InlineAsCSI(v *corev1.Volume, namespace string) (*corev1.PersistentVolume, error) {
	if !translator.IsInlineMigratable(v) {
		return nil, nil
	}
	// The library dereferences nil on an inline vSphere volume that names a storage policy, so the name is
	// set aside, and then put where the library puts that of a PersistentVolume.
	v = v.DeepCopy()
	var policy string
	if v.VsphereVolume != nil {
		policy = v.VsphereVolume.StoragePolicyName
		v.VsphereVolume.StoragePolicyName = ""
	}
	return translate(func() (*corev1.PersistentVolume, error) {
		translated, err := translator.TranslateInTreeInlineVolumeToCSI(klog.Logger{}, v, namespace)
		if err == nil && policy != "" {
			translated.Spec.CSI.VolumeAttributes["storagepolicyname"] = policy
		}
		return translated, err
	})
}

// translate turns a panic in the translation library into an error about one volume. Tenants write the library's
// input, and it is called from indexes and from passes that also serve other tenants.
func translate(call func() (*corev1.PersistentVolume, error)) (translated *corev1.PersistentVolume, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the translation of this in-tree volume to CSI failed, so use its CSI driver directly: %v", cause)
		}
	}()
	return call()
}

// Unattachable reports whether a volume is of a type that may need attaching by a program on the control plane, which is not supported.
func Unattachable(v *corev1.PersistentVolume) bool {
	return v.Spec.FlexVolume != nil
}
