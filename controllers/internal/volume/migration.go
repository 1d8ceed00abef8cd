package volume

import (
	corev1 "k8s.io/api/core/v1"
	translation "k8s.io/csi-translation-lib"
	"k8s.io/klog/v2"
)

var translator = translation.New()

// Successor returns the CSI driver that has taken over from an in-tree plugin, or "".
func Successor(plugin string) string {
	driver, _ := translator.GetCSINameFromInTreeName(plugin) // the only error is that there is none
	return driver
}

// MigratedPlugin returns a volume's in-tree plugin if that has a [Successor], or "".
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
	return translator.TranslateInTreePVToCSI(klog.Logger{}, v)
}

// InlineAsCSI is [AsCSI] for a volume that a pod spells out. It returns nil if no driver has taken over the type.
func InlineAsCSI(v *corev1.Volume, namespace string) (*corev1.PersistentVolume, error) {
	if !translator.IsInlineMigratable(v) {
		return nil, nil
	}
	return translator.TranslateInTreeInlineVolumeToCSI(klog.Logger{}, v.DeepCopy(), namespace)
}

// Unattachable reports whether a volume is of an in-tree type that needs attaching, and that no driver has taken over.
func Unattachable(v *corev1.PersistentVolume) bool {
	return v.Spec.ISCSI != nil || v.Spec.FC != nil || v.Spec.FlexVolume != nil
}
