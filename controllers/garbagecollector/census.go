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

// census lists a scope live, and returns the dependents of each of the owners.
// A kind that keeps failing is left out, and the owners get a warning.
func (c *collector) census(p *loop.Pass, scope string, owners []object) (map[types.UID][]object, error) {
	catalog, err := c.kinds.Live(p) // a CRD may be only a moment old
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		clear(c.failingSince) // the whole server is away, which is no reason to give up on any kind
		return nil, err
	}
	dependents := map[types.UID][]object{}
	for _, owner := range owners {
		dependents[owner.GetUID()] = nil
	}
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
				if found, wanted := dependents[ref.UID]; wanted {
					dependents[ref.UID] = append(found, object{o, k})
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
	if slices.Sort(skipped); len(skipped) > 0 {
		for _, owner := range owners {
			owner.kind.Warn(p, owner.Object, "DependentsNotChecked", "Going on without %s, which cannot be listed", strings.Join(skipped, ", "))
		}
	}
	return dependents, nil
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
