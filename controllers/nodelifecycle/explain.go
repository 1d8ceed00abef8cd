package nodelifecycle

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/node"
	"github.com/minikcm/minikcm/loop"
)

// explainHealth goes by the node's own clock, since a rehearsal has not been there to hear its heartbeats.
func (c *controller) explainHealth(p *loop.Pass, n *corev1.Node) {
	ready := node.Condition(n, corev1.NodeReady)
	last := ready.LastHeartbeatTime.Time
	if lease, ok := c.leases.Get(corev1.NamespaceNodeLease, n.Name); ok && renewTimeOf(lease).After(last) {
		last = renewTimeOf(lease)
	}
	finding := loop.Finding{Text: "its kubelet has never reported", Stuck: !node.Ready(n) || p.Now().Sub(last) > c.GracePeriod}
	if ready.Status != "" {
		finding.Text = fmt.Sprintf("its Ready condition is %s (%s), and its last heartbeat was %v ago, at %s",
			ready.Status, ready.Reason, p.Now().Sub(last).Round(time.Second), last.UTC().Format(time.RFC3339))
	}
	if finding.Stuck {
		finding.Advice = "check the machine, its kubelet, and its route to the API server"
	}
	c.nodes.Explain(p, n, finding)
}

func (c *controller) explainZones(p *loop.Pass, zones map[string]*zone) {
	for _, r := range c.records {
		name := zoneOf(r.node)
		z := zones[name]
		if z == nil {
			continue
		}
		text := fmt.Sprintf("in its zone %q, %d of %d nodes are unhealthy", strings.Trim(strings.ReplaceAll(name, ":\x00:", "/"), "/"), z.unhealthy, z.size)
		switch rate := c.rate(*z); {
		case node.Ready(r.node), condemned(r.node) && !c.braking:
		case c.braking:
			text += ". No node in the cluster is healthy, so the brake holds and nothing is evicted"
		case rate <= 0:
			text += ". That is too many for a zone so small, so the brake holds and its pods are not evicted"
		default:
			text += fmt.Sprintf(". It is one of %d that wait to be tainted for eviction, one every %.0f s", len(z.candidates), 1/rate)
		}
		c.nodes.Explain(p, r.node, loop.Finding{Text: text})
	}
}
