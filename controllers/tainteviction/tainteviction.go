// Package tainteviction deletes pods that do not tolerate their node's NoExecute taints, or no longer do.
//
// It reads Nodes and pods. It gives a pod the condition DisruptionTarget and then deletes it, after a live read has shown that
// the node is still tainted. Each deadline is worked out from what is stored, so a restart neither resets nor hastens it.
package tainteviction

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/minikcm/minikcm/controllers/internal/eviction"
	"github.com/minikcm/minikcm/controllers/internal/node"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// Config holds the loop's settings.
type Config struct {
	// DefaultToleration, unless it is nil, takes the place of the 300 seconds for which
	// the API server lets a pod tolerate a node that is not ready or unreachable.
	DefaultToleration *time.Duration
	// NodeGracePeriod is how long a node may be silent.
	NodeGracePeriod time.Duration
}

// staleNodeRetry is how soon a pod is looked at again if the API server's Node differs from the cached one.
const staleNodeRetry = 5 * time.Second

type controller struct {
	Config
	loop       *loop.Loop
	nodes      *loop.Kind[*corev1.Node]
	pods       *pod.Kind
	podsByNode loop.Index[*pod.Pod, string]
	evictor    *eviction.Evictor
	queue      *loop.Queue[loop.Key]

	// firstSeen stands in for the timeAdded of a node's taints that have none.
	firstSeen *loop.Memory[taintTimes]
}

// Setup watches Nodes for NoExecute taints, and reconciles the pods of those that have any.
func (cfg Config) Setup(l *loop.Loop) {
	c := &controller{Config: cfg, loop: l, nodes: loop.Watch(l, kinds.Nodes), pods: loop.Watch(l, pod.Resource)}
	c.podsByNode = pod.ByNode(c.pods)
	c.firstSeen = loop.NewMemory[taintTimes](c.nodes)
	c.evictor = eviction.New(c.pods, eviction.Wording{
		EventReason: "TaintManagerEviction", ConditionReason: "DeletionByTaintManager",
		Message: "The pod does not tolerate a NoExecute taint of its node",
	})
	c.queue = loop.NewQueue(l, "noexec_taint_pod", c.reconcile)
	c.nodes.OnChange(c.nodeChanged)
	c.pods.OnLaterChange(c.podChanged)
	loop.Explainer(c.pods, c.explain)
}

func (c *controller) reconcile(p *loop.Pass, key loop.Key) error {
	target, exists := c.pods.Get(key.Namespace, key.Name)
	if !exists || c.evictor.HasEvicted(target) {
		return nil
	}
	n, _ := c.nodes.Get("", target.NodeName)
	at, evicts := c.deadline(target, n, p.Now())
	if !evicts {
		c.evictor.Cancel(p, target)
		return nil
	}
	c.evictor.Schedule(target)
	if p.Now().Before(at) {
		p.WakeAt(at)
		return nil
	}
	confirmed, err := c.nodes.Confirm(p, loop.Key{Name: target.NodeName}, func(live *corev1.Node, _ bool) bool {
		at, evicts := c.deadline(target, live, p.Now())
		return evicts && !p.Now().Before(at)
	})
	if err != nil {
		return fmt.Errorf("checking that the node is still tainted: %w", err)
	}
	if !confirmed {
		p.WakeAfter(staleNodeRetry)
		return nil
	}
	return c.evictor.Evict(p.Because("NodeTainted", c.nodes.Cause(n), "it may not stay under its node's %s", describeTaints(n)), target)
}

func describeTaints(n *corev1.Node) string {
	var taints []string
	for _, taint := range noExecuteTaints(n) {
		text := "taint " + taint.ToString()
		if taint.TimeAdded != nil {
			text += ", added at " + taint.TimeAdded.UTC().Format(time.RFC3339)
		}
		taints = append(taints, text)
	}
	return strings.Join(taints, " and ")
}

// deadline returns when a pod has to leave its node. The node is nil if it is gone.
func (c *controller) deadline(target *pod.Pod, n *corev1.Node, now time.Time) (at time.Time, evicts bool) {
	if n == nil {
		return time.Time{}, false
	}
	// Time as a standby does not count as contact. While nobody led, no taint was lifted from a node that had recovered.
	contactSince := timing.Latest(now.Add(-c.nodes.ConnectedFor()), c.loop.LeadingSince())
	firstSeen, _ := c.firstSeen.Get(n)
	return c.earliestEviction(target, n, firstSeen.updated(noExecuteTaints(n), now), contactSince)
}

func (c *controller) nodeChanged(old, current *corev1.Node) {
	before, after := noExecuteTaints(old), noExecuteTaints(current)
	if len(before) == 0 && len(after) == 0 {
		return
	}
	if equality.Semantic.DeepEqual(before, after) && node.Ready(old) == node.Ready(current) {
		return
	}
	n := cmp.Or(current, old)
	c.firstSeen.Update(n, func(times taintTimes) taintTimes { return times.updated(after, c.loop.Now()) })
	for _, p := range c.podsByNode.Get(n.Name) {
		c.queue.Add(loop.KeyOf(p))
	}
}

func (c *controller) podChanged(old, current *pod.Pod) {
	if old != nil && current != nil && old.NodeName == current.NodeName && old.Spec == current.Spec {
		return
	}
	changed := cmp.Or(current, old)
	if n, _ := c.nodes.Get("", changed.NodeName); len(noExecuteTaints(n)) > 0 {
		c.queue.Reset(loop.KeyOf(changed))
	}
}
