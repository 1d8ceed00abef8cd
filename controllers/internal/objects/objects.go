// Package objects answers what several loops ask of an object of any kind: its key, its age and its controller.
package objects

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/loop"
)

// Keys returns the objects' keys, for a wake.
func Keys[T loop.Object](objects []T) (keys []loop.Key) {
	for _, o := range objects {
		keys = append(keys, loop.KeyOf(o))
	}
	return keys
}

// ByAge sorts the oldest first. Stored times are whole seconds, so the name breaks ties.
func ByAge[T metav1.Object](a, b T) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
}

// Controls reports whether a child names owner as its controller. Anyone can write any UID into a reference, so the namespaces must agree too.
func Controls(owner, child loop.Object) bool {
	ref := loop.ControllerOf(child)
	return ref != nil && ref.UID == owner.GetUID() && child.GetNamespace() == owner.GetNamespace()
}

// ControllerRef returns the reference that makes owner, whose kind is served at api, a child's controller.
func ControllerRef(api loop.API, owner loop.Object) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: api.GroupVersion().String(), Kind: api.Kind, Name: owner.GetName(), UID: owner.GetUID(),
		Controller: new(true), BlockOwnerDeletion: new(true),
	}
}
