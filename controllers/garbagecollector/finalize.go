package garbagecollector

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
)

// lookAgainPeriod is how often an owner looks again at a kind that cannot be listed, or for a blocking dependent that no cache shows.
const lookAgainPeriod = 5 * time.Second

// finalize lets the owners of one scope go whose dependents have been orphaned, or are gone.
// A cache may lack a dependent, so before any finalizer is removed the scope is listed live, once for all its owners.
func (c *collector) finalize(p *loop.Pass, scope string) error {
	again := c.takeDue(scope)
	defer func() { c.markDue(again...) }()
	ready := c.readyAmong(p, again)
	waitingOn, err := c.release(p, scope, ready)
	if err == nil && !p.Rehearsal() { // a rehearsal keeps only the findings of a key's last pass
		again = waitingOn
		c.unrecordable.Delete(scope)
	}
	return err
}

// readyAmong returns the owners that no cached dependent holds back. A change in a dependent makes the others due again.
func (c *collector) readyAmong(p *loop.Pass, due []address) (ready []object) {
	waits := c.waits()
	for _, a := range due {
		owner, ok := a.cached()
		if !ok || finalizerOf(owner) == "" {
			continue
		}
		if verdictOn(owner) == waiting {
			dependents := c.trustedDependents(owner)
			c.wakeDependents(dependents)
			if waits.blocked(owner, dependents) {
				explainWait(p, owner, dependents)
				c.blocked.AddAfter(a, lookAgainPeriod)
				continue
			}
		}
		ready = append(ready, owner)
	}
	return ready
}

// checkBlockers makes an owner due again if the cache of one of its dependents has broken, for no change will come from that.
func (c *collector) checkBlockers(p *loop.Pass, a address) error {
	owner, ok := a.cached()
	switch {
	case !ok || verdictOn(owner) != waiting:
	case slices.ContainsFunc(c.cachedDependents(owner.GetUID()), func(d object) bool { return d.kind.Problem() != nil }):
		c.markDue(a)
		c.scopes.Add(a.key.Namespace)
	default:
		p.WakeAfter(timing.Recheck)
	}
	return nil
}

// release takes the census and acts on it. It returns the owners that have to wait for something that no cache will report.
func (c *collector) release(p *loop.Pass, scope string, ready []object) (waitingOn []address, _ error) {
	if len(ready) == 0 {
		return nil, nil
	}
	live, err := c.takeCensus(p, scope, ready)
	if err != nil {
		return nil, err
	}
	var free []object
	waits := c.waits()
	for _, owner := range ready {
		dependents := live.dependents[owner.GetUID()]
		if gap, held := live.holding(owner); held {
			gap.explainHold(p, owner)
		} else if verdictOn(owner) == waiting && waits.blocked(owner, dependents) {
			explainWait(p, owner, dependents)
		} else {
			free = append(free, owner)
			continue
		}
		p.WakeAfter(lookAgainPeriod)
		waitingOn = append(waitingOn, owner.address())
	}
	err = loop.Parallel(free, func(owner object) error {
		live.warnOfGaps(p, owner)
		if verdictOn(owner) != waiting {
			if err := c.orphan(p, owner, live); err != nil {
				return fmt.Errorf("orphaning the dependents of %s: %w", owner.address(), err)
			}
		}
		return removeFinalizer(p, owner)
	})
	return waitingOn, errors.Join(err, c.climb(p, live, free))
}

// orphan frees the dependents that the census found, and protects those that it may have missed.
func (c *collector) orphan(p *loop.Pass, owner object, live *census) error {
	if err := c.disownAll(p, owner.GetUID(), live.dependents[owner.GetUID()]); err != nil {
		return err
	}
	c.owners.noteOrphaning(identityOf(owner)) // A dependent may yet be made by someone who has not seen the deletion.
	if live.complete() {
		return nil
	}
	err := c.recordUnfinished(p, owner)
	if err != nil {
		c.unrecordable.Store(live.scope, true)
	}
	return err
}

func (c *collector) disownAll(p *loop.Pass, owner types.UID, dependents []object) error {
	return loop.Parallel(dependents, func(d object) error {
		// Not through the cache's client: a cache that lags would hold up the whole scope.
		client := loop.Connect(c.loop, loop.Metadata(d.kind.API()))
		meta := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			Namespace: d.GetNamespace(), Name: d.GetName(), UID: d.GetUID(),
			ResourceVersion: d.GetResourceVersion(), OwnerReferences: d.GetOwnerReferences(),
		}}
		return disown(p, client, meta, []types.UID{owner}, false)
	})
}

func (c *collector) markDue(owners ...address) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, a := range owners {
		if c.due[a.key.Namespace] == nil {
			c.due[a.key.Namespace] = map[address]bool{}
		}
		c.due[a.key.Namespace][a] = true
	}
}

func (c *collector) takeDue(scope string) []address {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer delete(c.due, scope)
	return slices.Collect(maps.Keys(c.due[scope]))
}

// removeFinalizer reads the owner again after a conflict, which is cheaper than another census.
func removeFinalizer(p *loop.Pass, owner object) error {
	const tries = 3
	finalizer, current := finalizerOf(owner), owner.Object
	owner.kind.Explain(p, current, loop.Finding{
		Text: "nothing holds its finalizer " + finalizer + " any more, and the garbage collector should have removed that", Stuck: true,
		Advice: "check that a manager leads and runs that loop, and whether some kind cannot be listed, with minikcm status",
	})
	for try := 1; ; try++ {
		rest := slices.DeleteFunc(slices.Clone(current.GetFinalizers()), func(f string) bool { return f == finalizer })
		_, err := owner.kind.Patch(p, current, loop.Patch{IfUnchanged: true, Fields: loop.Fields{"metadata": loop.Fields{"finalizers": rest}}})
		if !apierrors.IsConflict(err) || try == tries {
			return err
		}
		live, found, liveErr := owner.kind.Live(p, loop.KeyOf(owner))
		if !found || live.GetUID() != owner.GetUID() || finalizerOf(live) != finalizer {
			return errors.Join(err, liveErr)
		}
		current = live
	}
}
