package informer

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/minikcm/minikcm/internal/base/intern"
	"github.com/minikcm/minikcm/internal/base/protomask"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/loop/meta"
)

// Source describes a resource, and the form in which its objects are held. Package loop documents the ways to make one.
type Source struct {
	sourceID
	keep, drop []string
	project    func(wire runtime.Object) meta.Object
	// shortcut, unless it is nil, does the work of mask and project for protobuf.
	shortcut func(protobuf []byte) (meta.Object, error)
	// pack, unless it is nil, takes the place of decoding and project. It gets the masked protobuf, and must not keep it.
	pack   func(protobuf []byte) (meta.Object, error)
	mask   func() (*protomask.Mask, error)
	schema func() *protomask.Schema
}

// sourceID is equal for sources that can share a cache. It holds everything that bears on what the cache contains.
type sourceID struct {
	selection     kube.Selection
	wire          reflect.Type // the struct that is decoded
	projection    *definition  // nil if the decoded object is cached as it is
	dropped       string       // the arguments of Without
	optional      bool
	packed        bool
	keepsMetadata bool
}

// A definition's address stands for a function, since Go cannot compare functions.
type definition struct{ _ byte }

// The runtime needs identityFields of every object. Loops that watch every kind need lifecycleFields too.
var (
	identityFields  = []string{"metadata.name", "metadata.namespace", "metadata.uid", "metadata.resourceVersion"}
	lifecycleFields = []string{"metadata.ownerReferences", "metadata.finalizers", "metadata.deletionTimestamp", "metadata.deletionGracePeriodSeconds"}
)

// Typed describes a kind that is held as it is decoded. Wire is a pointer type.
func Typed(api meta.API, wire reflect.Type) Source {
	s := newSource(api, wire)
	s.keepsMetadata = true
	s.project = func(wire runtime.Object) meta.Object {
		intern.PodTemplate(wire)
		return wire.(meta.Object)
	}
	return s.Without()
}

// Projected describes a kind that is held as project returns it.
func Projected(api meta.API, wire reflect.Type, project func(runtime.Object) meta.Object, fields []string) Source {
	s := newSource(api, wire)
	s.projection, s.project, s.keep = new(definition), project, fields
	return s.Without()
}

func newSource(api meta.API, wire reflect.Type) Source {
	var s Source
	s.wire = wire.Elem()
	s.selection = kube.Selection{API: api, Accept: kube.JSON}
	if builtIn(s.wire) {
		s.selection.Accept = kube.AnyEncoding
	}
	s.schema = sync.OnceValue(func() *protomask.Schema { return protomask.SchemaOf(wire) })
	return s
}

var anyMetadata = Typed(meta.API{}, reflect.TypeFor[*metav1.PartialObjectMetadata]()).
	Without("metadata.labels", "metadata.annotations", "metadata.generateName")

// Metadata describes a kind that is held as a part of its PartialObjectMetadata.
func Metadata(api meta.API) Source {
	s := anyMetadata
	s.selection = kube.Selection{API: api, Accept: kube.Metadata}
	return s
}

// builtIn reports whether a type has a protobuf encoding.
// It goes by the package, since a custom type can inherit Marshal from a field that it embeds.
func builtIn(t reflect.Type) bool {
	return strings.HasPrefix(t.PkgPath(), "k8s.io/api/") || t == reflect.TypeFor[metav1.PartialObjectMetadata]()
}

// Without leaves more fields out.
func (s Source) Without(fields ...string) Source {
	s.drop = slices.Concat(s.drop, fields)
	s.dropped = strings.Join(s.drop, ",")
	s.mask, s.shortcut = sync.OnceValues(s.newMask), nil
	return s
}

// DecodedBy sets the shortcut.
func (s Source) DecodedBy(shortcut func(protobuf []byte) (meta.Object, error)) Source {
	s.shortcut = shortcut
	return s
}

// Packed has the objects of a built-in kind held as pack returns them.
func (s Source) Packed(pack func(protobuf []byte) (meta.Object, error)) Source {
	s.packed, s.pack = true, pack
	s.project = func(wire runtime.Object) meta.Object {
		protobuf, _ := wire.(kube.Message).Marshal() // API types always encode,
		packed, _ := pack(protobuf)                  // and what they have encoded can be read.
		return packed
	}
	return s
}

// Where narrows the source to a namespace and a field selector.
func (s Source) Where(namespace, fieldSelector string) Source {
	s.selection.Namespace, s.selection.Fields = namespace, fieldSelector
	return s
}

// Labelled narrows the source to a label selector.
func (s Source) Labelled(selector string) Source {
	s.selection.Labels = selector
	return s
}

// InVersion asks for the resource in another version of its API.
func (s Source) InVersion(version string) Source {
	s.selection.API.Version = version
	return s
}

// Optional lets the API server lack the resource.
func (s Source) Optional() Source {
	s.optional = true
	return s
}

// KeepsMetadata takes it that the projection keeps every object with its metadata.
func (s Source) KeepsMetadata() Source {
	s.keepsMetadata = true
	return s
}

// Check returns an error if a field's name is wrong.
func (s *Source) Check() error {
	_, err := s.mask()
	return err
}

func (s *Source) newMask() (*protomask.Mask, error) {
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
func (s *Source) drops(field string) bool {
	return slices.ContainsFunc(s.drop, func(path string) bool {
		return strings.HasPrefix(field+".", path+".") || strings.HasPrefix(path, field+".")
	})
}

// API says where the kind is served.
func (s *Source) API() meta.API { return s.selection.API }

// Accept returns the header that asks for the source's form.
func (s *Source) Accept() string { return s.selection.Accept }

// Project turns a whole object into the source's form. It may take its argument apart.
func (s *Source) Project(whole runtime.Object) meta.Object { return s.project(whole) }

// Filtered reports whether the source leaves some objects out.
func (s *Source) Filtered() bool {
	return s.selection.Namespace != "" || s.selection.Fields != "" || s.selection.Labels != ""
}

// Partial reports whether the loop has asked for less than the whole of each object.
func (s *Source) Partial() bool {
	return s.projection != nil || len(s.drop) > 0 || s.wire == reflect.TypeFor[metav1.PartialObjectMetadata]()
}

// holdsAllMetadata reports whether a cache has every object of its kind, with its owners and finalizers.
// One that decodes JSON into a custom type leaves out the objects that do not fit.
func (s *Source) holdsAllMetadata() bool {
	return s.keepsMetadata && builtIn(s.wire) && !s.Filtered() && !slices.ContainsFunc(lifecycleFields, s.drops)
}
