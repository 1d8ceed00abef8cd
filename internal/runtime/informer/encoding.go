package informer

import (
	"errors"
	"fmt"
	"reflect"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	strictjson "sigs.k8s.io/json"

	"github.com/minikcm/minikcm/internal/base/panics"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/loop/meta"
)

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// Decode turns an encoded object into the form that a source asks for.
// It notes whether the Go type had room for all of it, which an update needs to know.
func (f *Factory) Decode(s *Source, raw kube.Raw) (object meta.Object, err error) {
	err = panics.Catch(func() (err error) {
		switch {
		case raw.Protobuf && s.shortcut != nil:
			object, err = s.shortcut(raw.Data)
		case raw.Protobuf && s.packed:
			object, err = f.pack(s, raw.Data)
		default:
			object, err = f.decodeAndProject(s, raw)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("decoding a %s: %w", s.API().Kind, err)
	}
	return object, nil
}

func (f *Factory) decodeAndProject(s *Source, raw kube.Raw) (meta.Object, error) {
	wire := reflect.New(s.wire).Interface().(runtime.Object)
	decode := s.decodeJSON
	if raw.Protobuf {
		decode = s.decodeProtobuf
	}
	unknownFields, err := decode(raw.Data, wire)
	if err != nil {
		return nil, err
	}
	if unknownFields {
		f.noteUnknownFields(s.API())
	}
	return s.project(wire), nil
}

func (f *Factory) pack(s *Source, protobuf []byte) (packed meta.Object, err error) {
	unknownFields, err := s.readMasked(protobuf, func(masked []byte) (err error) {
		packed, err = s.pack(masked)
		return err
	})
	if unknownFields {
		f.noteUnknownFields(s.API())
	}
	return packed, err
}

func (f *Factory) noteUnknownFields(api meta.API) {
	if _, known := f.outgrown.LoadOrStore(api, true); !known {
		f.Logger.V(1).Info("Some objects have fields that this program does not know; updates will keep them", "resource", api.GroupResource())
	}
}

// MayLackFields reports whether any object of a kind has had fields that its Go type lacks.
func (f *Factory) MayLackFields(api meta.API) bool {
	_, outgrown := f.outgrown.Load(api)
	return outgrown
}

func (s *Source) decodeProtobuf(data []byte, wire runtime.Object) (unknownFields bool, err error) {
	message, ok := wire.(kube.Message)
	if !ok || !builtIn(s.wire) {
		return false, errors.New("the server sent protobuf where JSON was asked for")
	}
	return s.readMasked(data, message.Unmarshal)
}

// readMasked calls read with the fields of a message that the source keeps. The bytes are only lent.
func (s *Source) readMasked(data []byte, read func([]byte) error) (unknownFields bool, err error) {
	mask, err := s.mask()
	if err != nil {
		return false, err
	}
	buffer := scratch.Get().(*[]byte)
	defer scratch.Put(buffer)
	*buffer, err = mask.Append((*buffer)[:0], data)
	if err != nil {
		return false, err
	}
	return !s.Partial() && !s.schema().Covers(*buffer), read(*buffer)
}

func (s *Source) decodeJSON(data []byte, wire runtime.Object) (unknownFields bool, err error) {
	if _, err := s.mask(); err != nil {
		return false, err
	}
	var unknown []error
	if u, ok := wire.(*unstructured.Unstructured); ok {
		err = json.Unmarshal(data, &u.Object) // Its own method insists on a kind, which the items of built-in lists lack.
		u.SetGroupVersionKind(s.API().GroupVersion().WithKind(s.API().Kind))
	} else {
		unknown, err = strictjson.UnmarshalStrict(data, wire, strictjson.DisallowUnknownFields)
	}
	if o, ok := wire.(metav1.Object); ok {
		o.SetManagedFields(nil)
	}
	if message, ok := wire.(kube.Message); ok && err == nil && builtIn(s.wire) && s.Partial() {
		err = s.trim(message, wire)
	}
	return len(unknown) > 0 && !s.Partial(), err
}

// trim leaves an object that came as JSON with the very fields that it would have had from protobuf.
// The others would cost memory, and would keep pods from sharing the parts in which only those differ.
func (s *Source) trim(message kube.Message, wire runtime.Object) error {
	whole, err := message.Marshal()
	if err != nil {
		return err
	}
	reflect.ValueOf(wire).Elem().SetZero()
	_, err = s.decodeProtobuf(whole, wire)
	return err
}

// Encode returns a request body and its media type. It may set the object's kind.
func (s *Source) Encode(o runtime.Object, via *kube.Client) ([]byte, string, error) {
	if message, ok := o.(kube.Message); ok && via.Protobuf() && builtIn(reflect.TypeOf(o).Elem()) {
		payload, err := message.Marshal()
		if err != nil {
			return nil, "", err
		}
		body, err := kube.Seal(s.API(), payload)
		return body, kube.Protobuf, err
	}
	o.GetObjectKind().SetGroupVersionKind(s.API().GroupVersion().WithKind(s.API().Kind))
	body, err := json.Marshal(o)
	return body, kube.JSON, err
}
