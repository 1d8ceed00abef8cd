package binder

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
)

// observed is a PVC and the objects that bear on it. Each of those is nil if there is none.
type observed struct {
	pvc *corev1.PersistentVolumeClaim
	// named is the PV in spec.volumeName. The other fields are set only for a PVC without a volumeName.
	named *corev1.PersistentVolume
	// prebound is a PV whose claimRef names the PVC. offered is a free PV that fits, and that is kept for this PVC.
	prebound, offered *corev1.PersistentVolume
	// defaultClass is set only for a PVC that leaves its class unset.
	class, defaultClass *storagev1.StorageClass
}

// takesFreePV reports whether the binder is to look for a free PV. With late binding, the scheduler does that.
func (o observed) takesFreePV() bool {
	return !wasBound(o.pvc) && o.pvc.Spec.VolumeName == "" && o.prebound == nil && !loop.Terminating(o.pvc) && !bindsLate(o.class)
}

type pvcAction uint8

const (
	leavePVC pvcAction = iota
	bindPVC
	bindOffered
	markLost
	setDefaultClass

	// The rest leave the PVC in the phase Pending.
	awaitProvisioner
	awaitScheduler
	awaitFreePV
	stayPending
)

type pvcStep struct {
	action pvcAction
	// pv is for bindPVC and bindOffered.
	pv *corev1.PersistentVolume
	// reason and warning may come with stayPending.
	reason, warning string
}

func (s pvcStep) leavesPending() bool { return s.action >= awaitProvisioner }

func (c Config) planPVC(o observed) pvcStep {
	switch {
	case wasBound(o.pvc):
		return planBound(o.pvc, o.named)
	case o.pvc.Spec.VolumeName != "":
		return planNamed(o.pvc, o.named)
	case o.prebound != nil:
		return pvcStep{action: bindPVC, pv: o.prebound}
	case loop.Terminating(o.pvc): // Its PV would be released at once, and perhaps deleted.
		return pvcStep{action: leavePVC}
	case o.offered != nil:
		return pvcStep{action: bindOffered, pv: o.offered}
	case o.defaultClass != nil:
		return pvcStep{action: setDefaultClass}
	case bindsLate(o.class) && !metav1.HasAnnotation(o.pvc.ObjectMeta, selectedNode):
		return pvcStep{action: awaitScheduler}
	case volume.ClaimClass(o.pvc) == "":
		return pvcStep{action: awaitFreePV}
	case c.DynamicProvisioning:
		return pvcStep{action: awaitProvisioner}
	default:
		return pvcStep{action: stayPending}
	}
}

// planBound repairs a binding that was once complete, or marks the PVC as lost. It never picks another PV.
func planBound(pvc *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume) pvcStep {
	switch reason, _ := lostReason(pv, pvc); {
	case reason == "":
		return pvcStep{action: bindPVC, pv: pv}
	case pvc.Status.Phase == corev1.ClaimLost:
		return pvcStep{action: leavePVC}
	default:
		return pvcStep{action: markLost}
	}
}

// planNamed is for a PVC that asks for one PV by name.
func planNamed(pvc *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume) pvcStep {
	switch {
	case pv == nil:
		return pvcStep{action: stayPending}
	case claimRefMatches(pv, pvc):
		return pvcStep{action: bindPVC, pv: pv}
	case pv.Spec.ClaimRef != nil:
		warning := fmt.Sprintf("Volume %q is already bound to a different claim", pv.Name)
		return pvcStep{action: stayPending, reason: "FailedBinding", warning: warning}
	case mismatch(pv, pvc) != "":
		warning := fmt.Sprintf("Cannot bind to volume %q: %s", pv.Name, mismatch(pv, pvc))
		return pvcStep{action: stayPending, reason: "VolumeMismatch", warning: warning}
	case loop.Terminating(pvc):
		return pvcStep{action: stayPending}
	default:
		return pvcStep{action: bindPVC, pv: pv}
	}
}

func wasBound(pvc *corev1.PersistentVolumeClaim) bool {
	return metav1.HasAnnotation(pvc.ObjectMeta, bindCompleted)
}

// bindsLate accepts nil for a class that does not exist.
func bindsLate(class *storagev1.StorageClass) bool {
	return class != nil && class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer
}

// A pvAction is what becomes of a PV whose claimRef has a UID.
type pvAction uint8

const (
	keepPV    pvAction = iota // It is bound, or the PVC's pass will complete the binding.
	releasePV                 // Its data has no owner any more.
	unbindPV                  // The PVC took another PV, so this one was never used.
)

// planPV takes the PVC that has the name in the PV's claimRef, or nil if there is none.
func planPV(pv *corev1.PersistentVolume, pvc *corev1.PersistentVolumeClaim) pvAction {
	switch {
	case pvc == nil || pvc.UID != pv.Spec.ClaimRef.UID:
		return releasePV
	case pvc.Spec.VolumeName == "" || pvc.Spec.VolumeName == pv.Name:
		return keepPV
	case metav1.HasAnnotation(pv.ObjectMeta, provisionedBy) && pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete:
		return releasePV // It was provisioned for this PVC alone.
	default:
		return unbindPV
	}
}
