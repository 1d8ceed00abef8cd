package garbagecollector

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop"
)

const (
	// A live list stays usable for freshFor times as long as it took, so listing costs at most a fifth of a long cascade.
	freshFor = 4
	// maxEmptyLists is the most custom resources with empty caches that are listed. Where there are more,
	// their watches are trusted, so that the cost does not grow with the number of CRDs.
	maxEmptyLists = 12
)

var definitions = schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}

// liveDependents holds the dependents that some owners had on the API server, after they were seen to be finalizing.
type liveDependents struct {
	scope   string // It is a namespace, or "" for the cluster.
	owners  map[types.UID]object
	expires time.Time

	mu         sync.Mutex
	dependents map[types.UID][]object // It has a key for each owner that is asked about.
	unlisted   []unlisted
	presumed   []*kind // These were not listed, because their watches show them to be empty.
}

func newLiveDependents(scope string, owners []types.UID) *liveDependents {
	live := &liveDependents{scope: scope, dependents: map[types.UID][]object{}}
	for _, uid := range owners {
		live.dependents[uid] = nil
	}
	return live
}

func (live *liveDependents) fresh(now time.Time) bool { return now.Before(live.expires) }

// complete reports whether every kind was listed.
func (live *liveDependents) complete() bool { return len(live.unlisted)+len(live.presumed) == 0 }

func (live *liveDependents) covers(owner object) bool {
	counted, ok := live.owners[owner.GetUID()]
	return ok && finalizerOf(counted) == finalizerOf(owner)
}

// listDependents asks the API server for the dependents of some owners, and of all that wait above them.
func (c *collector) listDependents(p *loop.Pass, scope string, ready []object) (*liveDependents, error) {
	began, owners := p.Now(), c.withWaitingOwners(ready)
	live := newLiveDependents(scope, slices.Collect(maps.Keys(owners)))
	live.owners = owners
	err := c.fill(p, live, func() bool {
		return !slices.ContainsFunc(ready, func(owner object) bool {
			_, held := live.holding(owner)
			return !held
		})
	})
	live.expires = p.Now().Add(freshFor * p.Now().Sub(began))
	return live, err
}

// fill lists every kind in the scope. It begins with the kinds that are in trouble, and goes no further if their failures
// make the rest pointless. An owner that waits for one kind then costs one list each time that it looks again.
func (c *collector) fill(p *loop.Pass, live *liveDependents, pointless func() bool) error {
	catalog, err := c.kinds.Live(p) // A CRD may be only a moment old.
	if err != nil {
		c.outages.reset() // The whole API server is away, which says nothing about any one kind.
		return err
	}
	for _, api := range c.outages.neverSeen(catalog, c.kinds.All()) {
		live.unlisted = append(live.unlisted, c.unlistedAPI(p, api))
	}
	var troubled, empty, others []*kind
	for _, k := range c.kindsIn(live.scope) {
		switch {
		case k.Problem() != nil || c.outages.failing(k):
			troubled = append(troubled, k)
		case k.Count(live.scope) == 0 && c.isCustom(k):
			empty = append(empty, k)
		default:
			others = append(others, k)
		}
	}
	_, mustListAll := c.unrecordable.Load(live.scope)
	if len(empty) > maxEmptyLists && !mustListAll {
		live.presumed, empty = empty, nil
	}
	list := func(k *kind) error { return c.listKind(p, live, k) }
	if err := loop.Parallel(troubled, list); err != nil || pointless() {
		return err
	}
	return loop.Parallel(slices.Concat(others, empty), list)
}

// kindsIn returns the kinds whose objects can depend on an owner in a scope.
func (c *collector) kindsIn(scope string) []*kind {
	return slices.DeleteFunc(c.kinds.All(), func(k *kind) bool {
		return scope != "" && !k.API().Namespaced || !deletable(c.kinds.Catalog(), k.API())
	})
}

// deletable is false of a kind that has no verb delete. Its objects are no dependents, since an owner would wait for them for ever.
func deletable(catalog *loop.Catalog, api loop.API) bool {
	offer, offered := catalog.Find(api.GroupKind())
	return !offered || offer.API != api || offer.Allows("delete")
}

func (c *collector) isCustom(k *kind) bool {
	crds, watched := c.kinds.Of(definitions)
	if !watched {
		return false
	}
	_, defined := crds.Get("", k.API().GroupResource().String())
	return defined
}

// listKind adds one kind's dependents. If the kind cannot be listed, it notes that, and adds what the cache knows.
func (c *collector) listKind(p *loop.Pass, live *liveDependents, k *kind) error {
	var found []loop.Object
	err := c.outages.list(p, k, live.scope, func(o loop.Object) {
		if live.wantsOwnerOf(o) {
			found = append(found, o)
		}
	})
	if loop.Postponed(err) {
		return err
	}
	if err != nil && k.Problem() == nil && !c.outages.established(k, p.Now()) {
		return fmt.Errorf("looking for dependents among %s: %w", k.API().GroupResource(), err)
	}

	live.mu.Lock()
	defer live.mu.Unlock()
	if err == nil {
		live.file(k, found, live.dependents)
	} else {
		live.addUnlisted(k, err)
	}
	return nil
}

func (live *liveDependents) addUnlisted(k *kind, cause error) {
	u := unlisted{name: k.API().GroupResource().String(), cause: cause, lastSeen: map[types.UID][]object{}}
	switch {
	case !k.Filled():
		u.blindUntil = endOfTime
	case k.Problem() == nil: // Its watch works, so its cache stands in for the list.
		live.file(k, k.List(live.scope), live.dependents)
	default:
		live.file(k, k.List(live.scope), u.lastSeen)
	}
	live.unlisted = append(live.unlisted, u)
}

func (live *liveDependents) wantsOwnerOf(o loop.Object) bool {
	live.mu.Lock()
	defer live.mu.Unlock()
	return slices.ContainsFunc(ownersOf(o), live.wants)
}

func (live *liveDependents) wants(owner types.UID) bool {
	_, wanted := live.dependents[owner]
	return wanted
}

// file puts objects under those of their owners that are asked about.
func (live *liveDependents) file(k *kind, objects []loop.Object, byOwner map[types.UID][]object) {
	for _, o := range objects {
		for _, owner := range ownersOf(o) {
			if live.wants(owner) {
				byOwner[owner] = append(byOwner[owner], object{o, k})
			}
		}
	}
}
