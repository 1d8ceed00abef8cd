package loop

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A loop that watches every kind waits this long for their first lists at its start. The kinds that some loop
// declared get longer: in a large cluster they are the big ones, and each object not cached yet has to be asked for.
const (
	firstListsPatience    = 5 * time.Second
	declaredListsPatience = 30 * time.Second
)

// Kinds is a cache of every kind that the API server can list and watch, bar events, and follows
// the catalog as kinds come and go. A kind that cannot be listed holds nothing up, so
// check [Kind.Problem] before taking an object's absence to mean anything.
//
// Where some loop caches a built-in kind whole, that cache serves; of the others only metadata
// is kept. Live reads and writes always deal in metadata.
type Kinds struct {
	*Discovery
	handle func(k *Kind[Object], old, current Object)

	mu    sync.RWMutex
	kinds map[schema.GroupResource]*Kind[Object]
}

// WatchAll gives the loop every kind. It calls handle as [Kind.OnChange] does. When a cache is given up,
// its objects count as removed, and its Problem is not nil. Call WatchAll in Setup.
func WatchAll(l *Loop, handle func(k *Kind[Object], old, current Object)) *Kinds {
	ks := &Kinds{Discovery: Discover(l), handle: handle, kinds: map[schema.GroupResource]*Kind[Object]{}}
	all := &ks.shared.everyKind
	all.users = append(all.users, ks)
	l.prerequisites = append(l.prerequisites, func(ctx context.Context) bool {
		began := time.Now()
		ks.awaitLists(ctx, began.Add(firstListsPatience), func(*Kind[Object]) bool { return true })
		ks.awaitLists(ctx, began.Add(declaredListsPatience), func(k *Kind[Object]) bool { return !k.informer.discovered })
		return ctx.Err() == nil
	})
	l.subscriptions = append(l.subscriptions, func() {
		ks.shared.mu.Lock()
		defer ks.shared.mu.Unlock()
		all.subscribed = append(all.subscribed, ks)
		for _, k := range ks.All() {
			ks.subscribe(k)
		}
	})
	return ks
}

// awaitLists waits until the first list of each kind that matters has ended or failed.
func (ks *Kinds) awaitLists(ctx context.Context, deadline time.Time, matters func(*Kind[Object]) bool) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	ks.loop.manager.changes.await(ctx, func() bool {
		return !slices.ContainsFunc(ks.All(), func(k *Kind[Object]) bool {
			return matters(k) && k.Problem() == errNotListed //nolint:errorlint // never wrapped
		})
	})
}

// Of returns the cache of a resource.
func (ks *Kinds) Of(resource schema.GroupResource) (*Kind[Object], bool) {
	ks.mu.RLock()
	defer ks.mu.RUnlock()
	k, ok := ks.kinds[resource]
	return k, ok
}

// All returns every cache, in no particular order.
func (ks *Kinds) All() []*Kind[Object] {
	ks.mu.RLock()
	defer ks.mu.RUnlock()
	return slices.Collect(maps.Values(ks.kinds))
}

func (ks *Kinds) subscribe(k *Kind[Object]) {
	k.informer.subscribe(func(old, current Object) {
		if known, _ := ks.Of(k.API().GroupResource()); known == k || current == nil {
			ks.handle(k, old, current)
		}
	}, true)
}

// everyKind keeps one cache for each resource in the catalog. The discovery's lock guards it.
type everyKind struct {
	users, subscribed []*Kinds
	caches            map[schema.GroupResource]kindCache
}

type kindCache struct {
	offered  API
	informer *informer
	stop     func() // nil for a cache that a loop declared
}

func (e *everyKind) follow(m *Manager, catalog *Catalog) {
	if len(e.users) == 0 {
		return
	}
	wanted := map[schema.GroupResource]API{}
	for _, offer := range catalog.Offers {
		if isEvents := offer.Resource == "events" && (offer.Group == "" || offer.Group == "events.k8s.io"); !isEvents && offer.Allows("list", "watch") {
			wanted[offer.GroupResource()] = offer.API
		}
	}
	for resource, c := range e.caches {
		unavailable := slices.Contains(catalog.Unavailable, c.offered.GroupVersion())
		if api, ok := wanted[resource]; api == c.offered || !ok && unavailable {
			delete(wanted, resource)
			continue
		}
		e.set(resource, nil)
		if delete(e.caches, resource); c.stop != nil {
			c.stop()
		}
	}
	if e.caches == nil {
		e.caches = map[schema.GroupResource]kindCache{}
	}
	for resource, api := range wanted {
		e.caches[resource] = m.cacheOf(api)
		e.set(resource, e.caches[resource].informer)
	}
}

// set gives each user the cache of a resource, or takes it away.
func (e *everyKind) set(resource schema.GroupResource, i *informer) {
	for _, ks := range e.users {
		var k *Kind[Object]
		ks.mu.Lock()
		if delete(ks.kinds, resource); i != nil {
			k = newKind[Object](ks.loop, new(Metadata(i.source.api()).source), i)
			ks.kinds[resource] = k
		}
		ks.mu.Unlock()
		if k != nil && slices.Contains(e.subscribed, ks) {
			ks.subscribe(k)
		}
	}
}

// cacheOf reuses a declared cache only if it is sure to hold the metadata of every object.
func (m *Manager) cacheOf(api API) kindCache {
	for _, i := range m.informers {
		if s := i.source; s.api() == api && s.holdsAllMetadata() {
			return kindCache{offered: api, informer: i}
		}
	}
	i := newInformer(m, new(Metadata(api).source))
	i.discovered = true
	ctx, cancel := context.WithCancel(m.life)
	m.fill(ctx, i, func() {
		i.link.fail(context.Canceled)
		if m.life.Err() == nil {
			i.forget()
			i.waits.advance(never, false)
		}
	})
	return kindCache{offered: api, informer: i, stop: cancel}
}
