package loop

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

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
	wire     reflect.Type // the struct that is decoded
	keep     []string
	drop     []string
	project  func(wire runtime.Object) Object
	optional bool
	mask     func() *protomask.Mask
}

// sourceID is equal for sources that can share a cache.
type sourceID struct {
	selection kube.Selection
	form      reflect.Type
	trimmed   string // the fields that are left out, beyond managedFields
}

// Typed describes a kind that is read whole, bar its managedFields. T is a pointer
// to an API type, to a custom resource's Go type, or to [unstructured.Unstructured].
func Typed[T interface {
	Object
	runtime.Object
}](api API) Resource[T] {
	return Projected(api, func(o T) T { return o })
}

// Projected describes a kind that is cached in a form of the caller's own. Only the listed
// fields are sure to be decoded, or all if none is listed; they are JSON paths, such as
// "spec.containers.name". The project function may take the decoded object apart.
func Projected[W runtime.Object, T Object](api API, project func(W) T, fields ...string) Resource[T] {
	s := source{wire: reflect.TypeFor[W]().Elem(), keep: fields, drop: []string{"metadata.managedFields"}}
	s.project = func(wire runtime.Object) Object { return project(wire.(W)) }
	s.sourceID = sourceID{kube.Selection{API: api, Accept: kube.JSON}, reflect.TypeFor[T](), strings.Join(fields, ",")}
	if speaksProtobuf(s.wire) {
		s.selection.Accept = kube.AnyEncoding
	}
	return Resource[T]{s}.Without()
}

// Metadata describes a kind of which only the name, UID, version, owners, finalizers and times are read.
func Metadata(api API) Resource[*metav1.PartialObjectMetadata] {
	r := Typed[*metav1.PartialObjectMetadata](api).Without("metadata.labels", "metadata.annotations", "metadata.generateName")
	r.source.selection.Accept = kube.Metadata
	return r
}

// speaksProtobuf goes by the package, since a custom type can inherit Marshal from a field that it embeds.
func speaksProtobuf(t reflect.Type) bool {
	return strings.HasPrefix(t.PkgPath(), "k8s.io/api/") || t == reflect.TypeFor[metav1.PartialObjectMetadata]()
}

// Without leaves fields out of a built-in kind's cache. Such objects can be patched, but not updated.
func (r Resource[T]) Without(fields ...string) Resource[T] {
	s := &r.source
	if len(fields) > 0 {
		s.drop = slices.Concat(s.drop, fields)
		s.trimmed += "-" + strings.Join(fields, ",")
	}
	s.mask = sync.OnceValue(func() *protomask.Mask { return protomask.New(s.wire, s.keep, s.drop) })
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

var scratch = sync.Pool{New: func() any { return new([]byte) }}

func (s *source) decode(raw kube.Raw) (Object, error) {
	wire := reflect.New(s.wire).Interface().(runtime.Object)
	var err error
	if raw.Protobuf {
		err = s.decodeProtobuf(raw.Data, wire)
	} else {
		err = s.decodeJSON(raw.Data, wire)
	}
	var object Object
	if err == nil {
		err = protect(func() error { object = s.project(wire); return nil })
	}
	if err != nil {
		return nil, fmt.Errorf("decoding a %s: %w", s.api().Kind, err)
	}
	return object, nil
}

func (s *source) decodeProtobuf(data []byte, wire runtime.Object) (err error) {
	message, ok := wire.(kube.Message)
	if !ok {
		return errors.New("the server sent protobuf where JSON was asked for")
	}
	buffer := scratch.Get().(*[]byte)
	defer scratch.Put(buffer)
	if *buffer, err = s.mask().Append((*buffer)[:0], data); err != nil {
		return err
	}
	return message.Unmarshal(*buffer)
}

func (s *source) decodeJSON(data []byte, wire runtime.Object) (err error) {
	if u, ok := wire.(*unstructured.Unstructured); ok {
		err = json.Unmarshal(data, &u.Object) // its own method insists on a kind, which items of built-in lists lack
		u.SetGroupVersionKind(s.api().GroupVersion().WithKind(s.api().Kind))
	} else {
		err = json.Unmarshal(data, wire)
	}
	if meta, ok := wire.(metav1.Object); ok {
		meta.SetManagedFields(nil)
	}
	return err
}

// encode returns a request body and its media type. It may set the object's kind.
func (s *source) encode(o runtime.Object, via *kube.Client) ([]byte, string, error) {
	if message, ok := o.(kube.Message); ok && via.Protobuf() && speaksProtobuf(reflect.TypeOf(o).Elem()) {
		payload, err := message.Marshal()
		if err != nil {
			return nil, "", err
		}
		body, err := kube.Seal(s.api(), payload)
		return body, kube.Protobuf, err
	}
	o.GetObjectKind().SetGroupVersionKind(s.api().GroupVersion().WithKind(s.api().Kind))
	body, err := json.Marshal(o)
	return body, kube.JSON, err
}
