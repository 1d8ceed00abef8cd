package informer

import (
	"slices"
	"sync"

	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/base/panics"
	"github.com/minikcm/minikcm/loop/meta"
)

// store holds one resource's objects and their indexes.
type store struct {
	mu      sync.RWMutex
	spaces  map[string]map[string]*entry // by namespace, then by name
	indexes map[any]indexer              // by an ID of the caller's choice
	logger  klog.Logger
}

// An entry outlasts the versions of its object, so that an index changes only when its keys do.
type entry struct {
	object meta.Object
	listed uint32 // the last list that showed it
}

type indexer interface {
	update(e *entry, old, current meta.Object)
}

func (s *store) get(key meta.Key) meta.Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if e := s.spaces[key.Namespace][key.Name]; e != nil {
		return e.object
	}
	return nil
}

// put stores current under key, or removes the key if current is nil.
func (s *store) put(key meta.Key, current meta.Object, listed uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	space := s.spaces[key.Namespace]
	if space == nil {
		space = map[string]*entry{}
		s.spaces[key.Namespace] = space
	}
	e := space[key.Name]
	if e == nil {
		e = &entry{}
	}
	old := e.object
	e.object, e.listed = current, listed
	if current != nil {
		space[key.Name] = e // This also renews the map's key, which would keep an old version's name in memory.
	} else {
		delete(space, key.Name)
		if len(space) == 0 {
			delete(s.spaces, key.Namespace)
		}
	}
	if old != current {
		for _, index := range s.indexes {
			index.update(e, old, current)
		}
	}
}

// collect returns the objects that keep accepts, from one namespace or, for "", from all.
func collect[T meta.Object](s *store, namespace string, keep func(*entry) bool) []T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var found []T
	add := func(space map[string]*entry) {
		for _, e := range space {
			if keep == nil || keep(e) {
				found = append(found, as[T](e.object))
			}
		}
	}
	if namespace != "" {
		add(s.spaces[namespace])
		return found
	}
	for _, space := range s.spaces {
		add(space)
	}
	return found
}

func (s *store) count(namespace string) int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if namespace != "" {
		return len(s.spaces[namespace])
	}
	total := 0
	for _, space := range s.spaces {
		total += len(space)
	}
	return total
}

// table is one index of a store.
type table[K comparable] struct {
	keys    func(meta.Object) []K
	same    func(old, current meta.Object) bool // optional: a quick way to tell that the keys have not changed
	buckets map[K]bucket
	logger  klog.Logger
}

// tableOf returns the store's index with that ID, and builds it if it is new.
func tableOf[K comparable](s *store, id any, keys func(meta.Object) []K, same func(old, current meta.Object) bool) *table[K] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known, ok := s.indexes[id]; ok {
		return known.(*table[K])
	}
	t := &table[K]{keys: keys, same: same, buckets: map[K]bucket{}, logger: s.logger}
	for _, space := range s.spaces {
		for _, e := range space {
			t.update(e, nil, e.object)
		}
	}
	s.indexes[id] = t
	return t
}

func (t *table[K]) update(e *entry, old, current meta.Object) {
	if old != nil && current != nil && t.same != nil && t.same(old, current) {
		return
	}
	before, after := t.keysOf(old), t.keysOf(current)
	if slices.Equal(before, after) {
		return
	}
	for _, key := range before {
		if b := t.buckets[key].without(e); b.len() > 0 {
			t.buckets[key] = b
		} else {
			delete(t.buckets, key)
		}
	}
	for _, key := range after {
		t.buckets[key] = t.buckets[key].with(e)
	}
}

// keysOf leaves an object out of the index if the loop's function panics on it.
func (t *table[K]) keysOf(o meta.Object) []K {
	if o == nil {
		return nil
	}
	defer panics.Log(t.logger)
	return t.keys(o)
}

// bucket is a set. Most are small, and a slice holds those in a third of a map's memory.
type bucket struct {
	few  []*entry
	many map[*entry]struct{}
}

const maxFew = 64

func (b bucket) len() int { return len(b.few) + len(b.many) }

func (b bucket) with(e *entry) bucket {
	switch {
	case b.many != nil:
		b.many[e] = struct{}{}
	case slices.Contains(b.few, e):
	case len(b.few) < maxFew:
		b.few = append(b.few, e)
	default:
		b.many = map[*entry]struct{}{e: {}}
		for _, known := range b.few {
			b.many[known] = struct{}{}
		}
		b.few = nil
	}
	return b
}

func (b bucket) without(e *entry) bucket {
	delete(b.many, e)
	if i := slices.Index(b.few, e); i >= 0 {
		b.few = slices.Delete(b.few, i, i+1)
	}
	return b
}

// appendObjects needs the store's read lock.
func appendObjects[T meta.Object](to []T, b bucket) []T {
	to = slices.Grow(to, b.len())
	for _, e := range b.few {
		to = append(to, as[T](e.object))
	}
	for e := range b.many {
		to = append(to, as[T](e.object))
	}
	return to
}
