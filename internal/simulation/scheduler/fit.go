package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// A candidate is a pod that wants a node.
type candidate struct {
	pod             *corev1.Pod
	volumes         volumes
	lenient         bool
	namespaceLabels func(namespace string) map[string]string
}

// A check returns why a node does not fit, in the scheduler's words, or "".
type check func(*corev1.Node) string

// choose returns the emptiest node that fits or, if none does, the message of the pod's condition.
func choose(c candidate, nodes []*corev1.Node, placed *placements) (chosen *corev1.Node, verdict string) {
	if len(nodes) == 0 {
		return nil, "no nodes available to schedule pods"
	}
	checks := []check{c.toleratesNode, c.volumes.fit}
	if !c.lenient {
		checks = append(checks, c.selectsNode, c.hasFreePorts(placed), c.hasRoom(placed))
		checks = append(checks, c.neighbourChecks(nodes, placed)...)
	}
	var fitting []*corev1.Node
	refusals := map[string]int{}
	for _, node := range nodes {
		if reason := firstRefusal(checks, node); reason != "" {
			refusals[reason]++
		} else {
			fitting = append(fitting, node)
		}
	}
	if len(fitting) > 0 {
		pods := func(n *corev1.Node) int64 { return new(placed.used[n.Name][corev1.ResourcePods]).Value() }
		return slices.MinFunc(fitting, func(a, b *corev1.Node) int { return cmp.Or(cmp.Compare(pods(a), pods(b)), cmp.Compare(a.Name, b.Name)) }), ""
	}
	var counted []string
	for _, reason := range slices.Sorted(maps.Keys(refusals)) {
		counted = append(counted, fmt.Sprint(refusals[reason], " ", reason))
	}
	return nil, fmt.Sprintf("0/%d nodes are available: %s.", len(nodes), strings.Join(counted, ", "))
}

func firstRefusal(checks []check, node *corev1.Node) string {
	for _, check := range checks {
		if reason := check(node); reason != "" {
			return reason
		}
	}
	return ""
}

func (c candidate) toleratesNode(node *corev1.Node) string {
	tolerates := func(taint corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectPreferNoSchedule ||
			scheduling.TolerationsTolerateTaint(klog.Logger{}, c.pod.Spec.Tolerations, &taint, true)
	}
	switch {
	case node.Spec.Unschedulable && !tolerates(corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}):
		return "node(s) were unschedulable"
	case slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return !tolerates(t) }):
		return "node(s) had untolerated taint(s)"
	default:
		return ""
	}
}

func (c candidate) selectsNode(node *corev1.Node) string {
	// The error is of a term that validation has let pass and that cannot be parsed. Such a term matches nothing.
	if matches, _ := nodeaffinity.GetRequiredNodeAffinity(c.pod).Match(node); !matches {
		return "node(s) didn't match Pod's node affinity/selector"
	}
	return ""
}

func (c candidate) hasRoom(placed *placements) check {
	requests := requestsOf(c.pod)
	return func(node *corev1.Node) string {
		for _, name := range slices.Sorted(maps.Keys(requests)) {
			requested, free := requests[name], node.Status.Allocatable[name].DeepCopy()
			free.Sub(placed.used[node.Name][name])
			switch {
			case requested.IsZero() || requested.Cmp(free) <= 0:
			case name == corev1.ResourcePods:
				return "Too many pods"
			default:
				return "Insufficient " + string(name)
			}
		}
		return ""
	}
}

func (c candidate) hasFreePorts(placed *placements) check {
	wanted := hostPorts(c.pod)
	taken := map[string]bool{}
	for _, other := range placed.demanding {
		if slices.ContainsFunc(hostPorts(other.pod), func(port hostPort) bool { return slices.Contains(wanted, port) }) {
			taken[other.node] = true
		}
	}
	return func(node *corev1.Node) string {
		if taken[node.Name] {
			return "node(s) didn't have free ports for the requested pod ports"
		}
		return ""
	}
}

type hostPort struct {
	number   int32
	protocol corev1.Protocol
}

func hostPorts(pod *corev1.Pod) (ports []hostPort) {
	for _, c := range pod.Spec.Containers {
		for _, port := range c.Ports {
			if port.HostPort != 0 {
				ports = append(ports, hostPort{port.HostPort, port.Protocol})
			}
		}
	}
	return ports
}
