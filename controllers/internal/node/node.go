// Package node answers the questions about a Node that several loops ask.
package node

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Condition returns a node's condition of a type, or the zero condition.
func Condition(n *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	for _, c := range n.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.NodeCondition{}
}

// Readiness returns the status of the Ready condition, or "" if the kubelet has never reported.
func Readiness(n *corev1.Node) corev1.ConditionStatus { return Condition(n, corev1.NodeReady).Status }

// Ready reports whether the Ready condition is true.
func Ready(n *corev1.Node) bool { return Readiness(n) == corev1.ConditionTrue }

// OutOfService reports whether an operator has declared the node shut down for good.
func OutOfService(n *corev1.Node) bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService })
}

// IsUnhealthyNoExecute reports whether a taint is one of the two that evict pods from an unhealthy node: not-ready or unreachable.
func IsUnhealthyNoExecute(t corev1.Taint) bool {
	return t.Effect == corev1.TaintEffectNoExecute && (t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable)
}
