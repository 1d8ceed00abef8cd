// Package nodelifecycle notices nodes that are unhealthy or silent, and keeps work away from them.
//
// It reads Nodes, their Leases and pods. A node that fails goes through these steps:
//
//  1. After a grace period without a heartbeat, its conditions are set to Unknown (health.go).
//     A node whose kubelet reports Ready=False begins at the next step.
//  2. Its conditions are mirrored as NoSchedule taints, so that it gets no new pods (taints.go).
//  3. If it is silent, its pods are marked as not ready, so that Services stop sending them traffic (pods.go).
//  4. When its turn comes it gets a NoExecute taint, for which package tainteviction deletes its pods.
//
// The taints are removed when the node recovers. Only its kubelet makes the pods ready again.
//
// Only the last step destroys anything, so it has three limits (zones.go):
//
//   - The rate limit gives one node of a zone its turn at a time. It slows down or stops if most of the zone is unhealthy,
//     but a zone that is wholly down is emptied at the usual rate.
//   - No node gets a turn unless some Ready node has sent a heartbeat within half the grace period, because in a network
//     partition the nodes time out one by one.
//   - The brake removes all of these NoExecute taints while no node at all is Ready, because the fault is then
//     more likely the control plane's than the nodes'.
//
// The loop also taints nodes that are cordoned or under pressure with NoSchedule, and copies the
// kubernetes.io/os and kubernetes.io/arch labels to their beta names (taints.go).
package nodelifecycle

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/node"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/meta"
)

// Config holds the loop's settings.
type Config struct {
	// MonitorPeriod is how often the zones are reconciled while a node is unhealthy.
	MonitorPeriod time.Duration
	// GracePeriod is how long a node may be silent. StartupGracePeriod is the same for a node that has never reported.
	GracePeriod, StartupGracePeriod time.Duration
	// EvictionRate is in nodes per second and zone. SecondaryEvictionRate takes its place
	// in an unhealthy zone of more than LargeClusterSize nodes. In a smaller one, eviction stops.
	EvictionRate, SecondaryEvictionRate float32
	LargeClusterSize                    int32
	// UnhealthyZoneThreshold is the share of unready nodes from which a zone is unhealthy.
	UnhealthyZoneThreshold float32

	// Simulated is nil on a real cluster.
	Simulated *Simulated
}

// Simulated describes the nodes of a simulation, whose clock can be moved faster than heartbeats can be sent.
type Simulated struct {
	// Selector matches their labels. The loop leaves all other nodes alone.
	Selector string
	// Answers reports whether a node is alive. Such a node counts as having just sent a heartbeat.
	Answers func(*corev1.Node) bool
}

type controller struct {
	Config
	loop      *loop.Loop
	nodes     *loop.Kind[*corev1.Node]
	leases    *loop.Kind[*coordinationv1.Lease]
	nodeQueue *loop.Queue[string]
	zoneQueue *loop.Queue[struct{}] // It has a single key, because the brake depends on all zones.
	metrics   metrics

	heartbeats *loop.Memory[heartbeat]
	// reconcileZones sets these two, and reconcileNode obeys them. hasTurn is true of a node that may get a NoExecute taint.
	hasTurn *loop.Memory[bool]
	braking atomic.Bool
	// lastTurn is when each zone last gave a node its turn. Only reconcileZones uses it, so it needs no lock.
	lastTurn map[string]time.Time
	// zoneStates is what was last logged of each zone. Only reconcileZones uses it too.
	zoneStates map[string]zoneState
}

// Setup watches Nodes and their Leases for heartbeats and changes of health, and pods for being Ready on a silent node.
func (cfg Config) Setup(l *loop.Loop) {
	l.ReportAs("node-controller")
	nodes := kinds.Nodes
	if cfg.Simulated != nil {
		nodes = nodes.Labelled(cfg.Simulated.Selector)
	}
	c := &controller{
		Config: cfg, loop: l, nodes: loop.Watch(l, nodes), leases: loop.Watch(l, kinds.Leases), metrics: newMetrics(l.Metrics()),
	}
	c.heartbeats = loop.NewMemory[heartbeat](c.nodes)
	c.hasTurn = loop.NewMemory[bool](c.nodes)
	c.nodeQueue = loop.NewQueue(l, "node_lifecycle_controller", c.reconcileNode)
	c.zoneQueue = loop.NewQueue(l, "node_lifecycle_controller_zones", c.reconcileZones)

	c.watchHeartbeats()
	c.nodes.OnChange(c.nodeChanged)
	setupPodMarker(l, c.nodes)
	setupEvents(l, c.nodes)
	loop.Explainer(c.nodes, c.explainHealth)
	loop.Explainer(c.nodes, c.zoneExplainer())
}

func (c *controller) nodeChanged(old, current *corev1.Node) {
	if current != nil {
		if node.Ready(current) {
			c.hasTurn.Forget(current)
		}
		c.nodeQueue.Add(current.Name)
	}
	if old == nil || current == nil || affectsZones(old, current) {
		c.zoneQueue.Add(struct{}{})
	}
}

// reconcileNode brings one node's conditions into line with its heartbeats, and its taints into line with its conditions.
func (c *controller) reconcileNode(p *loop.Pass, name string) error {
	n, exists := c.nodes.Get("", name)
	if !exists {
		return nil
	}
	n, healthErr := c.markUnknownIfSilent(p, n)

	hasTurn, _ := c.hasTurn.Get(n)
	braking := c.braking.Load()
	taints := taintsFor(n, permission{keep: !braking, add: !braking && hasTurn}, p.Now())

	return errors.Join(healthErr, c.patchNode(p, n, taints, legacyLabels(n)))
}

// reconcileZones applies or releases the brake, and gives unhealthy nodes their turn. It sends no request itself.
func (c *controller) reconcileZones(p *loop.Pass, _ struct{}) error {
	nodes := c.observeNodes()
	plan := c.planEvictions(nodes, c.lastTurn, p.Now())

	c.lastTurn = plan.lastTurn
	c.metrics.publish(plan.zones)
	c.logZoneChanges(p, plan.zones)
	if c.braking.Swap(plan.braking) != plan.braking {
		p.Logger().Info("Evictions stop while no node is healthy", "stopped", plan.braking)
		for _, n := range nodes {
			c.hasTurn.Forget(n)
			c.nodeQueue.Add(n.Name)
		}
	}
	for _, n := range plan.endTurn {
		c.hasTurn.Forget(n)
	}
	for _, n := range plan.giveTurn {
		c.giveTurn(n)
	}
	p.WakeAt(plan.wakeAt)
	return nil
}

func (c *controller) logZoneChanges(p *loop.Pass, zones map[string]zone) {
	states := map[string]zoneState{}
	for name, z := range zones {
		states[name] = c.stateOf(z)
		if was := cmp.Or(c.zoneStates[name], zoneNormal); states[name] != was {
			p.Logger().Info("A zone has changed its state", "zone", strings.ReplaceAll(name, zoneSeparator, "/"), "from", was, "to", states[name],
				"nodes", z.size, "unhealthy", z.unhealthy, "evictionsPerSecond", c.rate(z))
		}
	}
	c.zoneStates = states
}

func (c *controller) observeNodes() (nodes []observedNode) {
	for _, n := range c.nodes.List("") {
		// A node has no entry until its handler has run, and that handler wakes the zones again.
		if last, known := c.lastHeartbeat(n); known {
			hasTurn, _ := c.hasTurn.Get(n)
			nodes = append(nodes, observedNode{Node: n, heartbeat: last, hasTurn: hasTurn})
		}
	}
	return nodes
}

func (c *controller) giveTurn(n *corev1.Node) {
	// The node may have recovered since it was observed. It must not keep the turn for its next failure.
	c.hasTurn.Update(n, func(bool) bool {
		current, exists := c.nodes.Get("", n.Name)
		return exists && !node.Ready(current)
	})
	c.nodeQueue.Add(n.Name)
}

// patchNode replaces a node's taints and adds labels, unless that would change nothing.
func (c *controller) patchNode(p *loop.Pass, n *corev1.Node, taints []corev1.Taint, labels map[string]string) error {
	fields := loop.Fields{}
	if !slices.Equal(taints, n.Spec.Taints) {
		fields["spec"] = loop.Fields{"taints": taints}
	}
	if len(labels) > 0 {
		fields["metadata"] = loop.Fields{"labels": labels}
	}
	if len(fields) == 0 {
		return nil
	}
	if i := slices.IndexFunc(taints, node.IsUnhealthyNoExecute); i >= 0 && !slices.Contains(n.Spec.Taints, taints[i]) {
		ready := node.Condition(n, corev1.NodeReady)
		p = p.Because("NodeUnhealthy", loop.Itself, "its Ready condition has been %s since %s, so it gets %s",
			ready.Status, ready.LastTransitionTime.UTC().Format(time.RFC3339), taints[i].ToString()).As(meta.Taint)
	}
	patched, err := c.nodes.Patch(p, n, loop.Patch{Fields: fields, IfUnchanged: true})
	if err == nil && hasNoExecuteTaint(patched) && !hasNoExecuteTaint(n) {
		c.metrics.evictions.WithLabelValues(zoneOf(n)).Inc()
	}
	return err
}
