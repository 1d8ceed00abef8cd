package nodelifecycle

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop"
)

var eventFormats = map[string]string{
	"RegisteredNode": "Node %s has joined the cluster",
	"RemovingNode":   "Node %s has left the cluster",
	"NodeNotReady":   "Node %s status is now: NodeNotReady",
}

// report queues an event, since only a pass can send one.
func (c *controller) report(n *corev1.Node, reason string) {
	c.withRecord(n.Name, n.UID, func(r *record) { r.events = append(r.events, reason) })
	c.queue.Add(n.Name)
}

func (c *controller) flushEvents(p *loop.Pass, name string, exists bool) {
	c.withRecord(name, "", func(r *record) {
		for _, reason := range r.events {
			c.nodes.Event(p, r.node, reason, eventFormats[reason], name)
		}
		if _, back := c.nodes.Get("", name); !exists && !back {
			delete(c.records, name)
		}
		r.events = nil
	})
}
