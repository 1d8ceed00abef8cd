package loop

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

	"github.com/minikcm/minikcm/internal/kube"
)

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// decode turns an encoded object into the form that a source asks for.
// It notes whether the Go type had room for all of it, which an update needs to know.
func (m *Manager) decode(s *source, raw kube.Raw) (Object, error) {
	wire := reflect.New(s.wire).Interface().(runtime.Object)
	decode := s.decodeJSON
	if raw.Protobuf {
		decode = s.decodeProtobuf
	}
	unknownFields, err := decode(raw.Data, wire)
	var object Object
	if err == nil {
		err = protect(func() error {
			object = s.project(wire)
			return nil
		})
	}
	if err != nil {
		return nil, fmt.Errorf("decoding a %s: %w", s.api().Kind, err)
	}
	if unknownFields {
		m.noteUnknownFields(s.api())
	}
	return object, nil
}

func (s *source) decodeProtobuf(data []byte, wire runtime.Object) (unknownFields bool, err error) {
	message, ok := wire.(kube.Message)
	if !ok || !builtIn(s.wire) {
		return false, errors.New("the server sent protobuf where JSON was asked for")
	}
	mask, err := s.mask()
	if err != nil {
		return false, err
	}
	buffer := scratch.Get().(*[]byte)
	defer scratch.Put(buffer)
	if *buffer, err = mask.Append((*buffer)[:0], data); err != nil {
		return false, err
	}
	return !s.partial() && !s.schema().Covers(*buffer), message.Unmarshal(*buffer)
}

func (s *source) decodeJSON(data []byte, wire runtime.Object) (unknownFields bool, err error) {
	if _, err := s.mask(); err != nil {
		return false, err
	}
	var unknown []error
	if u, ok := wire.(*unstructured.Unstructured); ok {
		err = json.Unmarshal(data, &u.Object) // Its own method insists on a kind, which the items of built-in lists lack.
		u.SetGroupVersionKind(s.api().GroupVersion().WithKind(s.api().Kind))
	} else {
		unknown, err = strictjson.UnmarshalStrict(data, wire, strictjson.DisallowUnknownFields)
	}
	if meta, ok := wire.(metav1.Object); ok {
		meta.SetManagedFields(nil)
	}
	return len(unknown) > 0 && !s.partial(), err
}

// encode returns a request body and its media type. It may set the object's kind.
func (s *source) encode(o runtime.Object, via *kube.Client) ([]byte, string, error) {
	if message, ok := o.(kube.Message); ok && via.Protobuf() && builtIn(reflect.TypeOf(o).Elem()) {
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
