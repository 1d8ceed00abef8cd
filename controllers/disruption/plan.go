package disruption

import (
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// patience is how long a pod's deletion may take to begin, once its eviction is granted or it is marked as a target.
const patience = 2 * time.Minute

// An outcome is what a pass writes, and when the next is due.
type outcome struct {
	status policyv1.PodDisruptionBudgetStatus
	// lapsed holds the pods whose eviction was granted long ago, and which are still there.
	lapsed    []*pod.Pod
	nextLapse time.Time
}

// plan returns an error if it cannot tell how many pods have to stay healthy.
func plan(b *pdb, seen observation, now time.Time) (outcome, error) {
	if seen.err != nil {
		return outcome{}, seen.err
	}
	desired, err := desiredHealthy(b, seen.expected)
	if err != nil {
		return outcome{}, err
	}
	granted, lapsed, nextLapse := grants(b, seen.pods, now)
	return outcome{statusOf(b, seen, granted, desired, now), lapsed, nextLapse}, nil
}

// relative reports whether a PDB depends on how many pods there should be.
func relative(b *pdb) bool {
	return b.Spec.MaxUnavailable != nil || b.Spec.MinAvailable != nil && b.Spec.MinAvailable.Type == intstr.String
}

func desiredHealthy(b *pdb, expected int32) (int32, error) {
	switch {
	case b.Spec.MaxUnavailable != nil:
		unavailable, err := intstr.GetScaledValueFromIntOrPercent(b.Spec.MaxUnavailable, int(expected), true)
		return max(expected-int32(unavailable), 0), err
	case b.Spec.MinAvailable != nil:
		available, err := intstr.GetScaledValueFromIntOrPercent(b.Spec.MinAvailable, int(expected), true)
		return int32(available), err
	}
	return 0, nil
}

// grants sorts the evictions that the API server has granted, and whose pods are not yet seen to go,
// into those that hold and those that have lapsed.
func grants(b *pdb, pods []*pod.Pod, now time.Time) (holding map[string]metav1.Time, lapsed []*pod.Pod, nextLapse time.Time) {
	holding = map[string]metav1.Time{}
	for _, p := range pods {
		at, granted := b.Status.DisruptedPods[p.Name]
		switch lapse := at.Add(patience); {
		case !granted || p.Terminating():
		case !now.Before(lapse):
			lapsed = append(lapsed, p)
		default:
			holding[p.Name] = at
			nextLapse = timing.Earliest(nextLapse, lapse)
		}
	}
	return holding, lapsed, nextLapse
}

func statusOf(b *pdb, seen observation, granted map[string]metav1.Time, desired int32, now time.Time) policyv1.PodDisruptionBudgetStatus {
	s := policyv1.PodDisruptionBudgetStatus{
		ObservedGeneration: b.Generation, DisruptedPods: granted, Conditions: slices.Clone(b.Status.Conditions),
		ExpectedPods: seen.expected, DesiredHealthy: desired, CurrentHealthy: healthy(seen.pods, granted),
	}
	if b.Spec.MinAvailable == nil && b.Spec.MaxUnavailable == nil {
		s.ExpectedPods = 0 // A PDB that says nothing allows nothing.
	}
	condition := metav1.Condition{Status: metav1.ConditionFalse, Reason: policyv1.InsufficientPodsReason}
	if s.ExpectedPods > 0 && s.CurrentHealthy > desired {
		s.DisruptionsAllowed = s.CurrentHealthy - desired
		condition = metav1.Condition{Status: metav1.ConditionTrue, Reason: policyv1.SufficientPodsReason}
	}
	setCondition(&s, condition, now)
	return s
}

func healthy(pods []*pod.Pod, granted map[string]metav1.Time) (n int32) {
	for _, p := range pods {
		if _, leaving := granted[p.Name]; p.Ready() && !p.Terminating() && !leaving {
			n++
		}
	}
	return n
}

// tighten is for a pass that could not ask for the owners' sizes yet. That is no failure, so the stored figures stand.
// But pods that have ceased to be healthy since must not count towards further evictions.
func tighten(b *pdb, pods []*pod.Pod, now time.Time) {
	s := &b.Status
	current := healthy(pods, s.DisruptedPods)
	allowed := max(current-s.DesiredHealthy, 0)
	if allowed >= s.DisruptionsAllowed {
		return
	}
	s.CurrentHealthy, s.DisruptionsAllowed = current, allowed
	if allowed == 0 {
		setCondition(s, metav1.Condition{Status: metav1.ConditionFalse, Reason: policyv1.InsufficientPodsReason}, now)
	}
}

// fail keeps the message of a failure whose cause is not seen to have changed, so that upstream's wording alone causes no write.
func fail(b *pdb, cause error, changed bool, now time.Time) {
	b.Status.DisruptionsAllowed = 0
	was := meta.FindStatusCondition(b.Status.Conditions, policyv1.DisruptionAllowedCondition)
	if was != nil && was.Reason == policyv1.SyncFailedReason && !changed {
		return
	}
	setCondition(&b.Status, metav1.Condition{Status: metav1.ConditionFalse, Reason: policyv1.SyncFailedReason, Message: cause.Error()}, now)
}

func setCondition(s *policyv1.PodDisruptionBudgetStatus, c metav1.Condition, now time.Time) {
	c.Type, c.ObservedGeneration, c.LastTransitionTime = policyv1.DisruptionAllowedCondition, s.ObservedGeneration, metav1.NewTime(now)
	meta.SetStatusCondition(&s.Conditions, c)
}
