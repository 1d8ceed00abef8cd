package garbagecollector

import (
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/loop"
)

// waits is the graph in which an owner that is being deleted in the foreground leads to the cached dependents that block it.
type waits struct{ *cycles[object, types.UID] }

func (c *collector) waits() waits {
	return waits{newCycles(object.GetUID, func(o object) []object {
		if stateOf(o) != waiting {
			return nil
		}
		return slices.DeleteFunc(c.cachedDependents(o.GetUID()), func(d object) bool { return !blocks(d, o) || stateOf(d) != waiting })
	})}
}

// blocked reports whether an owner has to wait for one of its dependents.
// It does not wait for one that is in turn waiting for it, or a cycle would never go.
func (w waits) blocked(owner object, dependents []object) bool {
	return slices.ContainsFunc(dependents, func(d object) bool {
		return blocks(d, owner) && (stateOf(d) != waiting || !w.together(d, owner))
	})
}

// inScope reports whether an object can depend on an owner in a namespace or, for "", on a cluster-scoped one.
func inScope(dependent loop.Object, scope string) bool {
	return scope == "" || scope == dependent.GetNamespace()
}

func blocks(dependent, owner object) bool {
	return inScope(dependent, owner.GetNamespace()) && slices.ContainsFunc(dependent.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		return ref.UID == owner.GetUID() && ptr.Deref(ref.BlockOwnerDeletion, false)
	})
}

// trustedDependents leaves out those of caches that are out of order, because the live list answers for them.
func (c *collector) trustedDependents(owner object) []object {
	return slices.DeleteFunc(c.cachedDependents(owner.GetUID()), func(d object) bool { return d.kind.Problem() != nil })
}

// waitingOwners returns the owners in an object's own scope that are being deleted in the foreground.
func (c *collector) waitingOwners(o object) (owners []object) {
	for _, ref := range o.GetOwnerReferences() {
		if owner, ok := c.cachedOwner(o, ref); ok && stateOf(owner) == waiting && owner.GetNamespace() == o.GetNamespace() {
			owners = append(owners, owner)
		}
	}
	return owners
}

// withWaitingOwners returns some objects and all that wait above them.
func (c *collector) withWaitingOwners(objects []object) map[types.UID]object {
	all := map[types.UID]object{}
	for next := slices.Clone(objects); len(next) > 0; next = next[1:] {
		if _, seen := all[next[0].GetUID()]; !seen {
			all[next[0].GetUID()] = next[0]
			next = append(next, c.waitingOwners(next[0])...)
		}
	}
	return all
}

// releaseOwnersAbove releases the owners that waited only for those just released, level by level, while the live list is fresh.
// A list for each level would make a chain cost the square of its depth. Whatever it leaves is woken in the usual way.
func (c *collector) releaseOwnersAbove(p *loop.Pass, live *liveDependents, released []object) error {
	gone := map[types.UID]bool{}
	for len(released) > 0 && live.fresh(p.Now()) {
		var mu sync.Mutex
		above := map[types.UID]object{}
		err := loop.Parallel(released, func(o object) error {
			owners := slices.DeleteFunc(c.waitingOwners(o), func(owner object) bool { return !live.covers(owner) })
			if len(owners) == 0 {
				return nil
			}
			// Another finalizer, or a grace period, may still hold it.
			if _, found, err := o.kind.Live(p, loop.KeyOf(o)); found || err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			gone[o.GetUID()] = true
			for _, owner := range owners {
				above[owner.GetUID()] = owner
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("checking that a dependent is gone: %w", err)
		}
		released = nil
		for uid, owner := range above {
			remains := func(d object) bool { return !gone[d.GetUID()] && blocks(d, owner) }
			blocked := slices.ContainsFunc(live.dependents[uid], remains) || slices.ContainsFunc(c.trustedDependents(owner), remains)
			if _, held := live.holding(owner); !gone[uid] && !blocked && !held {
				live.warnOfUnlisted(p, owner)
				released = append(released, owner)
			}
		}
		if err := loop.Parallel(released, func(owner object) error { return removeFinalizer(p, owner) }); err != nil {
			return err
		}
	}
	return nil
}
