package loop

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/minikcm/minikcm/internal/intern"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/protomask"
)

// API says where a kind is served: its Group, Version, Kind and Resource, and whether it is Namespaced.
type API = kube.API

// Resource describes a kind, and the form T in which a loop reads it. Loops that
// use equal descriptions share one watch and one cache.
type Resource[T Object] struct{ source source }

// source is a Resource without its type.
type source struct {
	sourceID
	keep, drop []string
	project    func(wire runtime.Object) Object
	mask       func() (*protomask.Mask, error)
	schema     func() *protomask.Schema
}

// sourceID is equal for sources that can share a cache. It holds everything that bears on what the cache contains.
type sourceID struct {
	selection     kube.Selection
	wire          reflect.Type // the struct that is decoded
	projection    *definition  // nil if the decoded object is cached as it is
	dropped       string       // the arguments of Without
	optional      bool
	keepsMetadata bool
}

// A definition's address stands for a function, since Go cannot compare functions.
type definition struct{ _ byte }

// The runtime needs identityFields of every object. Loops that watch every kind need lifecycleFields too.
var (
	identityFields  = []string{"metadata.name", "metadata.namespace", "metadata.uid", "metadata.resourceVersion"}
	lifecycleFields = []string{"metadata.ownerReferences", "metadata.finalizers", "metadata.deletionTimestamp", "metadata.deletionGracePeriodSeconds"}
)

// Typed describes a kind that is read whole, bar its managedFields. T is a pointer
// to an API type, to a custom resource's Go type, or to [unstructured.Unstructured].
func Typed[T interface {
	Object
	runtime.Object
}](api API) Resource[T] {
	s := newSource[T](api)
	s.keepsMetadata = true
	s.project = func(wire runtime.Object) Object {
		intern.PodTemplate(wire)
		return wire.(T)
	}
	return Resource[T]{s}.Without()
}

// Projected describes a kind that is cached in a form of the caller's own, which can be patched but not updated.
// Only the listed fields are sure to be decoded, or all if none is listed; they are JSON paths, such as
// "spec.containers.name". The project function may take the decoded object apart.
//
// Each call describes a cache of its own. Loops share one by using the same result.
func Projected[W runtime.Object, T Object](api API, project func(W) T, fields ...string) Resource[T] {
	s := newSource[W](api)
	s.projection = new(definition)
	s.project = func(wire runtime.Object) Object { return project(wire.(W)) }
	s.keep = fields
	return Resource[T]{s}.Without()
}

func newSource[W runtime.Object](api API) source {
	var s source
	s.wire = reflect.TypeFor[W]().Elem()
	s.selection = kube.Selection{API: api, Accept: kube.JSON}
	if builtIn(s.wire) {
		s.selection.Accept = kube.AnyEncoding
	}
	s.schema = sync.OnceValue(func() *protomask.Schema { return protomask.SchemaOf(reflect.TypeFor[W]()) })
	return s
}

var anyMetadata = Typed[*metav1.PartialObjectMetadata](API{}).Without("metadata.labels", "metadata.annotations", "metadata.generateName")

// Metadata describes a kind of which only the name, UID, version, owners, finalizers and times are read.
func Metadata(api API) Resource[*metav1.PartialObjectMetadata] {
	r := anyMetadata
	r.source.selection = kube.Selection{API: api, Accept: kube.Metadata}
	return r
}

// builtIn reports whether a type has a protobuf encoding.
// It goes by the package, since a custom type can inherit Marshal from a field that it embeds.
func builtIn(t reflect.Type) bool {
	return strings.HasPrefix(t.PkgPath(), "k8s.io/api/") || t == reflect.TypeFor[metav1.PartialObjectMetadata]()
}

// Without leaves fields out of a built-in kind's cache. Such objects can be patched, but not updated.
// A field that the kind lacks keeps the manager from starting.
func (r Resource[T]) Without(fields ...string) Resource[T] {
	s := &r.source
	s.drop = slices.Concat(s.drop, fields)
	s.dropped = strings.Join(s.drop, ",")
	s.mask = sync.OnceValues(s.newMask)
	return r
}

func (s *source) newMask() (*protomask.Mask, error) {
	for _, field := range identityFields {
		if s.drops(field) {
			return nil, fmt.Errorf("%s cannot be left out", field)
		}
	}
	switch {
	case s.wire == reflect.TypeFor[unstructured.Unstructured]():
		return nil, nil // It may have any field, and is never masked.
	case !builtIn(s.wire):
		return protomask.New(s.wire, s.keep, s.drop) // This only checks the names.
	}
	keep := s.keep
	if len(keep) > 0 {
		keep = slices.Concat(keep, identityFields, lifecycleFields)
	}
	return protomask.New(s.wire, keep, slices.Concat(s.drop, []string{"metadata.managedFields"}))
}

// drops reports whether a field, or a part of it, is left out.
func (s *source) drops(field string) bool {
	return slices.ContainsFunc(s.drop, func(path string) bool {
		return strings.HasPrefix(field+".", path+".") || strings.HasPrefix(path, field+".")
	})
}

// KeepsMetadata promises that a projection never panics, and that the methods of [Object] give the same on its result
// as on its argument. The garbage collector and quota can then use this cache, and need none of their own for the kind.
func (r Resource[T]) KeepsMetadata() Resource[T] {
	r.source.keepsMetadata = true
	return r
}

// Where narrows the cache to one namespace, unless that is empty, and to a field selector.
func (r Resource[T]) Where(namespace, fieldSelector string) Resource[T] {
	r.source.selection.Namespace, r.source.selection.Fields = namespace, fieldSelector
	return r
}

// Optional marks a kind that some API servers do not serve. Its cache is then empty, and holds no loop up.
func (r Resource[T]) Optional() Resource[T] {
	r.source.optional = true
	return r
}

// API says where the kind is served.
func (r Resource[T]) API() API { return r.source.selection.API }

func (s *source) api() API { return s.selection.API }

func (s *source) filtered() bool { return s.selection.Namespace != "" || s.selection.Fields != "" }

// partial reports whether the loop has asked for less than the whole of each object.
func (s *source) partial() bool {
	return s.projection != nil || len(s.drop) > 0 || s.wire == reflect.TypeFor[metav1.PartialObjectMetadata]()
}

// holdsAllMetadata reports whether a cache has every object of its kind, with its owners and finalizers.
// One that decodes JSON into a custom type leaves out the objects that do not fit.
func (s *source) holdsAllMetadata() bool {
	return s.keepsMetadata && builtIn(s.wire) && !s.filtered() && !slices.ContainsFunc(lifecycleFields, s.drops)
}
