// Package lifecycle asks the cloud about each Node that is not ready. It taints one whose instance is shut down,
// and deletes one whose instance is gone.
//
// A cloud also says "does not exist" when its credentials are another account's, and a deleted Node loses its pods.
// So one such answer deletes nothing: see [objectionTo] and sample.go for what else must hold.
package lifecycle

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/minikcm/minikcm/cloud/internal/provider"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

const (
	// secondLook is the pause before a missing instance is asked about again. A kubelet renews its Lease three times in it.
	secondLook = 30 * time.Second
	// quietPeriods bounds the time between two looks at an instance that exists, which doubles while the answer is the same.
	quietPeriods = 4
	// After deletionBurst nodes, one is deleted in each deletionInterval, which leaves an operator time to step in.
	deletionBurst, deletionInterval = 10, 5 * time.Second
)

// Config holds the loop's settings.
type Config struct {
	Provider *provider.Provider
	// MonitorPeriod is the least time between two questions about an instance that exists.
	MonitorPeriod time.Duration
}

type controller struct {
	Config
	nodes  *loop.Kind[*corev1.Node]
	leases *loop.Client[*coordinationv1.Lease]
	queue  *loop.Queue[string]
	// looks holds the latest look at each node, for as long as that is not ready.
	looks     *loop.Memory[look]
	deletions *rate.Limiter
	now       func() time.Time
	// lastSample is nil until ready nodes have been asked about.
	lastSample atomic.Pointer[sample]
}

// Setup watches Nodes. It reconciles one that is not ready at intervals, and a ready one if it has the shutdown taint.
func (config Config) Setup(l *loop.Loop) {
	config.Provider.Attach(l)
	c := &controller{
		Config: config, nodes: loop.Watch(l, provider.Nodes), leases: loop.Connect(l, kinds.Leases),
		deletions: rate.NewLimiter(rate.Every(deletionInterval), deletionBurst), now: l.Now,
	}
	c.looks = loop.NewMemory[look](c.nodes)
	c.queue = loop.NewQueue(l, "cloud_node_lifecycle", c.reconcile)
	c.nodes.OnChange(c.nodeChanged)
	loop.Explainer(c.nodes, c.explain)
}

func (c *controller) nodeChanged(old, current *corev1.Node) {
	switch {
	case current == nil:
		c.queue.Reset(old.Name)
	case old != nil && !ready(old) && ready(current):
		c.looks.Forget(current)
		c.queue.Reset(current.Name)
	case !ready(current), provider.HasTaint(current, cloudapi.TaintNodeShutdown):
		c.queue.Add(current.Name)
	}
}

func (c *controller) reconcile(p *loop.Pass, name string) error {
	node, exists := c.nodes.Get("", name)
	if !exists || loop.Terminating(node) || c.Provider.Instances == nil {
		return nil
	}
	c.nodes.About(p, node)
	if ready(node) {
		c.looks.Forget(node)
		return c.removeShutdownTaint(p, node)
	}

	latest, _ := c.looks.Get(node)
	if !p.Now().Before(c.nextLook(latest)) {
		earlier := latest
		var err error
		latest, err = c.look(p, node)
		if err != nil {
			return err
		}
		if latest.state == earlier.state {
			latest.repeats = earlier.repeats + 1
		}
		if latest.state == provider.Missing && latest.repeats > 0 {
			latest.objection = c.objection(p, node, earlier, latest)
			if latest.objection == "" {
				return c.deleteNode(p, node, latest.at.Sub(earlier.at))
			}
		}
		c.report(p, node, earlier, latest)
		c.looks.Set(node, latest)
	}
	p.WakeAt(c.nextLook(latest))
	if latest.state == provider.ShutDown {
		return c.addShutdownTaint(p, node)
	}
	return nil
}

// nextLook puts off a look that may end in a deletion until the ration allows one, so that each deletion follows a fresh answer.
func (c *controller) nextLook(latest look) time.Time {
	if latest.state != provider.Missing {
		return latest.at.Add(timing.Pause(latest.repeats+1, c.MonitorPeriod, quietPeriods*c.MonitorPeriod))
	}
	return timing.Latest(latest.at.Add(secondLook), c.rationedUntil())
}

// rationedUntil returns the zero time if a node may be deleted now.
func (c *controller) rationedUntil() time.Time {
	now := c.now()
	lacking := 1 - c.deletions.TokensAt(now)
	if lacking <= 0 {
		return time.Time{}
	}
	return now.Add(time.Duration(math.Ceil(lacking * float64(deletionInterval))))
}

// look asks the cloud about a node's instance and, if that is missing, notes the node's heartbeats.
func (c *controller) look(p *loop.Pass, node *corev1.Node) (look, error) {
	state, err := c.Provider.Instances.State(p, node)
	if err != nil {
		return look{}, fmt.Errorf("asking the cloud about its instance: %w", err)
	}
	result := look{state: state, reported: provider.Condition(node, corev1.NodeReady).LastHeartbeatTime.Time}
	if state == provider.Missing {
		result.renewed, err = c.leaseRenewal(p, node)
		if err != nil && !apierrors.IsForbidden(err) { // Without that right, the Ready condition has to do.
			provider.BackOff(p)
			return look{}, fmt.Errorf("reading its Lease: %w", err)
		}
	}
	result.at = p.Now()
	return result, nil
}

// leaseRenewal returns the zero time for a node that has no Lease.
func (c *controller) leaseRenewal(p *loop.Pass, node *corev1.Node) (time.Time, error) {
	key := loop.Key{Namespace: corev1.NamespaceNodeLease, Name: node.Name}
	lease, found, err := c.leases.Live(p, key)
	if apierrors.IsForbidden(err) { // Older releases do not let the loop's account read it, but the manager's own identity may.
		lease, found, err = c.leases.LiveByList(p, key)
	}
	if !found || lease.Spec.RenewTime == nil {
		return time.Time{}, err
	}
	return lease.Spec.RenewTime.Time, nil
}

// objection asks about other nodes only if nothing else keeps this one.
func (c *controller) objection(p *loop.Pass, node *corev1.Node, earlier, latest look) string {
	if objection := objectionTo(node, earlier, latest, c.census()); objection != "" {
		return objection
	}
	if !c.findsReadyNodes(p) {
		return "the cloud does not find the ready nodes either, so the provider's credentials may be wrong"
	}
	return ""
}

// census counts a node that is not ready as gone unless the cloud has said otherwise, since a slow cloud may not have answered yet.
func (c *controller) census() (count census) {
	for _, node := range c.nodes.List("") {
		count.all++
		if latest, _ := c.looks.Get(node); !ready(node) && (latest.state == provider.Missing || latest.state == provider.Unasked) {
			count.seemGone++
		}
	}
	return count
}

// report says why a node whose instance is missing is still there.
func (c *controller) report(p *loop.Pass, node *corev1.Node, earlier, latest look) {
	switch {
	case latest.objection != "":
		c.nodes.Warn(p, node, "NodeKept", "The cloud says that its instance does not exist. It is kept, since %s", latest.objection)
		if earlier.objection == "" {
			p.Logger().Info("Keeping a node whose instance the cloud does not find", "cause", latest.objection)
		}
	case latest.state == provider.Missing:
		c.nodes.Warn(p, node, "InstanceNotFound", "The cloud says that its instance does not exist. It is asked again in %v", secondLook)
	}
}

func (c *controller) deleteNode(p *loop.Pass, node *corev1.Node, silentFor time.Duration) error {
	now := p.Now()
	reservation := c.deletions.ReserveN(now, 1)
	if wait := reservation.DelayFrom(now); wait > 0 { // Another node has used up the ration while the cloud was being asked.
		reservation.CancelAt(now)
		p.WakeAfter(wait)
		return nil
	}
	c.nodes.Event(p, node, "DeletingNode", "Deleting the node, since its instance does not exist")
	missing := p.Because("InstanceNotFound", loop.Itself,
		"the cloud has said twice, %v apart, that its instance does not exist, and no heartbeat came between", silentFor.Round(time.Second))
	// The cache may not show yet that the node is back, so the delete fails if the node has changed.
	err := c.nodes.Delete(missing, node, loop.IfUnchanged())
	if err == nil {
		return nil
	}
	if !loop.Uncertain(err) {
		reservation.CancelAt(now) // A node whose deletion keeps being refused must not use up the ration of the others.
	}
	if !loop.Routine(err) {
		provider.BackOff(p)
		c.nodes.Warn(p, node, "DeletingNodeFailed", "Error deleting the node: %v", err)
	}
	return fmt.Errorf("deleting the node: %w", err)
}

func (c *controller) addShutdownTaint(p *loop.Pass, node *corev1.Node) error {
	if provider.HasTaint(node, cloudapi.TaintNodeShutdown) {
		return nil
	}
	taint := corev1.Taint{Key: cloudapi.TaintNodeShutdown, Effect: corev1.TaintEffectNoSchedule}
	return c.setTaints(p, node, append(slices.Clone(node.Spec.Taints), taint))
}

func (c *controller) removeShutdownTaint(p *loop.Pass, node *corev1.Node) error {
	if !provider.HasTaint(node, cloudapi.TaintNodeShutdown) {
		return nil
	}
	return c.setTaints(p, node, provider.TaintsWithout(node, cloudapi.TaintNodeShutdown))
}

func (c *controller) setTaints(p *loop.Pass, node *corev1.Node, taints []corev1.Taint) error {
	patch := loop.Patch{IfUnchanged: true, Fields: loop.Fields{"spec": loop.Fields{"taints": taints}}}
	if _, err := c.nodes.Patch(p, node, patch); err != nil {
		return fmt.Errorf("writing its taints: %w", err)
	}
	return nil
}
