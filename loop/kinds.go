package loop

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/internal/runtime/informer"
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
	// subscribed is set once the loop has started. The discovery's lock guards it.
	subscribed bool

	mu    sync.RWMutex
	kinds map[schema.GroupResource]*Kind[Object]
}

// WatchAll gives the loop every kind. It calls handle as [Kind.OnChange] does. When a cache is given up,
// its objects count as removed, and its Problem is not nil. Call WatchAll in Setup.
func WatchAll(l *Loop, handle func(k *Kind[Object], old, current Object)) *Kinds {
	ks := &Kinds{Discovery: Discover(l), handle: handle, kinds: map[schema.GroupResource]*Kind[Object]{}}
	ks.shared.WatchAll(ks.set)
	l.prerequisites = append(l.prerequisites, func(ctx context.Context) bool {
		began := time.Now()
		ks.awaitLists(ctx, began.Add(firstListsPatience), func(*Kind[Object]) bool { return true })
		ks.awaitLists(ctx, began.Add(declaredListsPatience), func(k *Kind[Object]) bool { return !k.informer.Discovered() })
		return ctx.Err() == nil
	})
	ks.OnChange(func() {
		if !ks.subscribed {
			ks.subscribed = true
			for _, k := range ks.All() {
				ks.subscribe(k)
			}
		}
	})
	return ks
}

// awaitLists waits until the first list of each kind that matters has ended or failed.
func (ks *Kinds) awaitLists(ctx context.Context, deadline time.Time, matters func(*Kind[Object]) bool) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	ks.loop.manager.changes.Await(ctx, func() bool {
		return !slices.ContainsFunc(ks.All(), func(k *Kind[Object]) bool {
			return matters(k) && errors.Is(k.Problem(), informer.ErrNotListed)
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
	k.informer.Subscribe(func(old, current Object) {
		if known, _ := ks.Of(k.API().GroupResource()); known == k || current == nil {
			ks.handle(k, old, current)
		}
	}, true)
}

// set gives the loop the cache of a resource, or takes it away.
func (ks *Kinds) set(resource schema.GroupResource, i *informer.Informer) {
	var k *Kind[Object]
	ks.mu.Lock()
	if i == nil {
		delete(ks.kinds, resource)
	} else {
		k = newKind[Object](ks.loop, new(informer.Metadata(i.API())), i)
		ks.kinds[resource] = k
	}
	ks.mu.Unlock()
	if k != nil && ks.subscribed {
		ks.subscribe(k)
	}
}
