package provider

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// Nodes is the cache that the cloud loops share. Providers get these objects, so they lack only the images, which are most of their size.
var Nodes = loop.Typed[*corev1.Node](kinds.Nodes.API()).Without("status.images")

// Condition returns a node's condition of a type, or the zero condition.
func Condition(node *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	if i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind }); i >= 0 {
		return node.Status.Conditions[i]
	}
	return corev1.NodeCondition{}
}

// HasTaint reports whether a node has a taint with the key.
func HasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// TaintsWithout returns a copy of a node's taints, without those that have the key.
func TaintsWithout(node *corev1.Node, key string) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool { return t.Key == key })
}
