package garbagecollector

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop"
)

// ownerIndex finds the objects of one kind by the UID of an owner. These indexes are the only graph that the collector keeps.
type ownerIndex struct {
	kind  *kind
	index loop.Index[loop.Object, types.UID]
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

// mayHaveDependents is true also if a kind has never been listed, since its objects could be anyone's.
func (c *collector) mayHaveDependents(o object) bool {
	return c.countDependents(o.GetUID()) > 0 || slices.ContainsFunc(c.kindsIn(o.GetNamespace()), func(k *kind) bool { return !k.Filled() })
}
