// Package served follows a kind that one release of Kubernetes serves as v1, an earlier one as a beta, and others not at all.
package served

import (
	"cmp"

	"github.com/minikcm/minikcm/loop"
)

// Kind has one cache for each version, the newest first. Those that are not served stay empty, and cost no watch.
type Kind[T loop.Object] []*loop.Kind[T]

// Watch declares a resource in its own version, and in older ones whose fields are the same as far as the loop reads them. Call it in Setup.
func Watch[T loop.Object](l *loop.Loop, r loop.Resource[T], olderVersions ...string) Kind[T] {
	k := Kind[T]{loop.Watch(l, r.Optional())}
	for _, version := range olderVersions {
		k = append(k, loop.Watch(l, r.InVersion(version).Optional()))
	}
	return k
}

// Newest returns the cache of the newest version that is served. If none is, it returns an empty cache whose Served is false.
func (k Kind[T]) Newest() *loop.Kind[T] {
	for _, version := range k {
		if version.Served() {
			return version
		}
	}
	return k[0]
}

// OnChange is [loop.Kind.OnChange] for every version. Where two are served, a change is therefore reported twice.
func (k Kind[T]) OnChange(handle func(old, current T)) {
	for _, version := range k {
		version.OnChange(handle)
	}
}

// Reconcile is [loop.Reconcile] on the newest version. Its function also gets the client to write with.
func Reconcile[T interface {
	loop.Object
	comparable
}](l *loop.Loop, k Kind[T], name string, reconcile func(*loop.Pass, *loop.Kind[T], T) error) *loop.Queue[loop.Key] {
	queue := loop.NewQueue(l, name, func(p *loop.Pass, key loop.Key) error {
		newest := k.Newest()
		o, exists := newest.Get(key.Namespace, key.Name)
		if !exists {
			return nil
		}
		newest.About(p, o)
		return reconcile(p, newest, o)
	})
	k.OnChange(func(old, current T) { queue.Add(loop.KeyOf(cmp.Or(current, old))) })
	return queue
}

// Explainer is [loop.Explainer] on the newest version.
func Explainer[T loop.Object](k Kind[T], explain func(*loop.Explanation, T) error) {
	for _, version := range k {
		loop.Explainer(version, func(e *loop.Explanation, o T) error {
			if version != k.Newest() {
				return nil
			}
			return explain(e, o)
		})
	}
}

// Memory has one [loop.Memory] for each version of a kind.
type Memory[V any, T loop.Object] struct {
	kind      Kind[T]
	byVersion map[*loop.Kind[T]]*loop.Memory[V]
}

// NewMemory is [loop.NewMemory] for every version. Call it in Setup.
func NewMemory[V any, T loop.Object](k Kind[T]) Memory[V, T] {
	m := Memory[V, T]{k, map[*loop.Kind[T]]*loop.Memory[V]{}}
	for _, version := range k {
		m.byVersion[version] = loop.NewMemory[V](version)
	}
	return m
}

// Newest returns the memory for the objects of [Kind.Newest].
func (m Memory[V, T]) Newest() *loop.Memory[V] { return m.byVersion[m.kind.Newest()] }
