package podgc

import (
	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// explain says when a pod of a missing node will be deleted. The leader may have missed the node for longer than a dry run has.
func (o *orphanedPods) explain(e *loop.Explanation, orphan *pod.Pod) error {
	since, missing := o.missing.get(tenant.Of(orphan))
	if end := since.Add(quarantine); missing && isOrphaned(orphan, nil) && e.Now().Before(end) {
		e.Add(loop.Finding{Text: "its node " + orphan.NodeName + " does not exist, so it will be deleted, at the latest", Due: end})
	}
	return nil
}
