package selectors

import (
	"reflect"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/minikcm/minikcm/loop"
)

// Follower is an index of the selectors that the objects of a cache hold.
// A namespace is indexed when it is first asked about: most never have an orphan that looks for an owner.
type Follower[T loop.Object] struct {
	cache      Cache[T]
	selectorOf func(T) *metav1.LabelSelector

	mu      sync.Mutex
	indexed map[string]bool // by namespace
	index   Index
}

// Cache is the part of a [loop.Kind] that a Follower uses.
type Cache[T loop.Object] interface {
	List(namespace string) []T
	Count(namespace string) int
	OnLaterChange(func(old, current T))
}

// Follow indexes a kind. An object whose selector is nil or malformed selects nothing.
//
// Call it in Setup, before whatever wakes those objects when they change. Handlers run in that
// order, so a pass for a new selector begins only when the changes that it might miss can find it.
func Follow[T loop.Object](cache Cache[T], selectorOf func(T) *metav1.LabelSelector) *Follower[T] {
	f := &Follower[T]{cache: cache, selectorOf: selectorOf, indexed: map[string]bool{}}
	cache.OnLaterChange(f.changed)
	return f
}

// Selecting returns, in no particular order, the objects of a namespace whose selectors match the labels.
func (f *Follower[T]) Selecting(namespace string, set labels.Set) []loop.Key {
	f.ensureIndexed(namespace)
	return slices.Collect(f.index.Selecting(namespace, set))
}

// Candidates is [Index.Candidates].
func (f *Follower[T]) Candidates(namespace string, sets []labels.Set) []loop.Key {
	f.ensureIndexed(namespace)
	return f.index.Candidates(namespace, sets)
}

func (f *Follower[T]) ensureIndexed(namespace string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.indexed[namespace] {
		return
	}
	for _, o := range f.cache.List(namespace) {
		f.indexed[namespace] = true
		f.file(o)
	}
}

func (f *Follower[T]) changed(old, current T) {
	var none loop.Object = *new(T)
	added, removed := loop.Object(old) == none, loop.Object(current) == none
	if !added && !removed && reflect.DeepEqual(f.selectorOf(old), f.selectorOf(current)) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case removed:
		f.index.Set(loop.KeyOf(old), nil)
		if f.cache.Count(old.GetNamespace()) == 0 {
			delete(f.indexed, old.GetNamespace())
		}
	case f.indexed[current.GetNamespace()]:
		f.file(current)
	}
}

func (f *Follower[T]) file(o T) {
	selector, _ := Compile(f.selectorOf(o)) // The object's own pass reports a malformed one.
	f.index.Set(loop.KeyOf(o), selector)
}
