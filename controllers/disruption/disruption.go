// Package disruption works out how many of each PodDisruptionBudget's pods may be evicted.
//
// It reads budgets, pods and the sizes of their owners, and writes the budgets' status. It also
// clears the DisruptionTarget condition of a pod that was marked for a deletion which never came.
package disruption

import (
	"cmp"
	"errors"
	"reflect"
	"sync"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/minikcm/minikcm/controllers/internal/kinds"
	"github.com/minikcm/minikcm/controllers/internal/pod"
	"github.com/minikcm/minikcm/loop"
)

type budget = policyv1.PodDisruptionBudget

type controller struct {
	budgets *loop.Kind[*budget]
	pods    *pod.Kind
	byLabel loop.Labels[*pod.Pod]
	owners  *owners
	queue   *loop.Queue[loop.Key]
	// causes holds, by a budget's UID, why it was last closed.
	causes sync.Map

	mu sync.Mutex
	// selectors spares each pod's change the parsing of every budget. It is by namespace, then name.
	selectors map[string]map[string]labels.Selector
}

// Setup is the loop.
func Setup(l *loop.Loop) {
	l.ReportAs("controllermanager")
	c := &controller{budgets: loop.Watch(l, kinds.DisruptionBudgets), pods: loop.Watch(l, pod.Resource)}
	c.byLabel, c.selectors = loop.ByLabel(c.pods), map[string]map[string]labels.Selector{}
	c.budgets.OnChange(c.noteSelector)
	c.budgets.OnLaterChange(func(old, current *budget) {
		if current == nil {
			c.causes.Delete(old.UID)
		}
	})
	c.queue = loop.Reconcile(c.budgets, "disruption", c.sync)
	c.owners = watchOwners(l, c.wakeRelative)
	c.pods.OnLaterChange(func(old, current *pod.Pod) {
		if old == nil || current == nil || old.Meta != current.Meta ||
			old.Ready() != current.Ready() || old.Terminating() != current.Terminating() {
			c.wakeSelecting(old)
			c.wakeSelecting(current)
		}
	})
	clearStaleTargets(l, c.pods)
}

func (c *controller) sync(p *loop.Pass, b *budget) error {
	selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
	if err != nil {
		return c.close(p, b, err)
	}
	pods := c.byLabel.Select(b.Namespace, selector)
	expected, unmanaged := int32(len(pods)), 0
	if relative(b) {
		if expected, unmanaged, err = c.owners.total(p, pods); err != nil {
			return c.close(p, b, err)
		}
	}
	desired, err := desiredHealthy(b, expected)
	if err != nil {
		return c.close(p, b, err)
	}
	granted, lapsed, nextLapse := grants(b, pods, p.Now())
	p.WakeAt(nextLapse)
	written, err := c.budgets.UpdateStatus(p, b, func(b *budget) { summarize(b, pods, granted, expected, desired, p.Now()) })
	if p.Rehearsal() {
		c.explain(p, written, pods)
	}
	if err != nil || written == b {
		return err
	}
	for _, survivor := range lapsed {
		c.pods.Warn(p, survivor, "NotDeleted", "The budget %s granted this pod's eviction, but the pod was not deleted", b.Name)
	}
	if len(pods) == 0 {
		c.budgets.Event(p, b, "NoPods", "No matching pods found")
	}
	if unmanaged > 0 {
		c.budgets.Warn(p, b, "UnmanagedPods", "%d pods have no controller to tell their number: give minAvailable as a number", unmanaged)
	}
	return nil
}

// close allows no disruption, and says why. It asks for a retry only if no change would announce the cure.
func (c *controller) close(p *loop.Pass, b *budget, cause error) error {
	if p.Context().Err() != nil {
		return cause
	}
	c.budgets.Explain(p, b, loop.Finding{
		Text: "it allows no disruption, since it cannot tell how many pods there should be: " + cause.Error(), Stuck: true,
		Advice: "give minAvailable as a number, or select only pods whose owners can be scaled",
	})
	last, known := c.causes.Load(b.UID)
	written, err := c.budgets.UpdateStatus(p, b, func(b *budget) { fail(b, cause, known && last != cause.Error(), p.Now()) })
	if err == nil {
		c.causes.Store(b.UID, cause.Error())
	}
	if err == nil && written != b {
		c.budgets.Warn(p, b, "CalculateExpectedPodCountFailed", "Cannot tell how many pods there should be: %v", cause)
	}
	if errors.Is(cause, errUnread) {
		return cmp.Or(err, cause)
	}
	return err
}

func (c *controller) noteSelector(old, current *budget) {
	if old != nil && current != nil && reflect.DeepEqual(old.Spec.Selector, current.Spec.Selector) {
		return
	}
	key := loop.KeyOf(cmp.Or(current, old))
	c.mu.Lock()
	defer c.mu.Unlock()
	if delete(c.selectors[key.Namespace], key.Name); len(c.selectors[key.Namespace]) == 0 {
		delete(c.selectors, key.Namespace)
	}
	if current == nil {
		return
	}
	if selector, err := metav1.LabelSelectorAsSelector(current.Spec.Selector); err == nil {
		if c.selectors[key.Namespace] == nil {
			c.selectors[key.Namespace] = map[string]labels.Selector{}
		}
		c.selectors[key.Namespace][key.Name] = selector
	}
}

func (c *controller) wakeSelecting(p *pod.Pod) {
	if p == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, selector := range c.selectors[p.Namespace] {
		if selector.Matches(labels.Set(p.Labels)) {
			c.queue.Add(loop.Key{Namespace: p.Namespace, Name: name})
		}
	}
}

// wakeRelative wakes the budgets of a namespace, or of all, that depend on their pods' owners.
func (c *controller) wakeRelative(namespace string) {
	for _, b := range c.budgets.List(namespace) {
		if relative(b) {
			c.queue.Add(loop.KeyOf(b))
		}
	}
}
