package tainteviction

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/node"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// explain says of a pod and of its node when the pod will be evicted. An eviction that is due already shows as a write of the dry run.
func (c *controller) explain(e *loop.Explanation, target *pod.Pod) error {
	n, exists := c.nodes.Get("", target.NodeName)
	if !exists || target.Terminating() {
		return nil
	}
	at, evicts := c.deadline(target, n, e.Now())
	if !evicts {
		c.explainComingTaint(e, target, n)
		return nil
	}
	if !e.Now().Before(at) {
		return nil
	}
	bound := ""
	if slices.ContainsFunc(noExecuteTaints(n), func(t corev1.Taint) bool { return t.TimeAdded == nil }) {
		bound = ", at the latest" // The leader counts from when it first saw that taint, which is not stored.
	}
	e.Add(loop.Finding{Text: "the taints of its node " + n.Name + " will evict it" + bound, Due: at})
	e.AddAbout(c.nodes.Ref(n), loop.Finding{Text: fmt.Sprintf("its taints will evict the pod %s%s", loop.KeyOf(target), bound), Due: at})
	return nil
}

// explainComingTaint is for a pod whose node is unhealthy and still waits for its NoExecute taint. The node's findings tell if that comes.
func (c *controller) explainComingTaint(e *loop.Explanation, target *pod.Pod, n *corev1.Node) {
	taint := corev1.Taint{Effect: corev1.TaintEffectNoExecute}
	switch node.Readiness(n) {
	case corev1.ConditionFalse:
		taint.Key = corev1.TaintNodeNotReady
	case corev1.ConditionUnknown:
		taint.Key = corev1.TaintNodeUnreachable
	default:
		return
	}
	if at, ends := c.tolerationEnds(target, taint, e.Now()); ends && !slices.ContainsFunc(n.Spec.Taints, node.IsUnhealthyNoExecute) {
		e.Add(loop.Finding{
			Text: "if its unhealthy node " + n.Name + " is tainted, that will evict it, at the earliest", Due: timing.Latest(at, e.Now()),
			Causes: []loop.Ref{c.nodes.Ref(n)},
		})
	}
}
