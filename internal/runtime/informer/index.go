package informer

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/minikcm/minikcm/loop/meta"
)

// Index finds cached objects by keys. It is always in step with its cache.
type Index[T meta.Object, K comparable] struct {
	store *store
	table *table[K]
}

// NewIndex returns the cache's index with a comparable ID, and builds it if it is new.
func NewIndex[T meta.Object, K comparable](i *Informer, id any, keys func(T) []K) Index[T, K] {
	return Index[T, K]{&i.store, tableOf(&i.store, id, func(o meta.Object) []K { return keys(as[T](o)) }, nil)}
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

// Labels finds cached objects by label selector.
type Labels[T meta.Object] struct {
	store *store
	table *table[label]
}

type label struct{ namespace, key, value string }

// ByLabel indexes a kind by its labels.
func ByLabel[T meta.Object](i *Informer) Labels[T] {
	keys := func(o meta.Object) []label {
		all := make([]label, 0, len(o.GetLabels()))
		for key, value := range o.GetLabels() {
			all = append(all, label{o.GetNamespace(), key, value})
		}
		return all
	}
	same := func(old, current meta.Object) bool { return maps.Equal(old.GetLabels(), current.GetLabels()) }
	return Labels[T]{&i.store, tableOf(&i.store, label{}, keys, same)}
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
