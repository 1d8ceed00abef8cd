package volume

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// iSCSI and Fibre Channel volumes have no CSI driver. The kubelet connects to them itself, once its Node's status lists them.
const iscsiPrefix, fcPrefix = "kubernetes.io/iscsi/", "kubernetes.io/fc/"

// InTreeName returns what a Node's status calls an iSCSI or Fibre Channel volume, and "" for any other.
func InTreeName(spec *corev1.PersistentVolumeSpec) string {
	switch iscsi, fc := spec.ISCSI, spec.FC; {
	case iscsi != nil:
		return fmt.Sprintf("%s%s:%s:%d", iscsiPrefix, iscsi.TargetPortal, iscsi.IQN, iscsi.Lun)
	case fc != nil && len(fc.TargetWWNs) > 0 && fc.Lun != nil:
		return fmt.Sprintf("%s%v:%d", fcPrefix, fc.TargetWWNs, *fc.Lun)
	case fc != nil:
		return fmt.Sprintf("%s%v", fcPrefix, fc.WWIDs)
	default:
		return ""
	}
}

// IsInTreeName reports whether a name in a Node's status is one that [InTreeName] gives.
func IsInTreeName(name string) bool {
	return strings.HasPrefix(name, iscsiPrefix) || strings.HasPrefix(name, fcPrefix)
}

// InlineAsPV is [InlineAsCSI], but also gives a PV for an iSCSI or Fibre Channel volume. That has no access modes.
func InlineAsPV(v *corev1.Volume, namespace string) (*corev1.PersistentVolume, error) {
	if v.ISCSI == nil && v.FC == nil {
		return InlineAsCSI(v, namespace)
	}
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: v.Name}}
	pv.Spec.FC = v.FC
	if v.ISCSI != nil {
		pv.Spec.ISCSI = &corev1.ISCSIPersistentVolumeSource{TargetPortal: v.ISCSI.TargetPortal, IQN: v.ISCSI.IQN, Lun: v.ISCSI.Lun}
	}
	return pv, nil
}
