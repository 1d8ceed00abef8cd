// Package volume answers the questions about pods, PVCs and PVs that several storage loops ask.
package volume

import (
	"iter"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// Of returns those of a pod's volumes that need more than the kubelet: a PVC, or an attachment.
func Of(p *pod.Pod) []corev1.Volume {
	if p.Claims == nil {
		return nil
	}
	return p.Claims.Volumes
}

// PVCName returns the name of the PVC behind one of a pod's volumes, or "" if it needs none.
func PVCName(p *pod.Pod, v *corev1.Volume) string {
	switch {
	case v.PersistentVolumeClaim != nil:
		return v.PersistentVolumeClaim.ClaimName
	case v.Ephemeral != nil:
		return p.Name + "-" + v.Name
	default:
		return ""
	}
}

// A Use is one of a pod's volumes that names a PVC.
type Use struct {
	PVC       loop.Key
	Ephemeral bool
}

// Uses returns the PVCs that a pod names.
func Uses(p *pod.Pod) (uses []Use) {
	for _, v := range Of(p) {
		if name := PVCName(p, &v); name != "" {
			uses = append(uses, Use{PVC: loop.Key{Namespace: p.Namespace, Name: name}, Ephemeral: v.Ephemeral != nil})
		}
	}
	return uses
}

// Allows reports whether the pod may mount the PVC that it names. An ephemeral volume never takes a PVC that merely has the right name.
func (u Use) Allows(p *pod.Pod, pvc *corev1.PersistentVolumeClaim) bool {
	return !u.Ephemeral || objects.Controls(p, pvc)
}

// UsesOf returns both ways in which a pod can name a PVC.
func UsesOf(pvc loop.Key) [2]Use { return [2]Use{{PVC: pvc}, {PVC: pvc, Ephemeral: true}} }

// Users finds the pods of a PVC without going through their volumes, of which a pod can have thousands.
type Users struct{ loop.Index[*pod.Pod, Use] }

var podsByUse = loop.SharedIndex(Uses)

// PodsByPVC indexes pods by [Uses].
func PodsByPVC(pods *pod.Kind) Users { return Users{podsByUse(pods)} }

// Naming returns the pods that name a PVC. One that does so in both ways comes twice.
func (u Users) Naming(pvc loop.Key) []*pod.Pod {
	uses := UsesOf(pvc)
	return append(u.Get(uses[0]), u.Get(uses[1])...)
}

// Mounting yields the pods that may mount a PVC, each with the way in which it names it.
func (u Users) Mounting(pvc *corev1.PersistentVolumeClaim) iter.Seq2[*pod.Pod, Use] {
	return func(yield func(*pod.Pod, Use) bool) {
		for _, use := range UsesOf(loop.KeyOf(pvc)) {
			for _, p := range u.Get(use) {
				if use.Allows(p, pvc) && !yield(p, use) {
					return
				}
			}
		}
	}
}

// OwnedBy returns the owners of a PVC that is made for a pod.
func OwnedBy(p *pod.Pod) []metav1.OwnerReference {
	return []metav1.OwnerReference{objects.ControllerRef(pod.Resource.API(), p)}
}

// ClaimRefKey returns the key in a PV's claimRef, if it has one. It is a list, as indexes and [loop.Wake] want it.
func ClaimRefKey(v *corev1.PersistentVolume) []loop.Key {
	if ref := v.Spec.ClaimRef; ref != nil {
		return []loop.Key{{Namespace: ref.Namespace, Name: ref.Name}}
	}
	return nil
}

// Bound reports whether a PV and a PVC name each other, and the binder has finished with them.
func Bound(v *corev1.PersistentVolume, pvc *corev1.PersistentVolumeClaim) bool {
	ref := v.Spec.ClaimRef
	return ref != nil && ref.UID == pvc.UID && pvc.Spec.VolumeName == v.Name && pvc.Status.Phase == corev1.ClaimBound
}
