package route

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/cloud/internal/provider"
	"github.com/minikcm/minikcm/loop"
)

func (c *controller) explain(e *loop.Explanation, node *corev1.Node) error {
	switch {
	case c.Provider.Routes == nil:
	case len(rangesOf(node)) == 0 && networkUnavailable(node) == corev1.ConditionTrue:
		e.Add(loop.Finding{
			Text: "it has no route, since it has no pod range", Advice: "give the controller manager --allocate-node-cidrs", Stuck: true,
		})
	case len(rangesOf(node)) > 0 && c.listErr != nil:
		text := "its routes are not looked after, since the cloud's cannot be listed: " + provider.Brief(c.listErr)
		e.Add(loop.Finding{Text: text, Stuck: true})
	default:
		for _, destination := range rangesOf(node) {
			// The table also has the routes that the dry run would have made.
			held, _ := c.table.get(destination)
			if !leadsTo(slices.DeleteFunc(held, func(r route) bool { return r.unlisted }), node) {
				e.Add(loop.Finding{
					Text:   "the cloud has no route for its pod range " + destination.String(),
					Advice: "if that lasts, kubectl describe shows the cloud's answer among the node's Events",
				})
			}
		}
	}
	return nil
}
