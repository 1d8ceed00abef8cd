package route

import (
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/cloud/internal/provider"
	"github.com/minikcm/minikcm/loop"
)

func networkUnavailable(node *corev1.Node) corev1.ConditionStatus {
	return provider.Condition(node, corev1.NodeNetworkUnavailable).Status
}

func readiness(node *corev1.Node) corev1.ConditionStatus {
	return provider.Condition(node, corev1.NodeReady).Status
}

// reconcileCondition leaves a node alone while its routes are being made, so that no taint comes and goes for a second's work.
func (c *controller) reconcileCondition(p *loop.Pass, name string) error {
	node, exists := c.nodes.Get("", name)
	if !exists || len(rangesOf(node)) == 0 {
		return nil
	}
	unrouted := slices.DeleteFunc(rangesOf(node), func(destination netip.Prefix) bool {
		held, _ := c.table.get(destination)
		return leadsTo(held, node)
	})
	switch {
	case len(unrouted) == 0:
		return c.setCondition(p, node, corev1.ConditionFalse, "RouteCreated", "The cloud has a route for each of the node's pod ranges")
	case slices.ContainsFunc(unrouted, c.table.isFailing):
		return c.setCondition(p, node, corev1.ConditionTrue, "NoRouteCreated", "A route for one of the node's pod ranges could not be made")
	default:
		return nil
	}
}

func (c *controller) setCondition(p *loop.Pass, node *corev1.Node, status corev1.ConditionStatus, reason, message string) error {
	if networkUnavailable(node) == status {
		return nil
	}
	c.nodes.About(p, node)
	now := metav1.NewTime(p.Now())
	conditions := []corev1.NodeCondition{{
		Type: corev1.NodeNetworkUnavailable, Status: status, Reason: reason, Message: message,
		LastTransitionTime: now, LastHeartbeatTime: now,
	}}
	patch := loop.Patch{Subresource: "status", Strategic: true, Fields: loop.Fields{"status": loop.Fields{"conditions": conditions}}}
	if _, err := c.nodes.Patch(p, node, patch); err != nil {
		return fmt.Errorf("writing the condition NetworkUnavailable: %w", err)
	}
	return nil
}
