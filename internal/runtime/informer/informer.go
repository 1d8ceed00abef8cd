// Package informer keeps caches equal to resources of the API server, and tells when they have seen a write.
//
// client-go's informers are not used because they hide why a watch ended, and after a broken one no loop may act
// until the server is known not to have been restored. They also hold a second copy of each list.
package informer

import (
	"sync"
	"time"

	"github.com/minikcm/minikcm/internal/base/panics"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/loop/meta"
)

// Informer is the cache of one source.
type Informer struct {
	source      *Source
	selection   kube.Selection // the source's, unless a snapshot narrows it
	factory     *Factory
	store       store
	health      health
	complaint   complaint
	updateLocks updateLocks
	waits       waits
	// discovered is set if no loop declared the resource.
	discovered bool

	catchingUp sync.Once
	caughtUp   chan struct{}

	delivery sync.Mutex // held from a change to the store until its handlers have run
	handlers []func(old, current meta.Object)
	lists    uint32
}

func newInformer(f *Factory, s *Source) *Informer {
	i := &Informer{source: s, selection: s.selection, factory: f, caughtUp: make(chan struct{})}
	i.store.spaces, i.store.indexes, i.store.logger = map[string]map[string]*entry{}, map[any]indexer{}, f.Logger
	i.health.changed = f.Changes.Announce
	i.complaint = complaint{complaints: &f.complaints, resource: i.String()}
	return i
}

func (i *Informer) String() string { return i.source.API().GroupResource().String() }

// API says where the kind is served.
func (i *Informer) API() meta.API { return i.source.API() }

// Discovered reports whether the cache exists only because some loop watches every kind.
func (i *Informer) Discovered() bool { return i.discovered }

// Get returns a cached object, or nil.
func (i *Informer) Get(key meta.Key) meta.Object { return i.store.get(key) }

// List returns the cached objects of one namespace or, for "", of all.
func List[T meta.Object](i *Informer, namespace string) []T {
	return collect[T](&i.store, namespace, nil)
}

// Count returns the length that List would have.
func (i *Informer) Count(namespace string) int { return i.store.count(namespace) }

// Served is false for an optional resource that the API server lacks.
func (i *Informer) Served() bool { return i.health.get().served }

// Problem returns nil while the cache follows the API server, and otherwise why it does not.
func (i *Informer) Problem() error { return i.health.problem() }

// Filled reports whether the cache has ever held a complete list.
func (i *Informer) Filled() bool { return !i.health.get().listedAt.IsZero() }

// Reached reports whether the cache holds every change up to a resourceVersion.
func (i *Informer) Reached(resourceVersion string) bool {
	return i.waits.progress().reached >= parseRevision(resourceVersion)
}

// ConnectedFor returns for how long the cache has been in touch with the API server without a break.
func (i *Informer) ConnectedFor() time.Duration {
	if s := i.health.get(); s.up {
		return time.Since(s.upSince)
	}
	return 0
}

// Subscribe calls handle for each later change and, with replay, first for each object that is there.
func (i *Informer) Subscribe(handle func(old, current meta.Object), replay bool) {
	i.delivery.Lock()
	defer i.delivery.Unlock()
	guarded := func(old, current meta.Object) {
		defer panics.Log(i.factory.Logger)
		handle(old, current)
	}
	if replay {
		for _, o := range List[meta.Object](i, "") {
			guarded(nil, o)
		}
	}
	i.handlers = append(i.handlers, guarded)
}
