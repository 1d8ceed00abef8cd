package tainteviction

import (
	"fmt"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// explain says of a pod and of its node when the pod will be evicted. An eviction that is due already shows as a write of the dry run.
func (c *controller) explain(e *loop.Explanation, target *pod.Pod) error {
	n, _ := c.nodes.Get("", target.NodeName)
	if at, evicts := c.deadline(target, n, e.Now()); evicts && e.Now().Before(at) && !target.Terminating() {
		e.Add(loop.Finding{Text: "the taints of its node " + n.Name + " will evict it", Due: at})
		e.AddAbout(c.nodes.Ref(n), loop.Finding{Text: fmt.Sprintf("its taints will evict the pod %s", loop.KeyOf(target)), Due: at})
	}
	return nil
}
