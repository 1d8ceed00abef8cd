// Package volume answers the questions about pods, claims and volumes that several storage loops ask.
package volume

import (
	"iter"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// Of returns those of a pod's volumes that are not the kubelet's business alone.
func Of(p *pod.Pod) []corev1.Volume {
	if p.Claims == nil {
		return nil
	}
	return p.Claims.Volumes
}

// ClaimName returns the name of the claim behind one of a pod's volumes, or "" if it needs none.
func ClaimName(p *pod.Pod, v *corev1.Volume) string {
	switch {
	case v.PersistentVolumeClaim != nil:
		return v.PersistentVolumeClaim.ClaimName
	case v.Ephemeral != nil:
		return p.Name + "-" + v.Name
	default:
		return ""
	}
}

// A Use is one of a pod's volumes that names a claim.
type Use struct {
	Claim     loop.Key
	Ephemeral bool
}

// Uses returns the claims that a pod names.
func Uses(p *pod.Pod) (uses []Use) {
	for _, v := range Of(p) {
		if name := ClaimName(p, &v); name != "" {
			uses = append(uses, Use{Claim: loop.Key{Namespace: p.Namespace, Name: name}, Ephemeral: v.Ephemeral != nil})
		}
	}
	return uses
}

// Allows reports whether the pod may mount the claim that it names. An ephemeral volume never takes a claim that merely has the right name.
func (u Use) Allows(p *pod.Pod, claim *corev1.PersistentVolumeClaim) bool {
	return !u.Ephemeral || objects.Controls(p, claim)
}

// UsesOf returns both ways in which a pod can name a claim.
func UsesOf(claim loop.Key) [2]Use { return [2]Use{{Claim: claim}, {Claim: claim, Ephemeral: true}} }

// Users finds the pods of a claim without going through their volumes, of which a pod can have thousands.
type Users struct{ loop.Index[*pod.Pod, Use] }

var podsByUse = loop.SharedIndex(Uses)

// PodsByClaim indexes pods by [Uses].
func PodsByClaim(pods *pod.Kind) Users { return Users{podsByUse(pods)} }

// Naming returns the pods that name a claim. One that does so in both ways comes twice.
func (u Users) Naming(claim loop.Key) []*pod.Pod {
	uses := UsesOf(claim)
	return append(u.Get(uses[0]), u.Get(uses[1])...)
}

// Mounting yields the pods that may mount a claim, each with the way in which it names it.
func (u Users) Mounting(claim *corev1.PersistentVolumeClaim) iter.Seq2[*pod.Pod, Use] {
	return func(yield func(*pod.Pod, Use) bool) {
		for _, use := range UsesOf(loop.KeyOf(claim)) {
			for _, p := range u.Get(use) {
				if use.Allows(p, claim) && !yield(p, use) {
					return
				}
			}
		}
	}
}

// OwnedBy returns the owners of a claim that is made for a pod.
func OwnedBy(p *pod.Pod) []metav1.OwnerReference {
	return []metav1.OwnerReference{objects.ControllerRef(pod.Resource.API(), p)}
}

// Holder returns the claim that a volume is bound or promised to, if there is one, for an index or a wake.
func Holder(v *corev1.PersistentVolume) []loop.Key {
	if ref := v.Spec.ClaimRef; ref != nil {
		return []loop.Key{{Namespace: ref.Namespace, Name: ref.Name}}
	}
	return nil
}

// Bound reports whether a volume and a claim name each other, and the binder has finished with them.
func Bound(v *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	ref := v.Spec.ClaimRef
	return ref != nil && ref.UID == claim.UID && claim.Spec.VolumeName == v.Name && claim.Status.Phase == corev1.ClaimBound
}
