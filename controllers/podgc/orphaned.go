package podgc

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/node"
	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// quarantine is how long a node has to be missing, since a kubelet may register again.
const quarantine = 40 * time.Second

// orphanedPods removes the pods of a node that has vanished, and the terminating pods of one that is out of service.
type orphanedPods struct {
	*collector
	byNode  loop.Index[*pod.Pod, string]
	missing missingNodes
}

func (c *collector) collectOrphaned(l *loop.Loop) {
	o := &orphanedPods{collector: c, byNode: pod.ByNode(c.pods), missing: missingNodes{since: map[tenant.OnNode]time.Time{}}}
	queue := loop.NewQueue(l, "orphaned_pods_nodes", o.reconcile)
	c.nodes.OnLaterChange(func(old, current *corev1.Node) {
		if old != nil && current != nil && !isShutDown(current) {
			return
		}
		pods := o.byNode.Get(cmp.Or(current, old).Name)
		// The quarantine is reset here, because a key that is busy or backing off may get no pass before the node goes again.
		for _, p := range pods {
			o.missing.forget(tenant.Of(p))
		}
		tenant.WakeAll(queue, pods)
	})
	c.pods.OnChange(func(_, p *pod.Pod) {
		if p == nil || p.NodeName == "" {
			return
		}
		if n, exists := c.nodes.Get("", p.NodeName); !exists || p.Terminating() && isShutDown(n) {
			queue.Add(tenant.Of(p))
		}
	})
	loop.Explainer(c.pods, o.explain)
}

// isShutDown reports whether a node is not Ready, and an operator has declared it out of service.
func isShutDown(n *corev1.Node) bool { return node.OutOfService(n) && !node.Ready(n) }

// isOrphaned reports whether no kubelet will remove a pod. Its node is nil if that does not exist.
func isOrphaned(p *pod.Pod, n *corev1.Node) bool {
	return !onlyFinalizersRemain(p) && (n == nil || p.Terminating() && isShutDown(n))
}

func (o *orphanedPods) reconcile(p *loop.Pass, key tenant.OnNode) error {
	n, exists := o.nodes.Get("", key.Node)
	orphans := slices.DeleteFunc(key.Pods(o.byNode), func(p *pod.Pod) bool { return !isOrphaned(p, n) })
	if exists || len(orphans) == 0 {
		o.missing.forget(key)
	}
	if len(orphans) == 0 {
		return nil
	}
	if !exists {
		end := o.missing.note(key, p.Now()).Add(quarantine)
		if p.Now().Before(end) {
			p.WakeAt(end)
			return nil
		}
	}
	confirmed, err := o.nodes.Confirm(p, loop.Key{Name: key.Node}, func(live *corev1.Node, found bool) bool {
		return found == exists && (!found || isShutDown(live))
	})
	if err != nil {
		return fmt.Errorf("checking that the node is still gone or out of service: %w", err)
	}
	if !confirmed {
		return nil
	}
	if exists {
		p = p.Because("NodeOutOfService", o.nodes.Cause(n), "it was being deleted, and its node is tainted as out of service")
	} else {
		p = p.Because("NodeMissing", loop.CauseAt(o.nodes.API(), loop.Key{Name: key.Node}).Deleted(), "its node does not exist")
	}
	if err := loop.Parallel(orphans, func(orphan *pod.Pod) error { return o.remove(p, orphan, !exists) }); err != nil {
		return err
	}
	o.missing.forget(key)
	return nil
}

// missingNodes remembers since when a namespace has had pods on a node that does not exist.
// It is no [loop.Memory], because there is no object to keep the time with.
type missingNodes struct {
	mu    sync.Mutex
	since map[tenant.OnNode]time.Time
}

// note records the present time unless there is an earlier one, and returns what is recorded.
func (m *missingNodes) note(key tenant.OnNode, now time.Time) time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.since[key] = cmp.Or(m.since[key], now)
	return m.since[key]
}

func (m *missingNodes) get(key tenant.OnNode) (since time.Time, missing bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	since, missing = m.since[key]
	return since, missing
}

func (m *missingNodes) forget(key tenant.OnNode) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.since, key)
}
