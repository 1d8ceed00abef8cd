package lifecycle

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/cloud/internal/provider"
	"github.com/minikcm/minikcm/loop"
)

// explain goes by the one look that the dry run has had, so it cannot tell whether heartbeats still come.
func (c *controller) explain(e *loop.Explanation, node *corev1.Node) error {
	latest, _ := c.looks.Get(node)
	switch latest.state {
	case provider.ShutDown:
		e.Add(loop.Finding{Text: "its instance is shut down", Advice: "start the instance, or delete it", Stuck: true})
	case provider.Missing:
		if objection := c.objection(e.Pass, node, latest, latest); objection != "" {
			e.Add(loop.Finding{
				Text:   "the cloud does not find its instance, but it is kept, since " + objection,
				Advice: "check the provider's credentials; if the instance is gone, kubectl delete node " + node.Name, Stuck: true,
			})
		} else {
			e.Add(loop.Finding{Text: "the cloud does not find its instance, so it will be deleted unless it sends heartbeats"})
		}
	default:
	}
	return nil
}
