package loop

import (
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/internal/runtime/informer"
)

// Index finds cached objects by keys of the loop's choice. It is always in step with its cache.
type Index[T Object, K comparable] struct{ index informer.Index[T, K] }

// An indexID is a loop and a name, a shared definition, or only a name for the runtime's own indexes.
type indexID struct {
	loop       *Loop
	name       string
	definition *byte // Its address stands for the keys function, since Go cannot compare functions.
}

// NewIndex indexes a kind. The keys function must depend on its argument alone.
// The name tells the loop's own indexes apart: another loop that uses it gets another index.
func NewIndex[T Object, K comparable](k *Kind[T], name string, keys func(T) []K) Index[T, K] {
	return newIndex(k, indexID{name: name, loop: k.loop}, keys)
}

// SharedIndex defines an index for several loops. Those that call the returned function on one cache get one index.
func SharedIndex[T Object, K comparable](keys func(T) []K) func(*Kind[T]) Index[T, K] {
	id := indexID{definition: new(byte)}
	return func(k *Kind[T]) Index[T, K] { return newIndex(k, id, keys) }
}

func newIndex[T Object, K comparable](k *Kind[T], id indexID, keys func(T) []K) Index[T, K] {
	return Index[T, K]{informer.NewIndex(k.informer, id, keys)}
}

// Get returns the objects under a key, in no particular order. The slice is the caller's.
func (i Index[T, K]) Get(key K) []T { return i.index.Get(key) }

// Count returns how many objects are under a key.
func (i Index[T, K]) Count(key K) int { return i.index.Count(key) }

// ByOwner indexes a kind by the UID of each owner, whether it is the controller or not.
// Anyone can write any UID into a reference, so check the namespace of what it finds.
func ByOwner[T Object](k *Kind[T]) Index[T, types.UID] {
	return newIndex(k, indexID{name: "owner"}, func(o T) []types.UID {
		var uids []types.UID
		for _, ref := range o.GetOwnerReferences() {
			uids = append(uids, ref.UID)
		}
		return uids
	})
}

// Labels finds cached objects by label selector.
type Labels[T Object] struct{ index informer.Labels[T] }

// ByLabel indexes a kind by its labels.
func ByLabel[T Object](k *Kind[T]) Labels[T] { return Labels[T]{informer.ByLabel[T](k.informer)} }

// Select returns the objects of a namespace that match, in no particular order. It looks only at
// those that meet the selector's narrowest requirement of a value, or at all if there is none.
func (l Labels[T]) Select(namespace string, selector labels.Selector) []T {
	return l.index.Select(namespace, selector)
}
