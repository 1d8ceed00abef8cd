package disruption

import (
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// warnOfOverlaps warns once of each pod that several PDBs select, since the API server refuses to evict it.
// It looks at a pod when that changes, and at a PDB's pods when the PDB is created or edited.
func (c *controller) warnOfOverlaps(l *loop.Loop) {
	warned := loop.NewMemory[struct{}](c.pods)
	check := func(p *loop.Pass, selected *pod.Pod) {
		if _, isWarned := warned.Get(selected); isWarned || len(c.bySelector.Selecting(selected.Namespace, selected.Labels)) < 2 {
			return
		}
		warned.Set(selected, struct{}{})
		c.pods.Warn(p, selected, "MultiplePodDisruptionBudgets", "More than one PDB selects the pod, so it cannot be evicted")
	}
	byPod := loop.NewQueue(l, "disruption_overlaps", func(p *loop.Pass, key loop.Key) error {
		if selected, exists := c.pods.Get(key.Namespace, key.Name); exists {
			check(p, selected)
		}
		return nil
	})
	byPDB := loop.NewQueue(l, "disruption_overlaps", func(p *loop.Pass, key loop.Key) error {
		if b, exists := c.pdbs.Get(key.Namespace, key.Name); exists {
			pods, _ := c.podsOf(b) // The PDB's own pass reports a malformed selector.
			for _, selected := range pods {
				check(p, selected)
			}
		}
		return nil
	})
	c.pods.OnLaterChange(func(old, current *pod.Pod) {
		if current != nil && (old == nil || old.Meta != current.Meta) && c.pdbs.Count(current.Namespace) > 1 {
			byPod.Add(loop.KeyOf(current))
		}
	})
	c.pdbs.OnChange(func(old, current *pdb) {
		if current != nil && (old == nil || old.Generation != current.Generation) && c.pdbs.Count(current.Namespace) > 1 {
			byPDB.Add(loop.KeyOf(current))
		}
	})
}
