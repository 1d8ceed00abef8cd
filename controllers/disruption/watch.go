package disruption

import (
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

func (c *controller) wakeSelecting(p *pod.Pod) {
	if p == nil {
		return
	}
	for _, key := range c.bySelector.Selecting(p.Namespace, p.Labels) {
		c.queue.Add(key)
	}
}

// ownerResized wakes the PDBs that may count an owner's size.
func (c *controller) ownerResized(owner loop.Object) {
	namespace := owner.GetNamespace()
	if c.pdbs.Count(namespace) > 0 {
		c.wakeRelative(c.bySelector.Candidates(namespace, pod.LabelsByNamespace(c.owners.podsOf(owner))[namespace]))
	}
}

// wakeRelative wakes those of some PDBs that depend on their pods' owners.
func (c *controller) wakeRelative(keys []loop.Key) {
	for _, key := range keys {
		if b, ok := c.pdbs.Get(key.Namespace, key.Name); ok && relative(b) {
			c.queue.Add(key)
		}
	}
}
