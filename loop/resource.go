package loop

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/minikcm/minikcm/internal/runtime/informer"
)

// Resource describes a kind, and the form T in which a loop reads it. Loops that
// use equal descriptions share one watch and one cache.
type Resource[T Object] struct{ source informer.Source }

// Typed describes a kind that is read whole, except for its managedFields. T is a pointer
// to an API type, to a custom resource's Go type, or to [k8s.io/apimachinery/pkg/apis/meta/v1/unstructured.Unstructured].
func Typed[T interface {
	Object
	runtime.Object
}](api API) Resource[T] {
	return Resource[T]{informer.Typed(api, reflect.TypeFor[T]())}
}

// Projected describes a kind that is cached in a form of the caller's own, which can be patched but not updated.
// Only the listed fields are sure to be decoded, or all if none is listed; they are JSON paths, such as
// "spec.containers.name". The project function may take the decoded object apart.
//
// Each call describes a cache of its own. Loops share one by using the same result.
func Projected[W runtime.Object, T Object](api API, project func(W) T, fields ...string) Resource[T] {
	projectWire := func(wire runtime.Object) Object { return project(wire.(W)) }
	return Resource[T]{informer.Projected(api, reflect.TypeFor[W](), projectWire, fields)}
}

// Metadata describes a kind of which only the name, UID, version, owners, finalizers and times are read.
func Metadata(api API) Resource[*metav1.PartialObjectMetadata] {
	return Resource[*metav1.PartialObjectMetadata]{informer.Metadata(api)}
}

// Without leaves fields out of a built-in kind's cache. Such objects can be patched, but not updated.
// A field that the kind lacks keeps the manager from starting.
func (r Resource[T]) Without(fields ...string) Resource[T] {
	return Resource[T]{r.source.Without(fields...)}
}

// KeepsMetadata promises that a projection never panics, and that the methods of [Object] give the same on its result
// as on its argument. The garbage collector and quota can then use this cache, and need none of their own for the kind.
func (r Resource[T]) KeepsMetadata() Resource[T] {
	return Resource[T]{r.source.KeepsMetadata()}
}

// DecodedBy gives a projection a quicker way from an object's protobuf, which must have the same result and must not keep the bytes.
// A later [Resource.Without] undoes it.
func (r Resource[T]) DecodedBy(decode func(protobuf []byte) (T, error)) Resource[T] {
	return Resource[T]{r.source.DecodedBy(func(protobuf []byte) (Object, error) { return decode(protobuf) })}
}

// Where narrows the cache to one namespace, unless that is empty, and to a field selector.
func (r Resource[T]) Where(namespace, fieldSelector string) Resource[T] {
	return Resource[T]{r.source.Where(namespace, fieldSelector)}
}

// Labelled narrows the cache to a label selector, unless that is empty.
func (r Resource[T]) Labelled(selector string) Resource[T] {
	return Resource[T]{r.source.Labelled(selector)}
}

// InVersion describes the same kind in another version of its API. The fields that the loop reads and writes must be the same there.
func (r Resource[T]) InVersion(version string) Resource[T] {
	return Resource[T]{r.source.InVersion(version)}
}

// Optional marks a kind that some API servers do not serve. Its cache is then empty, and holds no loop up.
func (r Resource[T]) Optional() Resource[T] {
	return Resource[T]{r.source.Optional()}
}

// API says where the kind is served.
func (r Resource[T]) API() API { return r.source.API() }
