package nodelifecycle

import (
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/node"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
)

// explainHealth goes by the node's own clock, because a dry run has not been there to receive its heartbeats.
func (c *controller) explainHealth(e *loop.Explanation, n *corev1.Node) error {
	ready := node.Condition(n, corev1.NodeReady)
	last := ready.LastHeartbeatTime.Time
	if lease, ok := c.leases.Get(corev1.NamespaceNodeLease, n.Name); ok && renewTimeOf(lease).After(last) {
		last = renewTimeOf(lease)
	}
	finding := loop.Finding{Text: "its kubelet has never reported", Stuck: !node.Ready(n) || e.Now().Sub(last) > c.GracePeriod}
	if ready.Status != "" {
		finding.Text = fmt.Sprintf("its Ready condition is %s (%s), and its last heartbeat was %v ago, at %s",
			ready.Status, ready.Reason, e.Now().Sub(last).Round(time.Second), last.UTC().Format(time.RFC3339))
	}
	if !node.Ready(n) && ready.Message != "" {
		finding.Text += ": " + ready.Message
	}
	if finding.Stuck {
		finding.Advice = "check the machine, its kubelet, and its route to the API server"
	}
	e.Add(finding)
	for _, m := range mirrors {
		if found := node.Condition(n, m.condition); m.condition != corev1.NodeReady && found.Status == m.status {
			e.Add(loop.Finding{Text: fmt.Sprintf("it reports %s, so it gets no new pods: %s", found.Type, found.Message), Stuck: true})
		}
	}
	return nil
}

// zoneExplainer returns an explainer that says how a node's zone is doing, and what keeps an unhealthy node from being tainted.
func (c *controller) zoneExplainer() func(*loop.Explanation, *corev1.Node) error {
	// One plan serves all nodes. A turn that the dry run has given led to no taint, so that node still counts as waiting.
	currentPlan := sync.OnceValue(func() evictionPlan {
		nodes := c.observeNodes()
		for i := range nodes {
			nodes[i].hasTurn = false
		}
		return c.planEvictions(nodes, nil, c.loop.Now())
	})
	return func(e *loop.Explanation, n *corev1.Node) error {
		plan := currentPlan()
		z := plan.zones[zoneOf(n)]
		name := strings.Trim(strings.ReplaceAll(zoneOf(n), zoneSeparator, "/"), "/")
		text := fmt.Sprintf("in its zone %q, %d of %d nodes are unhealthy", name, z.unhealthy, z.size)
		switch rate := c.rate(z); {
		case node.Ready(n), hasNoExecuteTaint(n) && !plan.braking:
		case plan.braking:
			text += ". No node in the cluster is healthy, so the brake holds and nothing is evicted"
		case rate <= 0:
			text += ". That is too many for a zone so small, so the brake holds and its pods are not evicted"
		default:
			text += fmt.Sprintf(". It is one of %d that wait to be tainted for eviction, one every %.0f s", len(z.waiting), 1/rate)
			if unhealthy(n) {
				e.Add(loop.Finding{Text: "it will be tainted for eviction, at the earliest", Due: earliestTurn(n, z, rate, e.Now())})
			}
		}
		e.Add(loop.Finding{Text: text})
		return nil
	}
}

// earliestTurn returns when a waiting node gets its taint, if the zone stays as it is.
func earliestTurn(n *corev1.Node, z zone, rate float32, now time.Time) time.Time {
	turn := timing.Latest(now, z.lastTainted.Add(intervalOf(rate)))
	for _, other := range z.waiting {
		if longestUnreadyFirst(other, n) < 0 {
			turn = turn.Add(intervalOf(rate))
		}
	}
	return turn
}
