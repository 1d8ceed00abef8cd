package garbagecollector

import (
	"maps"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/brake"
	"github.com/minikcm/minikcm/loop"
)

// batchPerDependent gathers the departures of an owner's dependents, each of which would otherwise cost a look at all the rest.
// The more there are, the longer a look takes, so the pause grows with them.
const batchPerDependent, leastBatch = 50 * time.Microsecond, 100 * time.Millisecond

// changed is called for each change of any object, and queues the dependents and owners that it bears on.
func (c *collector) changed(k *kind, old, current loop.Object) {
	if current == nil {
		c.removed(object{old, k})
		return
	}
	o := object{current, k}
	if finalizerOf(o) != "" && (old == nil || finalizerOf(old) != finalizerOf(o)) {
		c.markDue(o.address())
		c.scopes.Add(o.GetNamespace())
	}
	if old != nil && sameOwners(old, current) {
		return
	}
	if len(o.GetOwnerReferences()) > 0 && deletable(c.kinds.Catalog(), k.API()) {
		// The index comes first, so that an owner that goes while it is being looked for finds this dependent.
		c.indexOwners(k)
		if slices.ContainsFunc(o.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return !c.cachedAndStaying(o, ref) }) {
			c.dependents.Add(o.address())
		}
	}
	if old != nil {
		c.wakeWaitingOwners(object{old, k})
		c.wakeWaitingOwners(o) // A new reference may close a cycle.
	}
}

func sameOwners(a, b loop.Object) bool {
	first, second := a.GetOwnerReferences(), b.GetOwnerReferences()
	return len(first) == len(second) && (len(first) == 0 || &first[0] == &second[0] || reflect.DeepEqual(first, second))
}

func (c *collector) removed(o object) {
	c.wakeWaitingOwners(o)
	dependents := c.cachedDependents(o.GetUID())
	// Only a watch that is in order proves a deletion. Otherwise the API server will be asked.
	if len(dependents) > 0 && o.kind.Problem() == nil {
		c.owners.evidence.Add(identityOf(o), seenToGo)
		c.owners.noteAbsence(identityOf(o), c.loop.Now())
	}
	c.wakeDependents(dependents)
}

// wakeDependents queues the dependents of one owner.
func (c *collector) wakeDependents(dependents []object) {
	const many = 200
	queue := c.dependents
	if len(dependents) > many {
		queue = c.bulk
	}
	for _, d := range dependents {
		if !loop.Terminating(d) {
			queue.Add(d.address())
		}
	}
}

func (c *collector) wakeClaim(key loop.Key) {
	if claims, watched := c.kinds.Of(brake.Claims); watched {
		c.dependents.Add(address{claims, key})
	}
}

func (c *collector) wakeWaitingOwners(o object) {
	for _, ref := range o.GetOwnerReferences() {
		if owner, ok := c.cachedOwner(o, ref); ok && finalizerOf(owner) != "" {
			c.markDue(owner.address())
			c.scopes.AddAfter(owner.GetNamespace(), max(time.Duration(c.countDependents(ref.UID))*batchPerDependent, leastBatch))
		}
	}
}

// markDue makes the next pass of each owner's scope look at that owner.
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

// checkBlockers makes an owner due again if the cache of one of its dependents has broken, since a broken cache reports no change.
// It also does if no dependent blocks any more: one whose reference has a misspelt kind wakes no owner when it goes.
func (c *collector) checkBlockers(p *loop.Pass, a address) error {
	owner, ok := a.cached()
	switch {
	case !ok || stateOf(owner) != waiting:
	case slices.ContainsFunc(c.cachedDependents(owner.GetUID()), func(d object) bool { return d.kind.Problem() != nil }),
		!slices.ContainsFunc(c.cachedDependents(owner.GetUID()), func(d object) bool { return blocks(d, owner) }):
		c.markDue(a)
		c.scopes.Add(a.key.Namespace)
	default:
		p.Recheck()
	}
	return nil
}
