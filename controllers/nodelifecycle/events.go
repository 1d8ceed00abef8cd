package nodelifecycle

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/node"
	"github.com/minikcm/minikcm/loop"
)

// A nodeEvent is an Event that is yet to be sent. It holds the Node, which may have left the cache by then.
type nodeEvent struct {
	node            *corev1.Node
	reason, message string
}

func (e nodeEvent) String() string { return e.reason + " of " + e.node.Name }

// setupEvents reports nodes that join, leave or stop being Ready. The Events go through a queue, since only a pass can send one.
func setupEvents(l *loop.Loop, nodes *loop.Kind[*corev1.Node]) {
	queue := loop.NewQueue(l, "node_lifecycle_controller", func(p *loop.Pass, e nodeEvent) error {
		nodes.Event(p, e.node, e.reason, "Node %s %s", e.node.Name, e.message)
		return nil
	})
	nodes.OnLaterChange(func(old, current *corev1.Node) {
		switch {
		case old == nil:
			queue.Add(nodeEvent{current, "RegisteredNode", "has joined the cluster"})
		case current == nil:
			queue.Add(nodeEvent{old, "RemovingNode", "has left the cluster"})
		case node.Ready(old) && !node.Ready(current):
			queue.Add(nodeEvent{current, "NodeNotReady", "status is now: NodeNotReady"})
		}
	})
}
