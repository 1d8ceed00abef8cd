package nodes

import (
	"errors"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/internal/simulation/rules"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

const (
	heartbeatPeriod = 10 * time.Second
	leaseSeconds    = 40
	// leastPause is on the real clock. Without it, skipping a day would take 8,640 heartbeats for each node.
	leastPause = 200 * time.Millisecond
)

type heart struct {
	nodes  *loop.Kind[*corev1.Node]
	leases *loop.Kind[*coordinationv1.Lease]
	queue  *loop.Queue[loop.Key]
	beatAt *loop.Memory[time.Time] // on the real clock
}

// Setup keeps each simulated node alive, unless a rule has silenced it. A node that is deleted stays away, as a real one does.
func Setup(l *loop.Loop) {
	h := &heart{nodes: loop.Watch(l, Resource), leases: loop.Watch(l, kinds.Leases)}
	h.beatAt = loop.NewMemory[time.Time](h.nodes)
	h.queue = loop.Reconcile(h.nodes, "simulated_nodes", h.sync)
	rules.WarnOfMalformed(l, h.nodes)
}

func (h *heart) sync(p *loop.Pass, node *corev1.Node) error {
	if rules.IsSilent(node) {
		return nil
	}
	return errors.Join(h.report(p, node), h.renewLease(p, node))
}

func (h *heart) report(p *loop.Pass, node *corev1.Node) error {
	node, err := h.nodes.UpdateStatus(p, node, func(n *corev1.Node) { reportHealth(n, p.Now()) })
	if err != nil || !IsReady(node) {
		return err
	}
	// Admission taints a new node, and the test may have left out the loop that would undo that.
	_, err = h.nodes.Update(p, node, func(n *corev1.Node) { n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, IsNotReadyTaint) })
	return err
}

// IsNotReadyTaint reports whether a taint is the one that admission gives a new node.
func IsNotReadyTaint(t corev1.Taint) bool {
	return t.Key == corev1.TaintNodeNotReady && t.Effect == corev1.TaintEffectNoSchedule
}

// IsReady reports whether a node's Ready condition is true.
func IsReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

var healthy = []corev1.NodeCondition{
	{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory"},
	{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure"},
	{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID"},
	{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"},
}

// reportHealth sets the kubelet's conditions that are missing or Unknown. One that a test has set to True or False stays.
func reportHealth(node *corev1.Node, now time.Time) {
	for _, c := range healthy {
		c.Message = "The node is simulated."
		c.LastHeartbeatTime, c.LastTransitionTime = metav1.NewTime(now), metav1.NewTime(now)
		i := slices.IndexFunc(node.Status.Conditions, func(other corev1.NodeCondition) bool { return other.Type == c.Type })
		if i < 0 {
			node.Status.Conditions = append(node.Status.Conditions, c)
		} else if node.Status.Conditions[i].Status == corev1.ConditionUnknown {
			node.Status.Conditions[i] = c
		}
	}
}

// renewLease asks for its next pass with AddAfter, since a deadline would make each skip of time stop every ten seconds.
func (h *heart) renewLease(p *loop.Pass, node *corev1.Node) (err error) {
	lease, exists := h.leases.Get(corev1.NamespaceNodeLease, node.Name)
	if exists && lease.Labels[Label] == "" {
		return loop.BadInput(errors.New("another program keeps the node's Lease, so the simulation sends no heartbeat"))
	}
	if exists && lease.Spec.RenewTime != nil {
		last, _ := h.beatAt.Get(node)
		age := p.Now().Sub(lease.Spec.RenewTime.Time).Abs() // An earlier simulation may have skipped ahead.
		if wait := max(heartbeatPeriod-age, leastPause-time.Since(last)); wait > 0 {
			h.queue.AddAfter(loop.KeyOf(node), wait)
			return nil
		}
	}
	spec := coordinationv1.LeaseSpec{
		HolderIdentity: &node.Name, LeaseDurationSeconds: new(int32(leaseSeconds)), RenewTime: new(metav1.NewMicroTime(p.Now())),
	}
	owners := []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}}
	if exists {
		_, err = h.leases.Update(p, lease, func(l *coordinationv1.Lease) { l.Spec, l.OwnerReferences = spec, owners })
	} else {
		meta := metav1.ObjectMeta{
			Namespace: corev1.NamespaceNodeLease, Name: node.Name, Labels: map[string]string{Label: "true"}, OwnerReferences: owners,
		}
		_, err = h.leases.Create(p, &coordinationv1.Lease{ObjectMeta: meta, Spec: spec})
	}
	h.beatAt.Set(node, time.Now())
	h.queue.AddAfter(loop.KeyOf(node), heartbeatPeriod)
	return err
}
