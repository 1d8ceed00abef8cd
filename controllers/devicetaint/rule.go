package devicetaint

import (
	"fmt"
	"strings"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

const (
	conditionType = resourcev1.DeviceTaintConditionEvictionInProgress
	pendingPrefix = "The rule has yet to evict "
	// statusPeriod is the shortest time between two looks at a rule's pods, unless the rule is edited.
	statusPeriod = 10 * time.Second
)

func (c *controller) reconcileRule(p *loop.Pass, rules *loop.Kind[*rule], r *rule) error {
	if c.Gates.Off(gates.DRADeviceTaintRules) {
		return nil
	}
	stored := meta.FindStatusCondition(r.Status.Conditions, conditionType)
	isCurrent := stored != nil && stored.ObservedGeneration == r.Generation
	if isCurrent && !evicts(r.Spec.Taint) {
		return nil // A dry run is worked out once for each generation.
	}
	past, _ := c.progress.Newest().Get(r)
	if next := past.countedAt.Add(statusPeriod); isCurrent && p.Now().Before(next) {
		p.WakeAt(next)
		return nil
	}

	found := c.conditionOf(r, past.evicted)
	if isCurrent && tellsNothingNew(*stored, found, past) {
		c.noteCount(r, p.Now())
		return nil
	}
	found.ObservedGeneration, found.LastTransitionTime = r.Generation, metav1.NewTime(p.Now())
	if _, err := rules.UpdateStatus(p, r, func(r *rule) { meta.SetStatusCondition(&r.Status.Conditions, found) }); err != nil {
		return err
	}
	c.noteCount(r, p.Now())
	return nil
}

func (c *controller) noteCount(r *rule, now time.Time) {
	c.progress.Newest().Update(r, func(past progress) progress { return progress{past.evicted, now} })
}

// tellsNothingNew keeps an earlier leader's count of evictions, and upstream's wording, until this leader has evicted a pod.
func tellsNothingNew(stored, found metav1.Condition, past progress) bool {
	if stored.Reason == found.Reason && stored.Message == found.Message {
		return true
	}
	isOutdatedCount := strings.HasPrefix(stored.Message, pendingPrefix)
	return past.evicted == 0 && stored.Status == found.Status && !isOutdatedCount
}

func (c *controller) conditionOf(r *rule, evicted int) metav1.Condition {
	idle := func(reason, message string) metav1.Condition {
		return metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: reason, Message: message}
	}
	if r.Spec.Taint.Effect == resourcev1.DeviceTaintEffectNone {
		trial := r.DeepCopy()
		trial.Spec.Taint.Effect = resourcev1.DeviceTaintEffectNoExecute
		return idle("NoEffect", fmt.Sprintf("The rule selects %s. With the effect NoExecute it would evict %s.",
			count(c.countDevices(r), "published device"), describe(c.victimsOf(trial))))
	}
	if !evicts(r.Spec.Taint) {
		return idle("OtherEffect", fmt.Sprintf("The effect %s evicts no pod.", r.Spec.Taint.Effect))
	}
	switch victims := c.victimsOf(r); {
	case len(victims) > 0:
		message := pendingPrefix + describe(victims) + "."
		return metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: "PodsPendingEviction", Message: message}
	case evicted > 0:
		return idle("Completed", fmt.Sprintf("The rule has evicted %s since the controller manager started.", count(evicted, "pod")))
	default:
		return idle("NotStarted", "The rule has no pod to evict.")
	}
}

func describe(pods map[loop.Key]*pod.Pod) string {
	namespaces := sets.New[string]()
	for key := range pods {
		namespaces.Insert(key.Namespace)
	}
	return count(len(pods), "pod") + " in " + count(len(namespaces), "namespace")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// creditRules counts an eviction once for each rule that had made the pod due.
func (c *controller) creditRules(threats []threat, now time.Time) {
	credited := sets.New[types.UID]()
	for _, t := range threats {
		if t.rule != nil && !now.Before(t.due) && !credited.Has(t.rule.UID) {
			credited.Insert(t.rule.UID)
			c.progress.Newest().Update(t.rule, func(past progress) progress { return progress{past.evicted + 1, past.countedAt} })
			c.wakeRules()
		}
	}
}

// progress is what this leader has done for one rule.
type progress struct {
	evicted   int
	countedAt time.Time
}
