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
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/loop"
)

// unseenBlockerPeriod is how often an owner looks again for a blocking dependent that no cache shows.
const unseenBlockerPeriod = 5 * time.Second

// finalize lets the owners of one scope go whose dependents have been orphaned, or are gone.
// A cache may lack a dependent, so before any finalizer is removed the scope is listed live, once for all its owners.
func (c *collector) finalize(p *loop.Pass, scope string) error {
	c.mu.Lock()
	addresses := slices.Collect(maps.Keys(c.finalizing[scope]))
	c.mu.Unlock()

	var ready []object
	for _, a := range addresses {
		owner, ok := a.cached()
		if !ok || finalizerOf(owner) == "" {
			continue
		}
		if verdictOn(owner) == waiting {
			dependents := slices.DeleteFunc(c.cachedDependents(owner.GetUID()), func(d object) bool { return d.kind.Problem() != nil })
			for _, d := range dependents {
				if !loop.Terminating(d) {
					c.dependents.Add(d.address())
				}
			}
			if c.blocked(owner, dependents) {
				explainWait(p, owner, dependents)
				continue
			}
		}
		ready = append(ready, owner)
	}
	if len(ready) == 0 {
		return nil
	}
	dependents, err := c.census(p, scope, ready)
	if err != nil {
		return err
	}
	return loop.Parallel(ready, func(owner object) error { return c.release(p, owner, dependents[owner.GetUID()]) })
}

func (c *collector) release(p *loop.Pass, owner object, dependents []object) error {
	if verdictOn(owner) == waiting {
		if c.blocked(owner, dependents) {
			explainWait(p, owner, dependents)
			p.WakeAfter(unseenBlockerPeriod)
			return nil
		}
		return removeFinalizer(p, owner)
	}
	err := loop.Parallel(dependents, func(d object) error {
		// Not through the cache's client: a cache that lags would hold up the whole scope.
		client := loop.Connect(c.loop, loop.Metadata(d.kind.API()))
		meta, _ := d.Object.(*metav1.PartialObjectMetadata)
		return disown(p, client, meta, []types.UID{owner.GetUID()}, false)
	})
	if err != nil {
		return fmt.Errorf("orphaning the dependents of %s: %w", owner.address(), err)
	}
	c.owners.noteOrphaning(identityOf(owner)) // for dependents that could not be listed, or come late
	return removeFinalizer(p, owner)
}

// blocked reports whether an owner has to wait for one of its dependents.
// It does not wait for one that is in turn waiting for it, or a cycle would never go.
func (c *collector) blocked(owner object, dependents []object) bool {
	return slices.ContainsFunc(dependents, func(d object) bool { return blocks(d, owner) && !c.waitsFor(d, owner.GetUID()) })
}

func explainWait(p *loop.Pass, owner object, dependents []object) {
	if !p.Rehearsal() {
		return
	}
	finding := loop.Finding{Stuck: true}
	for _, d := range dependents {
		if blocks(d, owner) {
			finding.Causes = append(finding.Causes, d.kind.Ref(d.Object))
		}
	}
	finding.Text = fmt.Sprintf("it is being deleted in the foreground, and waits for its dependents: %d", len(finding.Causes))
	owner.kind.Explain(p, owner.Object, finding)
}

func blocks(dependent, owner object) bool {
	inScope := owner.GetNamespace() == "" || owner.GetNamespace() == dependent.GetNamespace()
	return inScope && slices.ContainsFunc(dependent.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		return ref.UID == owner.GetUID() && ref.Kind == owner.kind.API().Kind && ptr.Deref(ref.BlockOwnerDeletion, false)
	})
}

// waitsFor follows foreground deletions down from o, and reports whether they lead to the UID.
func (c *collector) waitsFor(o object, uid types.UID) bool {
	seen := map[types.UID]bool{}
	for next := []object{o}; len(next) > 0; next = next[1:] {
		o := next[0]
		if o.GetUID() == uid {
			return true
		}
		if seen[o.GetUID()] || verdictOn(o) != waiting {
			continue
		}
		seen[o.GetUID()] = true
		next = append(next, slices.DeleteFunc(c.cachedDependents(o.GetUID()), func(d object) bool { return !blocks(d, o) })...)
	}
	return false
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
