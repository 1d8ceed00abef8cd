// Package disruption works out how many of each PodDisruptionBudget's pods may be evicted.
//
// It reads budgets, pods and the sizes of their owners, and writes the budgets' status. It also
// clears the DisruptionTarget condition of a pod that was marked for a deletion which never came.
package disruption

import (
	"cmp"
	"errors"
	"sync"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/selectors"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

type budget = policyv1.PodDisruptionBudget

type controller struct {
	budgets    *loop.Kind[*budget]
	pods       *pod.Kind
	byLabel    loop.Labels[*pod.Pod]
	bySelector *selectors.Follower[*budget]
	owners     *owners
	queue      *loop.Queue[loop.Key]
	// causes holds, by a budget's UID, why it was last closed.
	causes sync.Map
}

// Setup is the loop.
func Setup(l *loop.Loop) {
	l.ReportAs("controllermanager")
	c := &controller{budgets: loop.Watch(l, kinds.PodDisruptionBudgets), pods: loop.Watch(l, pod.Resource)}
	c.byLabel = loop.ByLabel(c.pods)
	c.bySelector = selectors.Follow(c.budgets, func(b *budget) *metav1.LabelSelector { return b.Spec.Selector })
	c.budgets.OnLaterChange(func(old, current *budget) {
		if current == nil {
			c.causes.Delete(old.UID)
		}
	})
	c.queue = loop.Reconcile(c.budgets, "disruption", c.sync)
	c.owners = watchOwners(l, c.pods, c.ownerResized)
	c.owners.discovery.OnChange(func() { c.wakeRelative(objects.Keys(c.budgets.List(""))) })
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
	pods := c.byLabel.Select(b.Namespace, selectors.Bounded(selector))
	expected, unmanaged := int32(len(pods)), 0
	if relative(b) {
		expected, unmanaged, err = c.owners.total(p, pods)
	}
	if loop.Postponed(err) {
		_, statusErr := c.budgets.UpdateStatus(p, b, func(b *budget) { tighten(b, pods, p.Now()) })
		return errors.Join(err, statusErr)
	}
	if err != nil {
		return c.close(p, b, err)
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
	retried := errors.Is(cause, errUnread)
	if err == nil && written != b || retried { // A repeat only raises the count of the warning, and spares the budget the runtime's.
		c.budgets.Warn(p, b, "CalculateExpectedPodCountFailed", "Cannot tell how many pods there should be: %v", cause)
	}
	if retried {
		return cmp.Or(err, cause)
	}
	return err
}

func (c *controller) wakeSelecting(p *pod.Pod) {
	if p == nil {
		return
	}
	for _, key := range c.bySelector.Selecting(p.Namespace, p.Labels) {
		c.queue.Add(key)
	}
}

// ownerResized wakes the budgets that may count an owner's size.
func (c *controller) ownerResized(owner loop.Object) {
	namespace := owner.GetNamespace()
	if c.budgets.Count(namespace) > 0 {
		c.wakeRelative(c.bySelector.Candidates(namespace, pod.LabelsByNamespace(c.owners.podsOf(owner))[namespace]))
	}
}

// wakeRelative wakes those of some budgets that depend on their pods' owners.
func (c *controller) wakeRelative(keys []loop.Key) {
	for _, key := range keys {
		if b, ok := c.budgets.Get(key.Namespace, key.Name); ok && relative(b) {
			c.queue.Add(key)
		}
	}
}
