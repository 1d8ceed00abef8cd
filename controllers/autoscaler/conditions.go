package autoscaler

import (
	"cmp"
	"slices"
	"time"

	v2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/conditions"
)

type condition struct {
	kind   v2.HorizontalPodAutoscalerConditionType
	holds  bool
	reason string
	fault  string // It is the message of a failure, and otherwise empty.
}

// meanings has the message of each reason that is not a failure.
var meanings = map[string]string{
	"SucceededGetScale":   "the target's scale was read",
	"SucceededRescale":    "the target's scale was changed",
	"ReadyForNewScale":    "no earlier recommendation holds the present one back",
	"ScaleUpStabilized":   "a lower recommendation is still within the stabilization window",
	"ScaleDownStabilized": "a higher recommendation is still within the stabilization window",
	"ScalingDisabled":     "the target has no replicas, which turns autoscaling off",
	"ValidMetricFound":    "the number of replicas was worked out from the metrics",
	"DesiredWithinRange":  "no limit applies to the recommended number of replicas",
	"TooFewReplicas":      "fewer replicas than minReplicas are recommended",
	"TooManyReplicas":     "more replicas than maxReplicas are recommended",
	"ScaleUpLimit":        "the recommendation rises faster than the target may grow",
	"ScaledToZero":        "the autoscaler took the target to zero replicas, and will wake it",
	"NotScaledToZero":     "the autoscaler has not left the target at zero replicas",
	"ScaleDownLimit":      "the recommendation falls faster than the target may shrink",
}

func failed(kind v2.HorizontalPodAutoscalerConditionType, reason, message string) condition {
	return condition{kind: kind, reason: reason, fault: message}
}

// A conditionSet holds the conditions that one pass has found, one of each type at most.
type conditionSet []condition

func (s *conditionSet) note(kind v2.HorizontalPodAutoscalerConditionType, holds bool, reason string) {
	s.set(condition{kind: kind, holds: holds, reason: reason})
}

func (s *conditionSet) set(c condition) {
	if i := slices.IndexFunc(*s, func(known condition) bool { return known.kind == c.kind }); i >= 0 {
		(*s)[i] = c
	} else {
		*s = append(*s, c)
	}
}

// storedCondition returns the condition of a type in an HPA's status, or the zero condition.
func storedCondition(a *hpa, kind v2.HorizontalPodAutoscalerConditionType) v2.HorizontalPodAutoscalerCondition {
	stored, _ := conditions.Find(a.Status.Conditions, kind)
	return stored
}

// merge keeps a message while its reason holds and its fault is the last pass's, so that upstream's wording alone causes no write.
// Last is empty in a leader's first pass.
func merge(stored []v2.HorizontalPodAutoscalerCondition, last, found conditionSet, now time.Time) []v2.HorizontalPodAutoscalerCondition {
	for i := range stored {
		stored[i].ObservedGeneration = nil // Only the status as a whole has its generation kept up to date.
	}
	for _, c := range found {
		next, _ := conditions.Find(stored, c.kind)
		next.Type, next.Status = c.kind, corev1.ConditionFalse
		if c.holds {
			next.Status = corev1.ConditionTrue
		}
		faultHasChanged := c.fault != "" && len(last) > 0 && !slices.Contains(last, c)
		if next.Reason != c.reason || faultHasChanged {
			next.Reason, next.Message = c.reason, cmp.Or(c.fault, meanings[c.reason])
		}
		stored = conditions.Set(stored, next, now)
	}
	return stored
}
