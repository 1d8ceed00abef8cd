package nodelifecycle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/node"
)

// mirrors pairs each condition with the NoSchedule taint that stands for it.
var mirrors = []struct {
	condition corev1.NodeConditionType
	status    corev1.ConditionStatus
	taint     string
}{
	{corev1.NodeReady, corev1.ConditionFalse, corev1.TaintNodeNotReady},
	{corev1.NodeReady, corev1.ConditionUnknown, corev1.TaintNodeUnreachable},
	{corev1.NodeMemoryPressure, corev1.ConditionTrue, corev1.TaintNodeMemoryPressure},
	{corev1.NodeDiskPressure, corev1.ConditionTrue, corev1.TaintNodeDiskPressure},
	{corev1.NodePIDPressure, corev1.ConditionTrue, corev1.TaintNodePIDPressure},
	{corev1.NodeNetworkUnavailable, corev1.ConditionTrue, corev1.TaintNodeNetworkUnavailable},
}

// permission says whether an unhealthy node may keep a NoExecute taint, and whether it may get one.
type permission struct{ keep, add bool }

// taintsFor returns the taints that a node should have. Those that stay keep their place and their time.
func taintsFor(n *corev1.Node, allowed permission, now time.Time) []corev1.Taint {
	taints := slices.Clone(n.Spec.Taints)
	set := func(key string, effect corev1.TaintEffect, wanted bool, added *metav1.Time) {
		same := func(t corev1.Taint) bool { return t.Key == key && t.Effect == effect }
		if !wanted {
			taints = slices.DeleteFunc(taints, same)
		} else if !slices.ContainsFunc(taints, same) {
			taints = append(taints, corev1.Taint{Key: key, Effect: effect, TimeAdded: added})
		}
	}
	stamp := &metav1.Time{Time: now}
	for _, m := range mirrors {
		set(m.taint, corev1.TaintEffectNoSchedule, node.Condition(n, m.condition).Status == m.status, stamp)
	}
	set(corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule, n.Spec.Unschedulable, stamp)

	readiness, evict := node.Readiness(n), allowed.add
	if readiness == "" {
		return taints
	}
	// Going from not-ready to unreachable or back keeps the time, so that a node which flaps between them is still evicted.
	if i := slices.IndexFunc(taints, node.IsUnhealthyNoExecute); i >= 0 {
		evict = allowed.keep
		if taints[i].TimeAdded != nil {
			stamp = taints[i].TimeAdded
		}
	}
	set(corev1.TaintNodeNotReady, corev1.TaintEffectNoExecute, evict && readiness == corev1.ConditionFalse, stamp)
	set(corev1.TaintNodeUnreachable, corev1.TaintEffectNoExecute, evict && readiness == corev1.ConditionUnknown, stamp)
	return taints
}

// hasNoExecuteTaint reports whether a node has the not-ready or the unreachable taint that evicts pods.
func hasNoExecuteTaint(n *corev1.Node) bool {
	return slices.ContainsFunc(n.Spec.Taints, node.IsUnhealthyNoExecute)
}

// legacyLabels returns the beta labels for the OS and the architecture that differ from the stable ones.
func legacyLabels(n *corev1.Node) map[string]string {
	changes := map[string]string{}
	for _, key := range [...]string{corev1.LabelOSStable, corev1.LabelArchStable} {
		value, labelled := n.Labels[key]
		if beta, exists := n.Labels["beta."+key]; labelled && (!exists || beta != value) {
			changes["beta."+key] = value
		}
	}
	return changes
}
