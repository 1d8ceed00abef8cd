package nodelifecycle

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/controllers/internal/node"
	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// podMarker makes the pods of a silent node unready, so that Services stop sending them traffic.
// A kubelet that reports NotReady still speaks for its pods, which may go on serving.
// It has a queue of its own, because a node's health must not wait behind a hundred pods.
// Each namespace on the node has its own key, because a webhook can hold or refuse one tenant's writes.
type podMarker struct {
	nodes  *loop.Kind[*corev1.Node]
	pods   *pod.Kind
	byNode loop.Index[*pod.Pod, string]
	// vouched holds the pods that their kubelet has made ready during a silence, each with the time at which that began.
	vouched *loop.Memory[time.Time]
}

func setupPodMarker(l *loop.Loop, nodes *loop.Kind[*corev1.Node]) {
	m := &podMarker{nodes: nodes, pods: loop.Watch(l, pod.Resource)}
	m.byNode = pod.ByNode(m.pods)
	m.vouched = loop.NewMemory[time.Time](m.pods)
	queue := loop.NewQueue(l, "node_lifecycle_controller_pods", m.reconcile)
	nodes.OnChange(func(old, current *corev1.Node) {
		if current != nil && silent(current) && (old == nil || !silent(old) || !silentSince(old).Equal(silentSince(current))) {
			tenant.WakeAll(queue, m.byNode.Get(current.Name))
		}
	})
	m.pods.OnLaterChange(func(old, current *pod.Pod) {
		if current == nil || !current.Ready() || old != nil && old.Ready() {
			return
		}
		switch n, exists := nodes.Get("", current.NodeName); {
		case !exists || !silent(n):
		case old == nil || old.ReadyChanged.Before(silentSince(n)): // It has not been marked, and the event may be older than the silence.
			queue.Add(tenant.Of(current))
		default: // The kubelet is back, and its node's status will follow. It would not make the pod ready a second time.
			m.vouched.Set(current, silentSince(n))
		}
	})
}

func silent(n *corev1.Node) bool { return node.Readiness(n) == corev1.ConditionUnknown }

func silentSince(n *corev1.Node) time.Time {
	return node.Condition(n, corev1.NodeReady).LastTransitionTime.Time
}

// needsMark reports whether a pod is ready on a silent node, without its kubelet's word.
func (m *podMarker) needsMark(p *pod.Pod) bool {
	n, exists := m.nodes.Get("", p.NodeName)
	if !exists || !silent(n) || !p.Ready() {
		return false
	}
	during, isVouched := m.vouched.Get(p)
	return !isVouched || !during.Equal(silentSince(n))
}

// unhealthy reports whether a node's Ready condition is False or Unknown.
func unhealthy(n *corev1.Node) bool { return !node.Ready(n) && node.Readiness(n) != "" }

func (m *podMarker) reconcile(p *loop.Pass, key tenant.OnNode) error {
	ready := slices.DeleteFunc(key.Pods(m.byNode), func(p *pod.Pod) bool { return !m.needsMark(p) })
	if len(ready) == 0 {
		return nil
	}
	// Nobody but the kubelet makes a pod ready again, so a stale cache must not decide this.
	confirmed, err := m.nodes.Confirm(p, loop.Key{Name: key.Node}, func(live *corev1.Node, found bool) bool { return found && silent(live) })
	if err != nil {
		return fmt.Errorf("checking that the node is still silent: %w", err)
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
		if !m.needsMark(ready) {
			continue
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
