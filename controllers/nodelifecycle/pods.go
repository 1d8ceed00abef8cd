package nodelifecycle

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/controllers/internal/node"
	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// podMarker makes the pods of an unhealthy node unready, so that Services stop sending them traffic.
// It has a queue of its own, because a node's health must not wait behind a hundred pods.
// Each namespace on the node has its own key, because a webhook can hold or refuse one tenant's writes.
type podMarker struct {
	nodes  *loop.Kind[*corev1.Node]
	pods   *pod.Kind
	byNode loop.Index[*pod.Pod, string]
}

func setupPodMarker(l *loop.Loop, nodes *loop.Kind[*corev1.Node]) {
	m := &podMarker{nodes: nodes, pods: loop.Watch(l, pod.Resource)}
	m.byNode = pod.ByNode(m.pods)
	queue := loop.NewQueue(l, "node_lifecycle_controller_pods", m.reconcile)
	nodes.OnChange(func(old, current *corev1.Node) {
		if current != nil && unhealthy(current) && (old == nil || node.Readiness(old) != node.Readiness(current)) {
			tenant.WakeAll(queue, m.byNode.Get(current.Name))
		}
	})
	// A pod that turns Ready is marked again only on an unreachable node. On a NotReady node the kubelet still runs, and it knows best.
	m.pods.OnLaterChange(func(old, current *pod.Pod) {
		if current == nil || !current.Ready() || old != nil && old.Ready() {
			return
		}
		if n, ok := nodes.Get("", current.NodeName); ok && node.Readiness(n) == corev1.ConditionUnknown {
			queue.Add(tenant.Of(current))
		}
	})
}

// unhealthy reports whether a node's Ready condition is False or Unknown.
func unhealthy(n *corev1.Node) bool { return !node.Ready(n) && node.Readiness(n) != "" }

func (m *podMarker) stillUnhealthy(name string) bool {
	n, ok := m.nodes.Get("", name)
	return ok && unhealthy(n)
}

func (m *podMarker) reconcile(p *loop.Pass, key tenant.OnNode) error {
	ready := slices.DeleteFunc(key.Pods(m.byNode), func(p *pod.Pod) bool { return !p.Ready() })
	if len(ready) == 0 || !m.stillUnhealthy(key.Node) {
		return nil
	}
	// Nobody but the kubelet makes a pod ready again, so a stale cache must not decide this.
	confirmed, err := m.nodes.Confirm(p, loop.Key{Name: key.Node}, func(live *corev1.Node, found bool) bool { return found && unhealthy(live) })
	if err != nil {
		return fmt.Errorf("checking that the node is still unhealthy: %w", err)
	}
	if !confirmed {
		return nil
	}
	// A webhook may be slow for one workload alone, so workloads do not wait for each other.
	return loop.Parallel(byController(ready), func(replicas []*pod.Pod) error { return m.mark(p, replicas) })
}

// byController groups pods by their controller. Those that have none form one group.
func byController(pods []*pod.Pod) [][]*pod.Pod {
	groups := map[types.UID][]*pod.Pod{}
	for _, p := range pods {
		var uid types.UID
		if ref := loop.ControllerOf(p); ref != nil {
			uid = ref.UID
		}
		groups[uid] = append(groups[uid], p)
	}
	return slices.Collect(maps.Values(groups))
}

// mark takes one pod at a time, so that it can stop if the node recovers.
func (m *podMarker) mark(p *loop.Pass, pods []*pod.Pod) error {
	var errs []error
	for _, ready := range pods {
		if !m.stillUnhealthy(ready.NodeName) {
			break
		}
		patch := pod.ConditionPatch(ready, pod.Condition{Type: corev1.PodReady, Status: corev1.ConditionFalse}, "", p.Now())
		patch.IfUnchanged = true
		if _, err := m.pods.Patch(p, ready, patch); err != nil {
			errs = append(errs, fmt.Errorf("marking %s as not ready: %w", ready.Name, err))
			continue
		}
		m.pods.Warn(p, ready, "NodeNotReady", "Node is not ready")
	}
	return errors.Join(errs...)
}
