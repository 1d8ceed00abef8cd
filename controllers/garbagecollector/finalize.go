package garbagecollector

import (
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop"
)

// lookAgainPeriod is how often an owner looks again at a kind that cannot be listed, or for a blocking dependent that no cache shows.
const lookAgainPeriod = 5 * time.Second

// unblockedInCaches returns the owners that no cached dependent holds back. A change in a dependent makes the others due again.
func (c *collector) unblockedInCaches(due []address) (ready []object) {
	waits := c.waits()
	for _, a := range due {
		owner, ok := a.cached()
		if !ok || finalizerOf(owner) == "" {
			continue
		}
		if stateOf(owner) == waiting {
			dependents := c.trustedDependents(owner)
			c.wakeDependents(dependents)
			if waits.blocked(owner, dependents) {
				c.blocked.AddAfter(a, lookAgainPeriod)
				continue
			}
		}
		ready = append(ready, owner)
	}
	return ready
}

func (c *collector) applyFinalization(p *loop.Pass, plan finalization, live *liveDependents) error {
	for _, owner := range plan.held {
		owner.kind.Warn(p, owner.Object, "DependentsCannotBeListed", "The deletion %s", owner.by.describeWait())
	}
	// These owners wait for something that no cache will report.
	if len(plan.held)+len(plan.blocked) > 0 {
		p.WakeAfter(lookAgainPeriod)
	}
	err := loop.Parallel(plan.released, func(owner object) error {
		live.warnOfUnlisted(p, owner)
		if stateOf(owner) != waiting {
			if err := c.orphan(p, owner, live); err != nil {
				return fmt.Errorf("orphaning the dependents of %s: %w", owner.address(), err)
			}
		}
		return removeFinalizer(p, owner)
	})
	return errors.Join(err, c.releaseOwnersAbove(p, live, plan.released))
}

// orphan frees the dependents that the live list has found, and protects those that it may have missed.
func (c *collector) orphan(p *loop.Pass, owner object, live *liveDependents) error {
	if err := c.removeOwnerFromAll(p, owner.GetUID(), live.dependents[owner.GetUID()]); err != nil {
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

func (c *collector) removeOwnerFromAll(p *loop.Pass, owner types.UID, dependents []object) error {
	return loop.Parallel(dependents, func(d object) error {
		// A write through the cache's own client would make the whole scope wait until that cache shows it.
		client := loop.Connect(c.loop, loop.Metadata(d.kind.API()))
		meta := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			Namespace: d.GetNamespace(), Name: d.GetName(), UID: d.GetUID(),
			ResourceVersion: d.GetResourceVersion(), OwnerReferences: d.GetOwnerReferences(),
		}}
		return removeOwners(p, client, meta, []types.UID{owner}, false)
	})
}

// removeOwners removes owner references. Custom resources take no strategic patch, so there the whole list is replaced.
func removeOwners[T loop.Object](p *loop.Pass, client *loop.Client[T], o T, owners []types.UID, ifUnchanged bool) error {
	var removals []loop.Fields
	for _, uid := range owners {
		removals = append(removals, loop.Fields{"$patch": "delete", "uid": uid})
	}
	_, err := client.Patch(p, o, loop.Patch{
		Strategic: true, IfUnchanged: ifUnchanged, Fields: loop.Fields{"metadata": loop.Fields{"ownerReferences": removals}},
	})
	if apierrors.IsUnsupportedMediaType(err) {
		rest := slices.DeleteFunc(slices.Clone(o.GetOwnerReferences()), func(ref metav1.OwnerReference) bool {
			return slices.Contains(owners, ref.UID)
		})
		_, err = client.Patch(p, o, loop.Patch{IfUnchanged: true, Fields: loop.Fields{"metadata": loop.Fields{"ownerReferences": rest}}})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// removeFinalizer reads the owner again after a conflict, which is cheaper than another live list of the scope.
func removeFinalizer(p *loop.Pass, owner object) error {
	const tries = 3
	finalizer, current := finalizerOf(owner), owner.Object
	if stateOf(owner) == waiting {
		p = p.Because("DependentsGone", loop.Itself, "no dependent blocks its deletion")
	} else {
		p = p.Because("DependentsOrphaned", loop.Itself, "its dependents no longer name it as their owner")
	}
	for try := 1; ; try++ {
		others := slices.DeleteFunc(slices.Clone(current.GetFinalizers()), func(f string) bool { return f == finalizer })
		_, err := owner.kind.Patch(p, current, loop.Patch{IfUnchanged: true, Fields: loop.Fields{"metadata": loop.Fields{"finalizers": others}}})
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
