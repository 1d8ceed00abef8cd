package devicetaint

import (
	"fmt"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// explainPod says when a pod will be evicted. An eviction that is due already shows as a write of the dry run.
func (c *controller) explainPod(e *loop.Explanation, target *pod.Pod) error {
	threats := c.threatsTo(target)
	if len(threats) == 0 || !target.Active() || !e.Now().Before(threats[0].due) {
		return nil
	}
	first := threats[0]
	finding := loop.Finding{Text: fmt.Sprintf("the taint %s of its device %s will evict it", first.taint.Key, first.device()), Due: first.due}
	if first.rule != nil {
		finding.Causes = []loop.Ref{c.rules.Newest().Ref(first.rule)}
	}
	e.Add(finding)
	return nil
}

func (c *controller) explainRule(e *loop.Explanation, r *rule) error {
	e.Add(loop.Finding{Text: c.conditionOf(r, 0).Message})
	return nil
}
