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

// A heartbeat is a change of the Lease's renewTime or of the Ready condition's heartbeat time.
// What those times say is never used, since a node's clock can be wrong.

func (c *controller) nodeSeen(n *corev1.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.records[n.Name]
	if r == nil || r.node.UID != n.UID {
		r = &record{node: n, heardAt: c.loop.Now()}
		if lease, ok := c.leases.Get(corev1.NamespaceNodeLease, n.Name); ok {
			r.renewTime = renewTimeOf(lease)
		}
		c.records[n.Name] = r
	}
	before, now := node.Condition(r.node, corev1.NodeReady), node.Condition(n, corev1.NodeReady)
	if now.Status != corev1.ConditionUnknown && (now.Status != before.Status || !now.LastHeartbeatTime.Equal(&before.LastHeartbeatTime)) {
		r.heardAt, r.everHeard = c.loop.Now(), true
	}
	if r.node = n; node.Ready(n) {
		r.mayEvict = false
	}
}

func renewTimeOf(lease *coordinationv1.Lease) time.Time {
	return ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time
}

func (c *controller) leaseSeen(lease *coordinationv1.Lease) {
	c.withRecord(lease.Name, "", func(r *record) {
		if renewed := renewTimeOf(lease); !renewed.Equal(r.renewTime) {
			r.renewTime, r.heardAt, r.everHeard = renewed, c.loop.Now(), true
		}
	})
}

// lapsesAt returns when a node's grace ends. It starts again after an outage, in which no kubelet could report.
func (c *controller) lapsesAt(n *corev1.Node, now time.Time) time.Time {
	silence := time.Duration(0)
	c.withRecord(n.Name, n.UID, func(r *record) { silence = now.Sub(r.heardAt) })
	grace := c.GracePeriod
	if node.Readiness(n) == "" {
		grace = c.StartupGracePeriod
	}
	return now.Add(grace - min(silence, c.leases.ConnectedFor()))
}

// checkHealth gives a node that has been silent for too long Unknown conditions. It returns the node as it then is.
func (c *controller) checkHealth(p *loop.Pass, n *corev1.Node) (*corev1.Node, error) {
	conditions := unknownConditions(n, p.Now())
	lapsed := func() bool {
		now := p.Now()
		if at := c.lapsesAt(n, now); now.Before(at) {
			p.WakeAt(at)
			return false
		}
		return true
	}
	if len(conditions) == 0 || !lapsed() {
		return n, nil
	}
	// The watch may lag. Stock RBAC lets nobody here get a node's Lease, but it can be listed.
	lease, found, err := c.leases.LiveByList(p, loop.Key{Namespace: corev1.NamespaceNodeLease, Name: n.Name})
	if err != nil {
		return n, fmt.Errorf("confirming that the node is silent: %w", err)
	}
	if found {
		c.leaseSeen(lease)
	}
	if !lapsed() {
		return n, nil
	}
	// The node's own watch may lag too, which the precondition catches.
	return c.nodes.Patch(p, n, loop.Patch{
		Subresource: "status", Strategic: true, IfUnchanged: true, Fields: loop.Fields{"status": loop.Fields{"conditions": conditions}},
	})
}

// unknownConditions returns those of the kubelet's conditions that are not Unknown yet, made so.
func unknownConditions(n *corev1.Node, now time.Time) (changed []corev1.NodeCondition) {
	for _, kind := range [...]corev1.NodeConditionType{corev1.NodeReady, corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		c := node.Condition(n, kind)
		switch c.Status {
		case corev1.ConditionUnknown:
			continue
		case "": // the wording is upstream's, which alerts match
			c.LastHeartbeatTime, c.Reason, c.Message = n.CreationTimestamp, "NodeStatusNeverUpdated", "Kubelet never posted node status."
		default:
			c.Reason, c.Message = "NodeStatusUnknown", "Kubelet stopped posting node status."
		}
		c.Type, c.Status, c.LastTransitionTime = kind, corev1.ConditionUnknown, metav1.NewTime(now)
		changed = append(changed, c)
	}
	return changed
}
