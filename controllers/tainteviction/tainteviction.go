// Package tainteviction deletes pods that do not tolerate their node's NoExecute taints, or no longer do.
//
// It reads Nodes and pods. Each deadline is worked out from what is stored, so a restart neither resets nor hastens it.
package tainteviction

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/controllers/internal/node"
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

const reason = "TaintManagerEviction"

type evictor struct {
	Config
	loop   *loop.Loop
	nodes  *loop.Kind[*corev1.Node]
	pods   *pod.Kind
	byNode loop.Index[*pod.Pod, string]
	queue  *loop.Queue[loop.Key]
	// promoted returns when this leader's loop started.
	promoted func() time.Time

	mu        sync.Mutex
	firstSeen map[types.UID]map[string]time.Time // by node, then by cause, for taints that have no timeAdded
	counting  map[loop.Key]types.UID             // pods whose time is running out
}

// Setup is the loop.
func (c Config) Setup(l *loop.Loop) {
	e := &evictor{
		Config: c, loop: l, nodes: loop.Watch(l, kinds.Nodes), pods: loop.Watch(l, pod.Resource),
		firstSeen: map[types.UID]map[string]time.Time{}, counting: map[loop.Key]types.UID{},
	}
	e.byNode = pod.ByNode(e.pods)
	e.queue = loop.NewQueue(l, "noexec_taint_pod", e.sync)
	e.promoted = sync.OnceValue(l.Now)
	e.nodes.OnChange(func(old, current *corev1.Node) {
		e.promoted() // The first call, which fixes the time, comes as the loop starts.
		e.nodeChanged(old, current)
	})
	e.pods.OnLaterChange(func(old, current *pod.Pod) {
		if old != nil && current != nil && old.NodeName == current.NodeName && old.Spec == current.Spec {
			return
		}
		changed := cmp.Or(current, old)
		if n, _ := e.nodes.Get("", changed.NodeName); len(noExecute(n)) > 0 {
			e.queue.Reset(loop.KeyOf(changed))
		}
	})
}

func noExecute(n *corev1.Node) []corev1.Taint {
	if n == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(n.Spec.Taints), func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectNoExecute })
}

// causeOf is the same for not-ready and unreachable, so that going from one to the other keeps the time.
func causeOf(taint corev1.Taint) string {
	if node.Condemning(taint) {
		return corev1.TaintNodeNotReady
	}
	return taint.Key
}

func (e *evictor) nodeChanged(old, current *corev1.Node) {
	before, after := noExecute(old), noExecute(current)
	if len(before)+len(after) == 0 || equality.Semantic.DeepEqual(before, after) && node.Ready(old) == node.Ready(current) {
		return
	}
	n := cmp.Or(current, old)
	e.mu.Lock()
	seen := map[string]time.Time{}
	for _, taint := range after {
		seen[causeOf(taint)] = cmp.Or(e.firstSeen[n.UID][causeOf(taint)], e.loop.Now())
	}
	if e.firstSeen[n.UID] = seen; len(seen) == 0 {
		delete(e.firstSeen, n.UID)
	}
	e.mu.Unlock()
	for _, p := range e.byNode.Get(n.Name) {
		e.queue.Add(loop.KeyOf(p))
	}
}

func (e *evictor) sync(p *loop.Pass, key loop.Key) error {
	victim, exists := e.pods.Get(key.Namespace, key.Name)
	if !exists || victim.Terminating() {
		e.setCounting(key, "")
		return nil
	}
	n, _ := e.nodes.Get("", victim.NodeName)
	at, doomed := e.deadline(p, victim, n)
	if !doomed {
		if e.setCounting(key, "") == victim.UID {
			e.pods.Event(p, victim, reason, "Cancelling deletion of Pod %s", key)
		}
		return nil
	}
	if e.setCounting(key, victim.UID); p.Now().Before(at) {
		p.WakeAt(at)
		if p.Rehearsal() {
			e.nodes.Explain(p, n, loop.Finding{Text: fmt.Sprintf("its taints will evict the pod %s", key), Due: at})
			e.pods.Explain(p, victim, loop.Finding{Text: "the taints of its node " + n.Name + " will evict it", Due: at})
		}
		return nil
	}
	live, _, err := e.nodes.Live(p, loop.Key{Name: victim.NodeName})
	if err != nil {
		return fmt.Errorf("checking that the node is still tainted: %w", err)
	}
	if at, doomed = e.deadline(p, victim, live); !doomed || p.Now().Before(at) {
		p.WakeAfter(5 * time.Second) // the cache is behind, and may never show what the node looked like just now
		return nil
	}
	return e.evict(p, victim)
}

func (e *evictor) setCounting(key loop.Key, uid types.UID) (before types.UID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if before, e.counting[key] = e.counting[key], uid; uid == "" {
		delete(e.counting, key)
	}
	return before
}

// deadline returns when a pod has to leave its node, which may be nil.
func (e *evictor) deadline(p *loop.Pass, victim *pod.Pod, n *corev1.Node) (at time.Time, doomed bool) {
	now := p.Now()
	contactSince := now.Add(-e.nodes.ConnectedFor())
	if !p.Rehearsal() {
		// Time as a standby does not count. While nobody led, no taint was lifted from a node that had recovered.
		contactSince = later(contactSince, e.promoted())
	}
	for _, taint := range noExecute(n) {
		if due, ends := e.evictsAt(victim, n, taint, e.addedAt(n, taint, now), contactSince); ends && (!doomed || due.Before(at)) {
			at, doomed = due, true
		}
	}
	return at, doomed
}

func (e *evictor) addedAt(n *corev1.Node, taint corev1.Taint, now time.Time) time.Time {
	if taint.TimeAdded != nil {
		return taint.TimeAdded.Time
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return cmp.Or(e.firstSeen[n.UID][causeOf(taint)], now)
}

// evict marks the pod first, so that a Job can tell this from a failure of its own. A retry does not mark it again.
// The first write of either has a precondition, which makes sure that the pod's tolerations are still those that were judged.
func (e *evictor) evict(p *loop.Pass, victim *pod.Pod) error {
	mark := pod.Disruption("DeletionByTaintManager")
	var options []loop.DeleteOption
	if victim.Condition(mark.Type) == mark {
		options = append(options, loop.IfUnchanged())
	} else {
		patch := pod.ConditionPatch(victim, mark, "The pod does not tolerate a NoExecute taint of its node", p.Now())
		patch.IfUnchanged = true
		if _, err := e.pods.Patch(p, victim, patch); err != nil {
			return fmt.Errorf("marking the pod for eviction: %w", err)
		}
		e.pods.Event(p, victim, reason, "Marking for deletion Pod %s", loop.KeyOf(victim))
	}
	if err := e.pods.Delete(p, victim, options...); err != nil {
		return fmt.Errorf("evicting the pod: %w", err)
	}
	e.setCounting(loop.KeyOf(victim), "")
	p.Logger().Info("Evicted a pod that does not tolerate its node's taints", "node", victim.NodeName)
	return nil
}
