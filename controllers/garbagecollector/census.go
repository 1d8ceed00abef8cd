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
	// freshFor is how many times as long as it took a census may be acted on. Listing then takes a fixed share of a long job.
	freshFor = 4
	// maxEmptyLists is the most custom resources with empty caches that a census lists. Where there are more,
	// it goes by their watches, so that its cost does not grow with the number of CRDs.
	maxEmptyLists = 12
)

var definitions = schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}

// census is the dependents that some owners had on the API server, after they were seen to be finalizing.
type census struct {
	scope   string // a namespace, or "" for the cluster
	owners  map[types.UID]object
	expires time.Time

	mu         sync.Mutex
	dependents map[types.UID][]object // has a key for each owner that is asked about
	gaps       []gap
	presumed   []*kind // the kinds that were not listed, because their watches show them to be empty
}

func newCensus(scope string, owners []types.UID) *census {
	s := &census{scope: scope, dependents: map[types.UID][]object{}}
	for _, uid := range owners {
		s.dependents[uid] = nil
	}
	return s
}

func (s *census) fresh(now time.Time) bool { return now.Before(s.expires) }

// complete reports whether every kind was listed.
func (s *census) complete() bool { return len(s.gaps)+len(s.presumed) == 0 }

func (s *census) covers(owner object) bool {
	counted, ok := s.owners[owner.GetUID()]
	return ok && finalizerOf(counted) == finalizerOf(owner)
}

// takeCensus looks for the dependents of some owners, and of all that wait above them.
func (c *collector) takeCensus(p *loop.Pass, scope string, ready []object) (*census, error) {
	began, owners := p.Now(), c.withWaitingOwners(ready)
	s := newCensus(scope, slices.Collect(maps.Keys(owners)))
	s.owners = owners
	err := c.fill(p, s, func() bool {
		return !slices.ContainsFunc(ready, func(owner object) bool {
			_, held := s.holding(owner)
			return !held
		})
	})
	s.expires = p.Now().Add(freshFor * p.Now().Sub(began))
	return s, err
}

// fill lists a census's scope. It begins with the kinds that are in trouble, and goes no further if their gaps
// make the rest pointless. An owner that waits for one kind then costs one list each time that it looks again.
func (c *collector) fill(p *loop.Pass, s *census, pointless func() bool) error {
	catalog, err := c.kinds.Live(p) // A CRD may be only a moment old.
	if err != nil {
		c.outages.reset() // The whole API server is away, which says nothing about any one kind.
		return err
	}
	for _, api := range c.outages.neverSeen(catalog, c.kinds.All()) {
		s.gaps = append(s.gaps, c.gapOfAPI(p, api))
	}
	var troubled, empty, others []*kind
	for _, k := range c.kindsIn(s.scope) {
		switch {
		case k.Problem() != nil || c.outages.failing(k):
			troubled = append(troubled, k)
		case k.Count(s.scope) == 0 && c.isCustom(k):
			empty = append(empty, k)
		default:
			others = append(others, k)
		}
	}
	if _, thorough := c.unrecordable.Load(s.scope); len(empty) > maxEmptyLists && !thorough {
		s.presumed, empty = empty, nil
	}
	count := func(k *kind) error { return c.count(p, s, k) }
	if err := loop.Parallel(troubled, count); err != nil || pointless() {
		return err
	}
	return loop.Parallel(slices.Concat(others, empty), count)
}

// kindsIn returns the kinds whose objects can depend on an owner in a scope.
func (c *collector) kindsIn(scope string) []*kind {
	return slices.DeleteFunc(c.kinds.All(), func(k *kind) bool { return scope != "" && !k.API().Namespaced })
}

func (c *collector) isCustom(k *kind) bool {
	crds, watched := c.kinds.Of(definitions)
	if !watched {
		return false
	}
	_, defined := crds.Get("", k.API().GroupResource().String())
	return defined
}

// count adds one kind's dependents to a census. If the kind cannot be listed, it adds a gap and what the cache knows.
func (c *collector) count(p *loop.Pass, s *census, k *kind) error {
	var found []loop.Object
	err := c.outages.list(p, k, s.scope, func(o loop.Object) {
		if s.wantsOwnerOf(o) {
			found = append(found, o)
		}
	})
	if loop.Postponed(err) {
		return err
	}
	following := k.Problem() == nil
	if err != nil && following && !p.Rehearsal() && !c.outages.established(k, p.Now()) {
		return fmt.Errorf("looking for dependents among %s: %w", k.API().GroupResource(), err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.sort(k, found, s.dependents)
		return nil
	}
	g := gap{name: k.API().GroupResource().String(), cause: err, lastSeen: map[types.UID][]object{}}
	switch {
	case !k.Filled():
		g.blindUntil = endOfTime
	case following:
		s.sort(k, k.List(s.scope), s.dependents)
	default:
		s.sort(k, k.List(s.scope), g.lastSeen)
	}
	s.gaps = append(s.gaps, g)
	return nil
}

func (s *census) wantsOwnerOf(o loop.Object) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(ownersOf(o), s.wants)
}

func (s *census) wants(owner types.UID) bool {
	_, wanted := s.dependents[owner]
	return wanted
}

// sort files objects under those of their owners that the census is about.
func (s *census) sort(k *kind, objects []loop.Object, byOwner map[types.UID][]object) {
	for _, o := range objects {
		for _, owner := range ownersOf(o) {
			if s.wants(owner) {
				byOwner[owner] = append(byOwner[owner], object{o, k})
			}
		}
	}
}
