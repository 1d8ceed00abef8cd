// Package nodelifecycle notices nodes that are unhealthy or silent, and keeps work away from them.
//
// It reads Nodes, their Leases and pods. It sets a silent node's conditions to Unknown, mirrors conditions as taints,
// and marks the pods of an unhealthy node unready. The taints that evict pods are rationed by zone, and withheld
// when so many nodes look unhealthy that the fault is more likely the control plane's.
package nodelifecycle

import (
	"errors"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/controllers/internal/node"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// Config holds the loop's settings.
type Config struct {
	// MonitorPeriod is how often zones are judged while a node is unhealthy.
	MonitorPeriod time.Duration
	// GracePeriod is how long a node may be silent, and StartupGracePeriod the same for one that has never reported.
	GracePeriod, StartupGracePeriod time.Duration
	// EvictionRate is in nodes per second and zone. SecondaryEvictionRate takes its place
	// in an unhealthy zone of more than LargeClusterSize nodes; in a smaller one, eviction stops.
	EvictionRate, SecondaryEvictionRate float32
	LargeClusterSize                    int32
	// UnhealthyZoneThreshold is the share of unready nodes from which a zone is unhealthy.
	UnhealthyZoneThreshold float32
}

type controller struct {
	Config
	loop    *loop.Loop
	nodes   *loop.Kind[*corev1.Node]
	leases  *loop.Kind[*coordinationv1.Lease]
	queue   *loop.Queue[string]
	zones   *loop.Queue[struct{}]
	metrics metrics

	mu      sync.Mutex
	records map[string]*record // by node name
	braking bool               // every node is unhealthy
	// lastEviction is when each zone last condemned a node. Only the pass over the zones uses it.
	lastEviction map[string]time.Time
}

// record is what is remembered of a node. All its times are by this process's clock, and start at promotion.
type record struct {
	node      *corev1.Node // as last seen
	heardAt   time.Time
	everHeard bool      // heardAt is a heartbeat, not just the first sight of the node
	renewTime time.Time // the Lease's, to tell when it changes
	mayEvict  bool      // the zone has given the node its turn
	events    []string  // reasons that are yet to be reported
}

// Setup is the loop.
func (cfg Config) Setup(l *loop.Loop) {
	l.ReportAs("node-controller")
	c := &controller{
		Config: cfg, loop: l, nodes: loop.Watch(l, kinds.Nodes), leases: loop.Watch(l, kinds.Leases), metrics: newMetrics(l.Metrics()),
		records: map[string]*record{}, lastEviction: map[string]time.Time{},
	}
	c.queue = loop.NewQueue(l, "node_lifecycle_controller", c.sync)
	c.zones = loop.NewQueue(l, "node_lifecycle_controller_zones", c.judgeZones)
	c.nodes.OnChange(c.nodeChanged)
	c.nodes.OnLaterChange(func(old, current *corev1.Node) {
		if old == nil {
			c.withRecord(current.Name, current.UID, func(r *record) { r.everHeard = true }) // registering is a sign of life
			c.report(current, "RegisteredNode")
		}
	})
	c.leases.OnLaterChange(func(_, lease *coordinationv1.Lease) {
		if lease != nil && lease.Namespace == corev1.NamespaceNodeLease {
			c.leaseSeen(lease)
		}
	})
	markPods(l, c.nodes)
}

func (c *controller) nodeChanged(old, current *corev1.Node) {
	if current == nil {
		c.report(old, "RemovingNode")
		c.zones.Add(struct{}{})
		return
	}
	c.nodeSeen(current)
	if old != nil && node.Ready(old) && !node.Ready(current) {
		c.report(current, "NodeNotReady")
	}
	if old == nil || node.Readiness(old) != node.Readiness(current) || zoneOf(old) != zoneOf(current) || counts(old) != counts(current) ||
		condemned(old) != condemned(current) {
		c.zones.Add(struct{}{})
	}
	c.queue.Add(current.Name)
}

func (c *controller) sync(p *loop.Pass, name string) error {
	n, exists := c.nodes.Get("", name)
	if c.flushEvents(p, name, exists); !exists {
		return nil
	}
	if p.Rehearsal() {
		c.explainHealth(p, n)
	}
	n, healthErr := c.checkHealth(p, n)

	c.mu.Lock()
	r := c.records[name]
	allowed := permission{keep: !c.braking, add: !c.braking && r != nil && r.mayEvict}
	c.mu.Unlock()

	fields := loop.Fields{}
	taints := taintsFor(n, allowed, p.Now())
	if !slices.Equal(taints, n.Spec.Taints) {
		fields["spec"] = loop.Fields{"taints": taints}
	}
	if labels := legacyLabels(n); len(labels) > 0 {
		fields["metadata"] = loop.Fields{"labels": labels}
	}
	if len(fields) == 0 {
		return healthErr
	}
	patched, err := c.nodes.Patch(p, n, loop.Patch{Fields: fields, IfUnchanged: true})
	if err == nil && condemned(patched) && !condemned(n) {
		c.metrics.evictions.WithLabelValues(zoneOf(n)).Inc()
		p.Logger().Info("Tainted an unhealthy node, so that its pods are evicted", "ready", node.Readiness(n))
	}
	return errors.Join(healthErr, err)
}

func condemned(n *corev1.Node) bool { return slices.ContainsFunc(n.Spec.Taints, node.Condemning) }

// withRecord calls use, under the lock, if the node has a record. An empty UID stands for any.
func (c *controller) withRecord(name string, uid types.UID, use func(*record)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.records[name]; r != nil && (uid == "" || r.node.UID == uid) {
		use(r)
	}
}
