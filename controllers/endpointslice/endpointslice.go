// Package endpointslice keeps the EndpointSlices of each Service that has a selector.
//
// It reads Services, pods, Nodes and slices. The slices of a Service that is gone are left to the garbage collector.
package endpointslice

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/backends"
	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/refusal"
	"github.com/minikcm/minikcm/controllers/internal/slicing"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// Config holds the loop's settings.
type Config struct {
	// MaxEndpoints is the most endpoints in one slice.
	MaxEndpoints int
	// BatchPeriod is how long pods' changes are gathered before they are written.
	BatchPeriod time.Duration
}

type controller struct {
	Config
	*backends.Backends
	keeper     *slicing.Keeper
	nodes      *loop.Kind[*corev1.Node]
	podsByNode loop.Index[*pod.Pod, string]
	byBalanced loop.Index[*corev1.Service, bool]
	queue      *loop.Queue[loop.Key]

	// capacity works the zones' shares out when they are first needed, and is replaced when they change.
	capacity atomic.Pointer[func() shares]
	// reported holds what the last Event said of a Service's topology mode.
	reported *loop.Memory[obstacle]
	metrics  *metrics
}

// Setup watches Services, pods, Nodes and slices. A Service is reconciled when any of them changes in a way that bears on its endpoints.
func (cfg Config) Setup(l *loop.Loop) {
	l.ReportAs("endpoint-slice-controller")
	c := &controller{Config: cfg, Backends: backends.Watch(l), nodes: loop.Watch(l, kinds.Nodes)}
	c.keeper = slicing.NewKeeper(l, "endpointslice-controller.k8s.io")
	c.podsByNode = pod.ByNode(c.Pods)
	c.reported = loop.NewMemory[obstacle](c.Services)
	c.metrics = newMetrics(l.Metrics(), c.Services)
	c.byBalanced = loop.NewIndex(c.Services, "topology-mode", func(s *corev1.Service) []bool { return []bool{balanced(s)} })
	c.queue = loop.Reconcile(c.Services, "endpoint_slice", c.reconcile)
	c.keeper.Repair(c.queue, cfg.BatchPeriod)
	c.Wake(c.queue, cfg.BatchPeriod)
	c.nodes.OnLaterChange(c.nodeChanged)
	c.Services.OnChange(func(old, current *corev1.Service) {
		if backends.Edited(old, current) {
			c.queue.Reset(loop.KeyOf(current))
		}
	})
	c.forgetCapacity()
}

func (c *controller) reconcile(p *loop.Pass, s *corev1.Service) error {
	if !backends.Selects(s) {
		c.metrics.forget(s)
		return nil
	}
	pods := c.Of(s)
	p.Rest(backends.Rest(len(pods)))
	want := &slicing.Want{
		Service: loop.KeyOf(s), Owner: new(objects.ControllerRef(c.Services.API(), s)),
		Closing: loop.Terminating(s), Labels: backends.Labels(s), Size: c.MaxEndpoints, Since: s.CreationTimestamp.Time,
		Groups: groupsOf(s, pods, c.zoneOf), Undone: func(cause string) { c.Services.Undone(p, s, "%s", cause) },
	}
	have := c.keeper.Of(want.Service)
	if balanced(s) {
		zoneShares := *c.capacity.Load()
		found := balance(want.Groups, have, zoneShares())
		c.reportHints(p, s, have, found)
	} else if _, wasBalanced := c.reported.Get(s); wasBalanced {
		c.reported.Forget(s)
		c.Services.Warn(p, s, "TopologyAwareHintsDisabled", "The topology mode is no longer Auto")
	}
	want.Added = func(added int) { c.metrics.record(s, have, want, added) }
	err := c.keeper.Keep(p, have, want)
	if err != nil && !loop.Routine(err) {
		cause := refusal.Describe(err, s.Name+"-")
		c.Services.Warn(p, s, "FailedToUpdateEndpointSlices", "Cannot write the EndpointSlices of the Service %s: %s", want.Service, cause)
	}
	return err
}

// reportHints reports each change in whether a Service's hints are in force. Hints that are found in force are no news.
func (c *controller) reportHints(p *loop.Pass, s *corev1.Service, have []*slicing.Slice, obstacle obstacle) {
	last, known := c.reported.Get(s)
	c.reported.Set(s, obstacle)
	switch {
	case known && last == obstacle || !known && obstacle == none && slices.ContainsFunc(have, hinted):
	case obstacle == none:
		c.Services.Event(p, s, "TopologyAwareHintsEnabled", "Endpoints are shared out among the zones")
	default:
		c.Services.Warn(p, s, "TopologyAwareHintsDisabled", "Endpoints are not shared out among the zones: %s", obstacle)
	}
}

func (c *controller) zoneOf(node string) (zone string, exists bool) {
	n, exists := c.nodes.Get("", node)
	if !exists {
		return "", false
	}
	return n.Labels[corev1.LabelTopologyZone], true
}

// nodeChanged does not hurry to drop the pods of a Node that is gone, since its kubelet may be about to register again.
func (c *controller) nodeChanged(old, current *corev1.Node) {
	if weigh(old) != weigh(current) {
		c.forgetCapacity()
		for _, s := range c.byBalanced.Get(true) {
			c.queue.Add(loop.KeyOf(s))
		}
	}
	if current == nil || old != nil && old.Labels[corev1.LabelTopologyZone] == current.Labels[corev1.LabelTopologyZone] {
		return
	}
	c.WakeFor(c.queue, c.podsByNode.Get(current.Name))
}

func (c *controller) forgetCapacity() {
	c.capacity.Store(new(sync.OnceValue(func() shares { return sharesOf(c.nodes.List("")) })))
}
