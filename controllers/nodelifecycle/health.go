package nodelifecycle

import (
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/node"
	"github.com/minikcm/minikcm/loop"
)

// A heartbeat is a node's last sign of life: a change of its Lease's renewTime, or of its Ready condition's lastHeartbeatTime.
// What those times say is never used, because a node's clock can be wrong.
type heartbeat struct {
	// at is by this process's clock. Until a heartbeat has been received, it is when this leader first saw the node.
	at       time.Time
	received bool
	// renewTime is the Lease's. It is kept only to tell when it changes.
	renewTime time.Time
}

func (c *controller) watchHeartbeats() {
	c.nodes.OnChange(func(old, current *corev1.Node) {
		switch {
		case old == nil:
			c.startGracePeriod(current)
		case current != nil && (kubeletPosted(old, current) || c.answers(old)):
			c.noteHeartbeat(current)
		}
	})
	c.nodes.OnLaterChange(func(old, current *corev1.Node) {
		if old == nil { // Registering is a sign of life.
			c.noteHeartbeat(current)
		}
	})
	c.leases.OnLaterChange(func(_, lease *coordinationv1.Lease) {
		if lease != nil && lease.Namespace == corev1.NamespaceNodeLease {
			c.noteLease(lease)
		}
	})
}

func (c *controller) startGracePeriod(n *corev1.Node) {
	now := c.loop.Now()
	// Only a new leader has to doubt a node that it sees for the first time. An established one sees it because it has just registered.
	first := heartbeat{at: now, received: now.Sub(c.loop.LeadingSince()) > c.GracePeriod}
	if lease, ok := c.leases.Get(corev1.NamespaceNodeLease, n.Name); ok {
		first.renewTime = renewTimeOf(lease)
	}
	c.heartbeats.Set(n, first)
}

// kubeletPosted reports whether an update of a node is a heartbeat. The status Unknown is none, because this loop writes it.
func kubeletPosted(old, current *corev1.Node) bool {
	before, after := node.Condition(old, corev1.NodeReady), node.Condition(current, corev1.NodeReady)
	changed := after.Status != before.Status || !after.LastHeartbeatTime.Equal(&before.LastHeartbeatTime)
	return changed && after.Status != corev1.ConditionUnknown
}

func (c *controller) noteHeartbeat(n *corev1.Node) {
	c.heartbeats.Update(n, func(last heartbeat) heartbeat {
		return heartbeat{at: c.loop.Now(), received: true, renewTime: last.renewTime}
	})
}

func (c *controller) noteLease(lease *coordinationv1.Lease) {
	n, exists := c.nodes.Get("", lease.Name)
	if !exists {
		return
	}
	c.heartbeats.Update(n, func(last heartbeat) heartbeat {
		if !last.at.IsZero() && renewTimeOf(lease).Equal(last.renewTime) {
			return last
		}
		return heartbeat{at: c.loop.Now(), received: true, renewTime: renewTimeOf(lease)}
	})
}

func (c *controller) answers(n *corev1.Node) bool {
	return c.Simulated != nil && c.Simulated.Answers(n)
}

func (c *controller) lastHeartbeat(n *corev1.Node) (_ heartbeat, known bool) {
	if c.answers(n) {
		return heartbeat{at: c.loop.Now(), received: true}, true
	}
	return c.heartbeats.Get(n)
}

func renewTimeOf(lease *coordinationv1.Lease) time.Time {
	return ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time
}

// graceLeft returns for how much longer a node may stay silent. The grace period
// starts again after an outage of the API server, because no kubelet could report during it.
func (c *controller) graceLeft(n *corev1.Node, now time.Time) time.Duration {
	grace := c.GracePeriod
	if node.Readiness(n) == "" {
		grace = c.StartupGracePeriod
	}
	last, known := c.lastHeartbeat(n)
	if !known {
		return grace
	}
	return grace - min(now.Sub(last.at), c.leases.ConnectedFor())
}

// markUnknownIfSilent sets a node's conditions to Unknown once its grace period has ended. It returns the node as it then is.
func (c *controller) markUnknownIfSilent(p *loop.Pass, n *corev1.Node) (*corev1.Node, error) {
	conditions := unknownConditions(n, p.Now())
	if len(conditions) == 0 || c.answers(n) {
		return n, nil
	}
	if c.graceLeft(n, p.Now()) <= 0 {
		// The informer may have missed a renewal. Stock RBAC does not let this loop get a node's Lease, but it may list it.
		lease, found, err := c.leases.LiveByList(p, loop.Key{Namespace: corev1.NamespaceNodeLease, Name: n.Name})
		if err != nil {
			return n, fmt.Errorf("confirming that the node is silent: %w", err)
		}
		if found {
			c.noteLease(lease)
		}
		if c.graceLeft(n, p.Now()) <= 0 {
			// The informer may have missed a new status too. The precondition catches that.
			status := loop.Fields{"status": loop.Fields{"conditions": conditions}}
			return c.nodes.Patch(p, n, loop.Patch{Subresource: "status", Strategic: true, IfUnchanged: true, Fields: status})
		}
	}
	now := p.Now()
	p.WakeAt(now.Add(c.graceLeft(n, now)))
	return n, nil
}

// kubeletConditions are the conditions that only a running kubelet keeps up to date.
var kubeletConditions = []corev1.NodeConditionType{
	corev1.NodeReady, corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure,
}

// unknownConditions returns those of the kubelet's conditions that are not Unknown yet, changed to Unknown.
func unknownConditions(n *corev1.Node, now time.Time) (changed []corev1.NodeCondition) {
	for _, kind := range kubeletConditions {
		c := node.Condition(n, kind)
		switch c.Status {
		case corev1.ConditionUnknown:
			continue
		case "": // The reasons and messages are upstream's, because alerts match them.
			c.LastHeartbeatTime = n.CreationTimestamp
			c.Reason, c.Message = "NodeStatusNeverUpdated", "Kubelet never posted node status."
		default:
			c.Reason, c.Message = "NodeStatusUnknown", "Kubelet stopped posting node status."
		}
		c.Type, c.Status, c.LastTransitionTime = kind, corev1.ConditionUnknown, metav1.NewTime(now)
		changed = append(changed, c)
	}
	return changed
}
