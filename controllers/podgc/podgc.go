// Package podgc removes pods that no kubelet will: those of a node that has vanished or is out of service,
// those deleted before they were scheduled, and the oldest finished ones once there are too many.
//
// It reads Nodes and pods. A pod that has not finished is first made to fail, so that its owner can count it.
package podgc

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/kinds"
	"github.com/minikcm/minikcm/controllers/internal/node"
	"github.com/minikcm/minikcm/controllers/internal/pod"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/loop"
)

// Config holds the loop's settings.
type Config struct {
	// TerminatedThreshold is how many finished pods are kept. With 0 or less, all are.
	TerminatedThreshold int32
}

const (
	// quarantine is how long a node has to be missing, since a kubelet may register again.
	quarantine = 40 * time.Second
	// trimBatch gathers pods that finish, because each trim sorts them all.
	trimBatch = 5 * time.Second
)

type group int

const (
	finished group = iota
	unscheduledAndTerminating
)

type collector struct {
	Config
	nodes  *loop.Kind[*corev1.Node]
	pods   *pod.Kind
	byNode loop.Index[*pod.Pod, string]
	groups loop.Index[*pod.Pod, group]

	mu           sync.Mutex
	missingSince map[string]time.Time
}

// Setup is the loop.
func (cfg Config) Setup(l *loop.Loop) {
	c := &collector{Config: cfg, nodes: loop.Watch(l, kinds.Nodes), pods: loop.Watch(l, pod.Resource), missingSince: map[string]time.Time{}}
	c.byNode, c.groups = pod.ByNode(c.pods), loop.NewIndex(c.pods, "podgc", groupsOf)
	nodes, groups := loop.NewQueue(l, "orphaned_pods_nodes", c.syncNode), loop.NewQueue(l, "podgc", c.syncGroup)
	c.nodes.OnLaterChange(func(old, current *corev1.Node) {
		if old == nil || current == nil || writtenOff(current) {
			nodes.Add(cmp.Or(current, old).Name)
		}
	})
	c.pods.OnChange(func(_, p *pod.Pod) {
		if p == nil {
			return
		}
		if n, exists := c.nodes.Get("", p.NodeName); p.NodeName != "" && (!exists || p.Terminating() && writtenOff(n)) {
			nodes.Add(p.NodeName)
		}
		for _, g := range groupsOf(p) {
			if g != finished {
				groups.Add(g)
			} else if c.excess() > 0 {
				groups.AddAfter(g, trimBatch)
			}
		}
	})
}

func groupsOf(p *pod.Pod) []group {
	switch {
	case p.Finished() && !p.Terminating():
		return []group{finished}
	case p.NodeName == "" && p.Terminating() && !dealtWith(p):
		return []group{unscheduledAndTerminating}
	default:
		return nil
	}
}

// dealtWith reports whether only a finalizer holds the pod.
func dealtWith(p *pod.Pod) bool {
	return p.Finished() && p.Terminating() && ptr.Deref(p.Deletion.GracePeriodSeconds, 0) == 0
}

func writtenOff(n *corev1.Node) bool { return node.OutOfService(n) && !node.Ready(n) }

func (c *collector) excess() int {
	if c.TerminatedThreshold <= 0 {
		return 0
	}
	return c.groups.Count(finished) - int(c.TerminatedThreshold)
}

func (c *collector) syncGroup(p *loop.Pass, g group) error {
	pods := c.groups.Get(g)
	if g == finished {
		pods = surplus(pods, int(c.TerminatedThreshold))
	}
	return loop.Parallel(pods, func(doomed *pod.Pod) error { return c.remove(p, doomed, false) })
}

// surplus returns the finished pods beyond those to keep: evicted ones first, and then the oldest.
func surplus(pods []*pod.Pod, keep int) []*pod.Pod {
	rank := func(p *pod.Pod) int {
		if p.Phase == corev1.PodFailed && p.Reason == "Evicted" {
			return 0
		}
		return 1
	}
	slices.SortFunc(pods, func(a, b *pod.Pod) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name))
	})
	return pods[:max(len(pods)-keep, 0)]
}

func (c *collector) syncNode(p *loop.Pass, name string) error {
	n, exists := c.nodes.Get("", name)
	doomed := slices.DeleteFunc(c.byNode.Get(name), func(p *pod.Pod) bool {
		return dealtWith(p) || exists && (!p.Terminating() || !writtenOff(n))
	})
	since := c.noteMissing(name, !exists && len(doomed) > 0, p.Now())
	if len(doomed) == 0 {
		return nil
	}
	if end := since.Add(quarantine); !exists && p.Now().Before(end) {
		p.WakeAt(end)
		for _, stranded := range doomed {
			c.pods.Explain(p, stranded, loop.Finding{Text: "its node " + name + " does not exist, so it will be deleted", Due: end})
		}
		return nil
	}
	live, found, err := c.nodes.Live(p, loop.Key{Name: name})
	if err != nil {
		return fmt.Errorf("checking on the node: %w", err)
	}
	if found != exists || found && !writtenOff(live) {
		p.WakeAfter(quarantine) // the cache is behind
		return nil
	}
	p.Logger().Info("Removing the pods of a node that is gone or out of service", "pods", len(doomed))
	if err := loop.Parallel(doomed, func(doomed *pod.Pod) error { return c.remove(p, doomed, !exists) }); err != nil {
		return err
	}
	c.noteMissing(name, false, p.Now())
	return nil
}

func (c *collector) noteMissing(name string, missing bool, now time.Time) (since time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !missing {
		delete(c.missingSince, name)
		return time.Time{}
	}
	c.missingSince[name] = cmp.Or(c.missingSince[name], now)
	return c.missingSince[name]
}

func (c *collector) remove(p *loop.Pass, doomed *pod.Pod, nodeIsGone bool) error {
	if !doomed.Finished() {
		status := loop.Fields{"phase": corev1.PodFailed, "observedGeneration": doomed.Generation}
		if nodeIsGone {
			status["conditions"] = pod.ConditionFields(doomed, pod.Disruption("DeletionByPodGC"), "The pod's node no longer exists", p.Now())
		}
		// The precondition keeps a pod that has just succeeded from being called failed.
		_, err := c.pods.Patch(p, doomed, loop.Patch{Subresource: "status", Strategic: true, IfUnchanged: true, Fields: loop.Fields{"status": status}})
		if err != nil && !kube.Absent(err) { // A webhook can refuse with a 404 too, and the pod must not go unmarked.
			return fmt.Errorf("marking %s as failed: %w", loop.KeyOf(doomed), err)
		}
	}
	return c.pods.Delete(p, doomed, loop.AtOnce())
}
