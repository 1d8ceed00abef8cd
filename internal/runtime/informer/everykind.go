package informer

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/loop/meta"
)

// everyKind keeps one cache for each resource in the catalog. The discovery's lock guards it.
type everyKind struct {
	users  []func(schema.GroupResource, *Informer)
	caches map[schema.GroupResource]kindCache
}

type kindCache struct {
	informer *Informer
	stop     func() // nil for a cache that a loop declared
}

// WatchAll keeps a cache of every kind that can be listed and watched, except events. It calls set with each cache,
// and with nil when its resource has gone. Call it before the factory is started.
func (d *Discovery) WatchAll(set func(schema.GroupResource, *Informer)) {
	d.everyKind.users = append(d.everyKind.users, set)
}

func (e *everyKind) follow(f *Factory, catalog *meta.Catalog) {
	if len(e.users) == 0 {
		return
	}
	wanted := map[schema.GroupResource]meta.API{}
	for _, offer := range catalog.Offers {
		isEvents := offer.Resource == "events" && (offer.Group == "" || offer.Group == "events.k8s.io")
		if !isEvents && offer.Allows("list", "watch") {
			wanted[offer.GroupResource()] = offer.API
		}
	}
	for resource, c := range e.caches {
		api, offered := wanted[resource]
		if api == c.informer.API() || !offered && slices.Contains(catalog.Unavailable, c.informer.API().GroupVersion()) {
			delete(wanted, resource)
			continue
		}
		e.set(resource, nil)
		delete(e.caches, resource)
		if c.stop != nil {
			c.stop()
		}
	}
	if e.caches == nil {
		e.caches = map[schema.GroupResource]kindCache{}
	}
	for resource, api := range wanted {
		e.caches[resource] = f.cacheOf(api)
		e.set(resource, e.caches[resource].informer)
	}
}

func (e *everyKind) set(resource schema.GroupResource, i *Informer) {
	for _, set := range e.users {
		set(resource, i)
	}
}

// cacheOf reuses a declared cache only if it is sure to hold the metadata of every object.
func (f *Factory) cacheOf(api meta.API) kindCache {
	for _, i := range f.declared {
		if i.API() == api && i.source.holdsAllMetadata() {
			return kindCache{informer: i}
		}
	}
	i := newInformer(f, new(Metadata(api)))
	i.discovered = true
	ctx, cancel := context.WithCancel(f.Life)
	f.fill(ctx, i, func() {
		i.health.fail(context.Canceled, 0)
		if f.Life.Err() == nil {
			i.forget()
			i.waits.advance(never, false)
		}
	})
	return kindCache{informer: i, stop: cancel}
}
