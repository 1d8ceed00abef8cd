// Package volume answers the questions about pods, claims and volumes that several storage loops ask.
package volume

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/pod"
	"github.com/minikcm/minikcm/loop"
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

// ClaimKeys returns the claims that a pod names.
func ClaimKeys(p *pod.Pod) (keys []loop.Key) {
	for _, v := range Of(p) {
		if name := ClaimName(p, &v); name != "" {
			keys = append(keys, loop.Key{Namespace: p.Namespace, Name: name})
		}
	}
	return keys
}

// PodsByClaim indexes pods by [ClaimKeys].
var PodsByClaim = loop.SharedIndex(ClaimKeys)

// OwnedBy returns the owners of a claim that is made for a pod.
func OwnedBy(p *pod.Pod) []metav1.OwnerReference {
	return []metav1.OwnerReference{objects.ControllerRef(pod.Resource.API(), p)}
}

// Uses reports whether a pod may mount a claim. An ephemeral volume never takes a claim that merely has the right name.
func Uses(p *pod.Pod, claim *corev1.PersistentVolumeClaim) bool {
	for _, v := range Of(p) {
		if p.Namespace == claim.Namespace && ClaimName(p, &v) == claim.Name && (v.Ephemeral == nil || objects.Controls(p, claim)) {
			return true
		}
	}
	return false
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
