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

// strandedPods removes the pods of a node that has vanished, and the terminating pods of one that is out of service.
type strandedPods struct {
	*collector
	byNode loop.Index[*pod.Pod, string]

	mu           sync.Mutex
	missingSince map[tenant.OnNode]time.Time
}

func (c *collector) collectStranded(l *loop.Loop) {
	s := &strandedPods{collector: c, byNode: pod.ByNode(c.pods), missingSince: map[tenant.OnNode]time.Time{}}
	queue := loop.NewQueue(l, "orphaned_pods_nodes", s.sync)
	c.nodes.OnLaterChange(func(old, current *corev1.Node) {
		if old != nil && current != nil && !writtenOff(current) {
			return
		}
		pods := s.byNode.Get(cmp.Or(current, old).Name)
		// A key that is busy or backing off may not get a pass before the node goes again.
		for _, p := range pods {
			s.noteMissing(tenant.Of(p), false, l.Now())
		}
		tenant.WakeAll(queue, pods)
	})
	c.pods.OnChange(func(_, p *pod.Pod) {
		if p == nil || p.NodeName == "" {
			return
		}
		if n, exists := c.nodes.Get("", p.NodeName); !exists || p.Terminating() && writtenOff(n) {
			queue.Add(tenant.Of(p))
		}
	})
}

func writtenOff(n *corev1.Node) bool { return node.OutOfService(n) && !node.Ready(n) }

func (s *strandedPods) sync(p *loop.Pass, key tenant.OnNode) error {
	n, exists := s.nodes.Get("", key.Node)
	doomed := slices.DeleteFunc(key.Pods(s.byNode), func(p *pod.Pod) bool {
		return dealtWith(p) || exists && (!p.Terminating() || !writtenOff(n))
	})
	since := s.noteMissing(key, !exists && len(doomed) > 0, p.Now())
	if len(doomed) == 0 {
		return nil
	}
	if end := since.Add(quarantine); !exists && p.Now().Before(end) {
		p.WakeAt(end)
		for _, stranded := range doomed {
			s.pods.Explain(p, stranded, loop.Finding{Text: "its node " + key.Node + " does not exist, so it will be deleted", Due: end})
		}
		return nil
	}
	live, found, err := s.nodes.Live(p, loop.Key{Name: key.Node})
	if err != nil {
		return fmt.Errorf("checking on the node: %w", err)
	}
	if found != exists || found && !writtenOff(live) {
		p.WakeAfter(quarantine) // The cache is behind.
		return nil
	}
	if err := loop.Parallel(doomed, func(doomed *pod.Pod) error { return s.remove(p, doomed, !exists) }); err != nil {
		return err
	}
	p.Logger().Info("Removed the pods of a node that is gone or out of service", "pods", len(doomed))
	s.noteMissing(key, false, p.Now())
	return nil
}

func (s *strandedPods) noteMissing(key tenant.OnNode, missing bool, now time.Time) (since time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !missing {
		delete(s.missingSince, key)
		return time.Time{}
	}
	s.missingSince[key] = cmp.Or(s.missingSince[key], now)
	return s.missingSince[key]
}
