package loop

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
)

// Index finds cached objects by keys of the loop's choice. It is always in step with its cache.
type Index[T Object, K comparable] struct {
	store *store
	table *table[K]
}

// NewIndex indexes a kind. The keys function must depend on its argument alone.
// The name tells the loop's own indexes apart: another loop that uses it gets another index.
func NewIndex[T Object, K comparable](k *Kind[T], name string, keys func(T) []K) Index[T, K] {
	return newIndex(k, indexID{name: name, loop: k.loop}, keys)
}

// SharedIndex defines an index for several loops. Those that call the returned function on one cache get one index.
func SharedIndex[T Object, K comparable](keys func(T) []K) func(*Kind[T]) Index[T, K] {
	id := indexID{definition: new(definition)}
	return func(k *Kind[T]) Index[T, K] { return newIndex(k, id, keys) }
}

func newIndex[T Object, K comparable](k *Kind[T], id indexID, keys func(T) []K) Index[T, K] {
	s := &k.informer.store
	return Index[T, K]{s, tableOf(s, id, func(o Object) []K { return keys(as[T](o)) }, nil)}
}

// Get returns the objects under a key, in no particular order. The slice is the caller's.
func (i Index[T, K]) Get(key K) []T {
	i.store.mu.RLock()
	defer i.store.mu.RUnlock()
	return appendObjects[T](nil, i.table.buckets[key])
}

// Count returns how many objects are under a key.
func (i Index[T, K]) Count(key K) int {
	i.store.mu.RLock()
	defer i.store.mu.RUnlock()
	return i.table.buckets[key].len()
}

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
type Labels[T Object] struct {
	store *store
	table *table[label]
}

type label struct{ namespace, key, value string }

// ByLabel indexes a kind by its labels.
func ByLabel[T Object](k *Kind[T]) Labels[T] {
	keys := func(o Object) []label {
		all := make([]label, 0, len(o.GetLabels()))
		for key, value := range o.GetLabels() {
			all = append(all, label{o.GetNamespace(), key, value})
		}
		return all
	}
	same := func(old, current Object) bool { return maps.Equal(old.GetLabels(), current.GetLabels()) }
	s := &k.informer.store
	return Labels[T]{s, tableOf(s, indexID{name: "label"}, keys, same)}
}

// Select returns the objects of a namespace that match, in no particular order. It looks only at
// those that meet the selector's narrowest requirement of a value, or at all if there is none.
func (l Labels[T]) Select(namespace string, selector labels.Selector) []T {
	requirements, selectable := selector.Requirements()
	if !selectable {
		return nil
	}
	candidates, narrowed := l.narrowest(namespace, requirements)
	if !narrowed {
		candidates = collect[T](l.store, namespace, nil)
	}
	return slices.DeleteFunc(candidates, func(o T) bool { return !selector.Matches(labels.Set(o.GetLabels())) })
}

func (l Labels[T]) narrowest(namespace string, requirements labels.Requirements) (found []T, narrowed bool) {
	l.store.mu.RLock()
	defer l.store.mu.RUnlock()
	var best []bucket
	fewest := 0
	for _, r := range requirements {
		if op := r.Operator(); op != selection.Equals && op != selection.DoubleEquals && op != selection.In {
			continue
		}
		values := r.ValuesUnsorted()
		slices.Sort(values)
		var buckets []bucket
		size := 0
		for _, value := range slices.Compact(values) {
			b := l.table.buckets[label{namespace, r.Key(), value}]
			buckets, size = append(buckets, b), size+b.len()
		}
		if !narrowed || size < fewest {
			best, fewest, narrowed = buckets, size, true
		}
	}
	for _, b := range best {
		found = appendObjects(found, b)
	}
	return found, narrowed
}
