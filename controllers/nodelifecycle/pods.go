package nodelifecycle

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/node"
	"github.com/minikcm/minikcm/controllers/internal/pod"
	"github.com/minikcm/minikcm/internal/timing"
	"github.com/minikcm/minikcm/loop"
)

// marker makes the pods of an unhealthy node unready, so that Services stop sending them traffic.
// It has a queue of its own, because a node's health must not wait behind a hundred pods.
type marker struct {
	nodes  *loop.Kind[*corev1.Node]
	pods   *pod.Kind
	byNode loop.Index[*pod.Pod, string]
}

func markPods(l *loop.Loop, nodes *loop.Kind[*corev1.Node]) {
	m := &marker{nodes: nodes, pods: loop.Watch(l, pod.Resource)}
	m.byNode = pod.ByNode(m.pods)
	queue := loop.NewQueue(l, "node_lifecycle_controller_pods", m.sync)
	nodes.OnChange(func(old, current *corev1.Node) {
		if current != nil && unhealthy(current) && (old == nil || node.Readiness(old) != node.Readiness(current)) {
			queue.Add(current.Name)
		}
	})
	// On a node that is merely not ready the kubelet lives, and may insist that a pod is ready. That is left to stand.
	m.pods.OnLaterChange(func(old, current *pod.Pod) {
		if current == nil || !current.Ready() || old != nil && old.Ready() {
			return
		}
		if n, ok := nodes.Get("", current.NodeName); ok && node.Readiness(n) == corev1.ConditionUnknown {
			queue.Add(n.Name)
		}
	})
}

func unhealthy(n *corev1.Node) bool { return !node.Ready(n) && node.Readiness(n) != "" }

func (m *marker) sync(p *loop.Pass, name string) error {
	stillUnhealthy := func() bool {
		n, ok := m.nodes.Get("", name)
		return ok && unhealthy(n)
	}
	ready := slices.DeleteFunc(m.byNode.Get(name), func(p *pod.Pod) bool { return !p.Ready() })
	if len(ready) == 0 || !stillUnhealthy() {
		return nil
	}
	// Nobody but the kubelet makes a pod ready again, so a stale cache must not decide this.
	if live, found, err := m.nodes.Live(p, loop.Key{Name: name}); !found || !unhealthy(live) {
		p.WakeAfter(timing.Recheck)
		return err
	}
	var errs []error
	for _, stranded := range ready {
		if !stillUnhealthy() {
			break
		}
		patch := pod.ConditionPatch(stranded, pod.Condition{Type: corev1.PodReady, Status: corev1.ConditionFalse}, "", p.Now())
		patch.IfUnchanged = true
		_, err := m.pods.Patch(p, stranded, patch)
		if errs = append(errs, err); err == nil {
			m.pods.Warn(p, stranded, "NodeNotReady", "Node is not ready")
		}
	}
	return errors.Join(errs...)
}
