package loop

import (
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Object is the part of [metav1.Object] that the runtime reads. A compact, read-only type can offer it too.
type Object interface {
	GetNamespace() string
	GetName() string
	GetUID() types.UID
	GetResourceVersion() string
	GetLabels() map[string]string
	GetOwnerReferences() []metav1.OwnerReference
	GetFinalizers() []string
	GetDeletionTimestamp() *metav1.Time
	GetDeletionGracePeriodSeconds() *int64
}

// Key names an object. Namespace is empty for a cluster-scoped one.
type Key struct{ Namespace, Name string }

// KeyOf returns an object's key.
func KeyOf(o Object) Key { return Key{o.GetNamespace(), o.GetName()} }

func (k Key) String() string {
	if k.Namespace == "" {
		return k.Name
	}
	return k.Namespace + "/" + k.Name
}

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

// A revision is a resourceVersion as a number, which compares within one resource only.
// It is 0 where an aggregated API's versions are not numbers, and then nothing waits for it.
type revision uint64

func parseRevision(resourceVersion string) revision {
	n, err := strconv.ParseUint(resourceVersion, 10, 64)
	if err != nil {
		return 0
	}
	return revision(n)
}

func revisionOf(o Object) revision { return parseRevision(o.GetResourceVersion()) }

// as turns a missing object into T's zero value.
func as[T Object](o Object) T {
	typed, _ := o.(T)
	return typed
}
