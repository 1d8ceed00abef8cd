package autoscaler

import (
	"cmp"
	"slices"
	"time"

	v2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type condition struct {
	kind   v2.HorizontalPodAutoscalerConditionType
	holds  bool
	reason string
	fault  string // the message of a failure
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

func (r *round) note(kind v2.HorizontalPodAutoscalerConditionType, holds bool, reason string) {
	r.set(condition{kind: kind, holds: holds, reason: reason})
}

// fail sets a condition to false, and sends a warning for the same reason.
func (r *round) fail(kind v2.HorizontalPodAutoscalerConditionType, reason string, err error) {
	r.set(condition{kind, false, reason, err.Error()})
	r.autoscalers.Warn(r.pass, r.hpa, reason, "%v", err)
}

func (r *round) set(c condition) {
	if i := slices.IndexFunc(r.conditions, func(known condition) bool { return known.kind == c.kind }); i >= 0 {
		r.conditions[i] = c
	} else {
		r.conditions = append(r.conditions, c)
	}
}

// storedCondition returns the condition of a type in an autoscaler's status, or the zero condition.
func storedCondition(a *hpa, kind v2.HorizontalPodAutoscalerConditionType) v2.HorizontalPodAutoscalerCondition {
	for _, c := range a.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return v2.HorizontalPodAutoscalerCondition{}
}

// merge keeps a message while its reason holds and its fault is the last round's, so that upstream's wording alone causes no write.
// Last is empty in a leader's first round.
func merge(stored []v2.HorizontalPodAutoscalerCondition, last, found []condition, now time.Time) []v2.HorizontalPodAutoscalerCondition {
	for i := range stored {
		stored[i].ObservedGeneration = nil // Only the status as a whole has its generation kept up to date.
	}
	for _, c := range found {
		i := slices.IndexFunc(stored, func(s v2.HorizontalPodAutoscalerCondition) bool { return s.Type == c.kind })
		if i < 0 {
			i, stored = len(stored), append(stored, v2.HorizontalPodAutoscalerCondition{Type: c.kind})
		}
		s, status := &stored[i], corev1.ConditionFalse
		if c.holds {
			status = corev1.ConditionTrue
		}
		if s.Status != status {
			s.Status, s.LastTransitionTime = status, metav1.NewTime(now)
		}
		if s.Reason != c.reason || c.fault != "" && len(last) > 0 && !slices.Contains(last, c) {
			s.Reason, s.Message = c.reason, cmp.Or(c.fault, meanings[c.reason])
		}
	}
	return stored
}
