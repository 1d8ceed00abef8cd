package daemonset

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// fit is how well a node suits a DaemonSet.
type fit uint8

const (
	absent    fit = iota // There is no such node.
	unfit                // A pod there must go.
	tolerable            // A pod there may stay, but none is started.
	wanted               // It is to have a pod.
)

// placement returns the function that judges nodes for a template. It takes nil for a node that does not exist.
func placement(spec *corev1.PodSpec) func(*corev1.Node) fit {
	affinity, tolerated := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity), tolerations(spec)
	return func(node *corev1.Node) fit {
		if node == nil {
			return absent
		}
		// A term that is malformed matches no node, as for the scheduler.
		if matches, _ := affinity.Match(node); !matches || spec.NodeName != "" && spec.NodeName != node.Name {
			return unfit
		}
		result := wanted
		for _, taint := range node.Spec.Taints {
			switch {
			case scheduling.TolerationsTolerateTaint(klog.Logger{}, tolerated, &taint, true):
			case taint.Effect == corev1.TaintEffectNoExecute:
				return unfit
			case taint.Effect == corev1.TaintEffectNoSchedule:
				result = tolerable
			}
		}
		return result
	}
}

// tolerations adds to a template's own those that keep a daemon on a node in trouble.
func tolerations(spec *corev1.PodSpec) []corev1.Toleration {
	all := slices.Clone(spec.Tolerations)
	add := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			forever := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
			if i := slices.IndexFunc(all, func(t corev1.Toleration) bool { return t.MatchToleration(&forever) }); i >= 0 {
				all[i] = forever
			} else {
				all = append(all, forever)
			}
		}
	}
	add(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	add(corev1.TaintEffectNoSchedule,
		corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if spec.HostNetwork {
		add(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	return all
}
