package loop

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/loop/meta"
)

type (
	// API says where a kind is served.
	API = meta.API
	// Object is the part of an object that the runtime reads.
	Object = meta.Object
	// Key names an object.
	Key = meta.Key
)

// KeyOf returns an object's key.
func KeyOf(o Object) Key { return meta.KeyOf(o) }

// ControllerOf returns the reference to an object's controller, or nil. It must not be changed.
func ControllerOf(o Object) *metav1.OwnerReference {
	refs := o.GetOwnerReferences()
	for i := range refs {
		if refs[i].Controller != nil && *refs[i].Controller {
			return &refs[i]
		}
	}
	return nil
}

// Terminating reports whether an object's deletion has begun.
func Terminating(o Object) bool { return o.GetDeletionTimestamp() != nil }

// as turns a missing object into T's zero value.
func as[T Object](o Object) T {
	typed, _ := o.(T)
	return typed
}

// typed is [as] for the result of a write.
func typed[T Object](o Object, err error) (T, error) { return as[T](o), err }
