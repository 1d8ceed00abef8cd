package loop

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Memory holds one value for each object of a kind, from one pass to the next. It goes by UID, so an object that
// is made again starts afresh, and a value is dropped when its object leaves the cache. It is safe for concurrent use.
//
// A restart or a change of leader loses all values, so a loop must be right without them.
type Memory[V any] struct {
	cached func(Object) bool

	mu     sync.Mutex
	values map[types.UID]V
}

// NewMemory makes a memory for the objects of a kind. Call it in Setup.
// Handlers that were declared before it can still get the value of an object that has just been removed.
func NewMemory[V any, T Object](k *Kind[T]) *Memory[V] {
	m := &Memory[V]{values: map[types.UID]V{}}
	m.cached = func(o Object) bool {
		cached := k.informer.Get(KeyOf(o))
		return cached != nil && cached.GetUID() == o.GetUID()
	}
	k.subscribe(false, func(old, current Object) {
		if current == nil {
			m.Forget(old)
		}
	})
	return m
}

// Get returns an object's value, and whether it has one.
func (m *Memory[V]) Get(o Object) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, ok := m.values[o.GetUID()]
	return value, ok
}

// Set stores an object's value. It does nothing for an object that has left the cache.
func (m *Memory[V]) Set(o Object, value V) {
	m.Update(o, func(V) V { return value })
}

// Update replaces an object's value, or the zero value, with what change makes of it, and returns the result.
// The memory is locked meanwhile, so change must send no request.
func (m *Memory[V]) Update(o Object, change func(V) V) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	value := change(m.values[o.GetUID()])
	// A pass can outlast its object. A value that was stored after the removal would never be dropped.
	if m.cached(o) {
		m.values[o.GetUID()] = value
	}
	return value
}

// Forget drops an object's value. It returns that value, and whether there was one.
func (m *Memory[V]) Forget(o Object) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, ok := m.values[o.GetUID()]
	delete(m.values, o.GetUID())
	return value, ok
}
