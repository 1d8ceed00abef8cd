// Package intern stores equal values once, for as long as anything refers to them.
package intern

import (
	"crypto/sha256"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"
	"weak"
)

// Table shares values that the standard library's unique cannot, because they hold maps or slices.
// The zero value is ready to use.
type Table[T any] struct {
	mu     sync.Mutex
	values map[digest]weak.Pointer[T]
}

// A digest stands for one value. That of a slice has its length too, so that no encoding can make a short slice pass for a long one.
type digest struct {
	sum    [sha256.Size]byte
	length int
}

var entries atomic.Int64

// Count returns how many values all tables hold. One that is no longer used counts until it has been collected.
func Count() int64 { return entries.Load() }

// Get returns the value that encoding stands for, and calls build if there is none yet.
// The result is shared, so nobody may change it.
func (t *Table[T]) Get(encoding []byte, build func() *T) *T {
	return t.get(digest{sum: sha256.Sum256(encoding)}, build)
}

func (t *Table[T]) get(key digest, build func() *T) *T {
	t.mu.Lock()
	defer t.mu.Unlock()
	if value := t.values[key].Value(); value != nil {
		return value
	}
	if t.values == nil {
		t.values = map[digest]weak.Pointer[T]{}
	}
	value := build()
	if _, known := t.values[key]; !known {
		entries.Add(1)
	}
	t.values[key] = weak.Make(value)
	runtime.AddCleanup(value, t.forget, key)
	return value
}

func (t *Table[T]) forget(key digest) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if held, known := t.values[key]; known && held.Value() == nil { // The value may have been built again before this clean-up ran.
		delete(t.values, key)
		entries.Add(-1)
	}
}

// Slice returns a shared slice that is equal to s, for which encoding stands.
func (t *Table[T]) Slice(encoding []byte, s []T) []T {
	if len(s) == 0 {
		return s
	}
	// The table knows a slice by its first element, which lives for as long as the slice does.
	first := t.get(digest{sha256.Sum256(encoding), len(s)}, func() *T { return &s[0] })
	return unsafe.Slice(first, len(s))
}
