package simulation

import (
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/loop"
)

const (
	nodeName  = "minikcm"
	heartbeat = 10 * time.Second
)

// keepNode keeps the Node registered and ready, so that the loops which look after nodes leave its pods alone.
func (k *kubelet) keepNode(l *loop.Loop) {
	nodes := loop.Watch(l, loop.Typed[*corev1.Node](loop.API{Version: "v1", Kind: "Node", Resource: "nodes"}).Where("", "metadata.name="+nodeName))
	queue := loop.NewQueue(l, "simulated_node", func(p *loop.Pass, _ loop.Key) (err error) {
		if k.nameIsTaken() {
			return errors.New("a real kubelet runs a node named " + nodeName + ", so none is simulated")
		}
		node, exists := nodes.Get("", nodeName)
		if !exists {
			labels := map[string]string{corev1.LabelHostname: nodeName, corev1.LabelOSStable: "linux"}
			node, err = nodes.Create(p, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName, Labels: labels}})
			if err != nil {
				return err
			}
		}
		var next time.Time
		node, err = nodes.UpdateStatus(p, node, func(n *corev1.Node) { next = beat(n, p.Now()) })
		if err != nil {
			return err
		}
		p.WakeAt(next)
		// Admission taints a new node, and the loop that would undo that may be off.
		_, err = nodes.Update(p, node, func(n *corev1.Node) {
			n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
		})
		return err
	})
	queue.Add(loop.Key{Name: nodeName})
	loop.Wake(nodes, queue, loop.OwnKey)
}

// beat reports the node ready if that is due, and returns when it next is.
func beat(n *corev1.Node, now time.Time) time.Time {
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "Simulated", LastTransitionTime: metav1.NewTime(now)}
	if c := n.Status.Conditions; len(c) == 1 && c[0].Status == corev1.ConditionTrue {
		ready = c[0]
	}
	if !now.Before(ready.LastHeartbeatTime.Add(heartbeat)) {
		ready.LastHeartbeatTime = metav1.NewTime(now)
	}
	n.Status.Conditions = []corev1.NodeCondition{ready}
	return ready.LastHeartbeatTime.Add(heartbeat)
}
