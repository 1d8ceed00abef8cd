// Package garbagecollector deletes objects whose owners are gone, and carries out foreground and orphan deletion.
//
// It reads the metadata of every kind. It keeps no graph of its own: the caches' index by owner is the graph.
// Before an owner's finalizer is removed, a census lists its dependents live. gaps.go decides what a kind that
// cannot be listed means for that owner, and unfinished.go protects the dependents that the census may have missed.
package garbagecollector

import (
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop"
)

type kind = loop.Kind[loop.Object]

// object is an object of any kind, and address says where to find one.
type (
	object struct {
		loop.Object
		kind *kind
	}
	address struct {
		kind *kind
		key  loop.Key
	}
)

func (o object) address() address { return address{o.kind, loop.KeyOf(o)} }

func (a address) String() string { return a.kind.API().GroupResource().String() + "/" + a.key.String() }

// Tenant lets the queues serve namespaces in turn.
func (a address) Tenant() string { return a.key.Namespace }

func (a address) cached() (object, bool) {
	o, ok := a.kind.Get(a.key.Namespace, a.key.Name)
	return object{o, a.kind}, ok
}

// batchPerDependent gathers the departures of an owner's dependents, each of which would otherwise cost a look at all the rest.
// The more there are, the longer a look takes, so the pause grows with them.
const batchPerDependent, leastBatch = 50 * time.Microsecond, 100 * time.Millisecond

type collector struct {
	loop      *loop.Loop
	kinds     *loop.Kinds
	owners    *verdicts
	misplaced *misplaced
	outages   *outages
	// namespaces carry the records of unfinished orphanings.
	namespaces *loop.Kind[*corev1.Namespace]
	// unrecordable holds the scopes whose last record was refused. Their next census lists every kind, and so needs none.
	unrecordable sync.Map
	// dependents holds objects that may have lost an owner. Scopes holds the namespaces,
	// and "" for the cluster, in which an owner waits for its finalizer to be removed.
	dependents *loop.Queue[address]
	scopes     *loop.Queue[string]
	// crowds takes the dependents of an owner that has very many, so that no other deletion waits behind them.
	// An object may be in both queues, which is safe because every write has its version as a precondition.
	crowds *loop.Queue[address]
	// blocked holds the owners that wait for a cached dependent.
	blocked *loop.Queue[address]

	mu      sync.Mutex
	byOwner map[schema.GroupResource]ownerIndex // only for kinds that have had dependents
	due     map[string]map[address]bool         // by scope, the finalizing owners that its next pass looks at
}

type ownerIndex struct {
	kind  *kind
	index loop.Index[loop.Object, types.UID]
}

// Setup is the loop.
func Setup(l *loop.Loop) {
	c := &collector{
		loop: l, owners: newVerdicts(), byOwner: map[schema.GroupResource]ownerIndex{},
		due: map[string]map[address]bool{}, outages: newOutages(),
	}
	c.kinds = loop.WatchAll(l, c.changed)
	c.dependents = loop.NewQueue(l, "garbage_collector_attempt_to_delete", c.collect)
	c.crowds = loop.NewQueue(l, "garbage_collector_crowds", c.collect)
	c.blocked = loop.NewQueue(l, "garbage_collector_blocked", c.checkBlockers)
	c.scopes = loop.NewQueue(l, "garbage_collector_attempt_to_orphan", c.finalize)
	c.misplaced = newMisplaced(l, c.kinds)
	c.watchUnfinished(l)
	c.kinds.OnChange(c.followCatalog)
	l.Debug("graph", graph{c})
}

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
	if len(o.GetOwnerReferences()) > 0 {
		c.indexOwners(k) // before the owners are looked for, so that one which goes meanwhile finds this object
		if slices.ContainsFunc(o.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return !c.cachedAndStaying(o, ref) }) {
			c.dependents.Add(o.address())
		}
	}
	if old != nil {
		c.wakeWaitingOwners(object{old, k})
		c.wakeWaitingOwners(o) // a new reference may close a cycle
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
		c.owners.noteAbsence(identityOf(o), c.loop.Now())
	}
	c.wakeDependents(dependents)
}

// wakeDependents takes all that one owner has.
func (c *collector) wakeDependents(dependents []object) {
	const crowd = 200
	queue := c.dependents
	if len(dependents) > crowd {
		queue = c.crowds
	}
	for _, d := range dependents {
		if !loop.Terminating(d) {
			queue.Add(d.address())
		}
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

func (c *collector) indexOwners(k *kind) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if resource := k.API().GroupResource(); c.byOwner[resource].kind != k {
		c.byOwner[resource] = ownerIndex{k, loop.ByOwner(k)}
	}
}

// cachedDependents returns all that refer to a UID, rightly or not.
func (c *collector) cachedDependents(uid types.UID) (found []object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, i := range c.byOwner {
		for _, o := range i.index.Get(uid) {
			found = append(found, object{o, i.kind})
		}
	}
	return found
}

func (c *collector) countDependents(uid types.UID) (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, i := range c.byOwner {
		count += i.index.Count(uid)
	}
	return count
}

// followCatalog notes which groups are served, and lets go of the caches of kinds that no longer are.
func (c *collector) followCatalog() {
	current := func(resource schema.GroupResource) *kind {
		k, _ := c.kinds.Of(resource)
		return k
	}
	c.outages.follow(c.kinds.Catalog(), func(k *kind) bool { return current(k.API().GroupResource()) == k })
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.byOwner, func(resource schema.GroupResource, i ownerIndex) bool { return current(resource) != i.kind })
}

// finalizerOf returns the collector's finalizer that holds up an object's deletion, or "".
func finalizerOf(o loop.Object) string {
	if loop.Terminating(o) {
		for _, finalizer := range [...]string{metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents} {
			if slices.Contains(o.GetFinalizers(), finalizer) {
				return finalizer
			}
		}
	}
	return ""
}
