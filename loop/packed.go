package loop

import (
	"bytes"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// BuiltIn is an API type of Kubernetes itself, which has a protobuf encoding.
type BuiltIn interface {
	Whole
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// Packed is an object of which only the metadata is decoded. The rest takes a quarter of the memory that it would otherwise.
type Packed[T BuiltIn] struct {
	metav1.ObjectMeta
	protobuf []byte
}

func pack[T BuiltIn](protobuf []byte) (Object, error) {
	var head metav1.PartialObjectMetadata
	if err := head.Unmarshal(protobuf); err != nil {
		return nil, err
	}
	return &Packed[T]{head.ObjectMeta, bytes.Clone(protobuf)}, nil
}

// Unpack decodes the object. The result is the caller's.
func (p *Packed[T]) Unpack() T {
	whole := reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
	if err := whole.Unmarshal(p.protobuf); err != nil {
		panic(err) // The API server has encoded it. This fails only the pass that asked.
	}
	return whole
}

// PackedKind is a [Kind] whose objects are decoded each time that a pass reads them.
type PackedKind[T BuiltIn] struct {
	*Client[T]
	// Cache is for handlers and indexes, which should do with the metadata.
	Cache *Kind[*Packed[T]]
}

// WatchPacked is [Watch] for a kind whose objects are bulky, and are read by few passes. The resource must come from [Typed].
// Loops that watch it packed share one cache, and those that do not share another.
func WatchPacked[T BuiltIn](l *Loop, r Resource[T]) *PackedKind[T] {
	cache := Watch(l, Resource[*Packed[T]]{r.source.Packed(pack[T])})
	return &PackedKind[T]{Client: &Client[T]{loop: l, source: &r.source, informer: cache.informer}, Cache: cache}
}

// Get unpacks a cached object.
func (k *PackedKind[T]) Get(namespace, name string) (object T, found bool) {
	packed, found := k.Cache.Get(namespace, name)
	if !found {
		return object, false
	}
	return packed.Unpack(), true
}
