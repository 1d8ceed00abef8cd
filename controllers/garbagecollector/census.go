package garbagecollector

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop"
)

// listPatience is how long a kind's lists have to fail before owners go without it.
const listPatience = 10 * time.Second

// freshFor is how many times as long as it took a census may be acted on. Listing then takes a fixed share of a long job.
const freshFor = 4

// census is the dependents that some owners had on the API server, after they were seen to be finalizing.
type census struct {
	owners     map[types.UID]object
	dependents map[types.UID][]object
	skipped    []string // the kinds that kept failing
	expires    time.Time
}

func (s *census) fresh(now time.Time) bool { return now.Before(s.expires) }

func (s *census) covers(owner object) bool {
	counted, ok := s.owners[owner.GetUID()]
	return ok && finalizerOf(counted) == finalizerOf(owner)
}

func (s *census) warn(p *loop.Pass, owner object) {
	if len(s.skipped) > 0 {
		owner.kind.Warn(p, owner.Object, "DependentsNotChecked", "Going on without %s, which cannot be listed", strings.Join(s.skipped, ", "))
	}
}

// takeCensus lists a scope live.
func (c *collector) takeCensus(p *loop.Pass, scope string, owners map[types.UID]object) (*census, error) {
	began := p.Now()
	catalog, err := c.kinds.Live(p) // a CRD may be only a moment old
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		clear(c.failingSince) // the whole server is away, which is no reason to give up on any kind
		return nil, err
	}
	dependents := map[types.UID][]object{}
	var mu sync.Mutex
	var skipped []string
	for _, api := range catalog.Unavailable {
		skipped = append(skipped, api.String())
	}
	inScope := slices.DeleteFunc(c.kinds.All(), func(k *kind) bool { return scope != "" && !k.API().Namespaced })
	err = loop.Parallel(inScope, func(k *kind) error {
		err := c.list(p, k, scope, func(o loop.Object) {
			mu.Lock()
			defer mu.Unlock()
			for _, ref := range o.GetOwnerReferences() {
				if _, wanted := owners[ref.UID]; wanted {
					dependents[ref.UID] = append(dependents[ref.UID], object{o, k})
				}
			}
		})
		if err == nil || !c.givenUp(k, p.Now()) && !p.Rehearsal() {
			p.WakeAt(c.givingUpAt(k))
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		skipped = append(skipped, k.API().GroupResource().String())
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(skipped)
	return &census{owners, dependents, skipped, p.Now().Add(freshFor * p.Now().Sub(began))}, nil
}

// list does not try a kind that is known to be out of order, since each try can take a minute.
func (c *collector) list(p *loop.Pass, k *kind, scope string, each func(loop.Object)) error {
	if problem := k.Problem(); problem != nil && c.givenUp(k, p.Now()) {
		return problem
	}
	err := k.LiveEach(p, loop.Filter{Namespace: scope}, each)
	c.mu.Lock()
	defer c.mu.Unlock()
	resource := k.API().GroupResource()
	if err == nil {
		delete(c.failingSince, resource)
		return nil
	}
	if c.failingSince[resource].IsZero() {
		c.failingSince[resource] = p.Now()
	}
	return fmt.Errorf("looking for dependents among %s: %w", resource, err)
}

// givingUpAt is zero for a kind whose last list worked.
func (c *collector) givingUpAt(k *kind) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if since := c.failingSince[k.API().GroupResource()]; !since.IsZero() {
		return since.Add(listPatience)
	}
	return time.Time{}
}

func (c *collector) givenUp(k *kind, now time.Time) bool {
	at := c.givingUpAt(k)
	return !at.IsZero() && !now.Before(at)
}
