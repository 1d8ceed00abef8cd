package loop

import (
	"time"

	"github.com/minikcm/minikcm/internal/runtime/informer"
)

// Kind is a shared cache together with one loop's client. What is written through it, the same key's next pass sees.
type Kind[T Object] struct{ *Client[T] }

// Watch gives the loop a cache of a resource. The loop starts when all its caches are filled. Call it in Setup.
func Watch[T Object](l *Loop, r Resource[T]) *Kind[T] {
	l.check(&r.source)
	i := l.manager.informers.For(&r.source)
	l.informers = append(l.informers, i)
	return newKind[T](l, &r.source, i)
}

func newKind[T Object](l *Loop, s *informer.Source, i *informer.Informer) *Kind[T] {
	return &Kind[T]{Client: &Client[T]{loop: l, source: s, informer: i}}
}

// Get returns a cached object.
func (k *Kind[T]) Get(namespace, name string) (T, bool) {
	o := k.informer.Get(Key{Namespace: namespace, Name: name})
	return as[T](o), o != nil
}

// List returns the cached objects of one namespace or, for "", of all. They are in no
// particular order, and the slice is the caller's.
func (k *Kind[T]) List(namespace string) []T { return informer.List[T](k.informer, namespace) }

// Count returns the length that List would have.
func (k *Kind[T]) Count(namespace string) int { return k.informer.Count(namespace) }

// Served is false for an [Resource.Optional] kind that the API server lacks.
func (k *Kind[T]) Served() bool { return k.informer.Served() }

// Problem returns nil while the cache follows the API server, and otherwise why it does not.
func (k *Kind[T]) Problem() error { return k.informer.Problem() }

// Filled reports whether the cache has ever held a complete list. If so, and it has a [Kind.Problem], it holds what was last seen.
func (k *Kind[T]) Filled() bool { return k.informer.Filled() }

// Reached reports whether the cache holds every change up to a resourceVersion. Only versions from one store compare.
func (k *Kind[T]) Reached(resourceVersion string) bool { return k.informer.Reached(resourceVersion) }

// ConnectedFor returns for how long the cache has followed the API server without a break.
// That includes time as a standby, and time that a test has skipped.
func (k *Kind[T]) ConnectedFor() time.Duration {
	return k.informer.ConnectedFor() + k.loop.manager.headStart + k.loop.manager.skipped()
}

// OnChange calls handle when an object is added (old is nil), changed, or removed (current is nil).
// A name that has a new UID is a removal and then an addition.
// When the loop starts, every object counts as added. The cache waits for handle, which should
// only read caches and wake keys; a lock that it takes must never be held during a request. Call OnChange in Setup.
func (k *Kind[T]) OnChange(handle func(old, current T)) {
	k.subscribe(true, func(old, current Object) { handle(as[T](old), as[T](current)) })
}

// OnLaterChange is OnChange without the calls for objects that are there when the loop starts.
// It suits a handler that only wakes keys which get a first pass anyway.
func (k *Kind[T]) OnLaterChange(handle func(old, current T)) {
	k.subscribe(false, func(old, current Object) { handle(as[T](old), as[T](current)) })
}

func (k *Kind[T]) subscribe(replay bool, handle func(old, current Object)) {
	k.loop.subscriptions = append(k.loop.subscriptions, func() { k.informer.Subscribe(handle, replay) })
}

// Reconcile makes a queue, named for its metrics, that calls reconcile for each object of a kind:
// when the loop starts, when the object changes, and when its key is woken. An object that is gone gets no pass.
// A new generation of the object ends its back-off, since the edit may have mended what failed.
func Reconcile[T Object](k *Kind[T], name string, reconcile func(*Pass, T) error) *Queue[Key] {
	q := NewQueue(k.loop, name, func(p *Pass, key Key) error {
		o, ok := k.Get(key.Namespace, key.Name)
		if !ok {
			return nil
		}
		k.About(p, o)
		return reconcile(p, o)
	})
	k.subscribe(true, func(old, current Object) {
		if old != nil && (current == nil || generationOf(old) != generationOf(current)) {
			q.Reset(KeyOf(old)) // After a removal that also cancels the key's timers.
		} else {
			q.Add(KeyOf(current))
		}
	})
	return q
}

func generationOf(o Object) int64 {
	if counted, ok := o.(interface{ GetGeneration() int64 }); ok {
		return counted.GetGeneration()
	}
	return 0
}

// Wake wakes the keys of an object's old and new state whenever it changes.
// As with [Kind.OnLaterChange], objects that are there when the loop starts wake nothing.
func Wake[T Object, K comparable](k *Kind[T], q *Queue[K], keys func(T) []K) {
	k.subscribe(false, func(old, current Object) {
		for _, o := range [...]Object{old, current} {
			if o == nil {
				continue
			}
			for _, key := range keys(as[T](o)) {
				q.Add(key)
			}
		}
	})
}

// ControllerKey returns, for [Wake], the key of an object's controller if that is of the given kind.
func ControllerKey[T Object](owner API) func(T) []Key {
	return func(o T) []Key {
		ref := ControllerOf(o)
		if ref == nil || ref.Kind != owner.Kind {
			return nil
		}
		if !owner.Namespaced {
			return []Key{{Name: ref.Name}}
		}
		return []Key{{Namespace: o.GetNamespace(), Name: ref.Name}}
	}
}

// OwnKey returns, for [Wake], the object's own key.
func OwnKey[T Object](o T) []Key { return []Key{KeyOf(o)} }
