package autoscaler

import (
	"math"
	"slices"
	"time"

	v2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/internal/base/timing"
)

// longestPolicy is the longest period that the API server accepts in a policy.
const longestPolicy = 30 * time.Minute

// history holds an HPA's recent recommendations, and the changes that it made.
type history struct {
	recommended, changes []entry
	// inherited is when an earlier leader last changed the scale. By how much, and what came before, is not recorded.
	inherited time.Time
	// doubtful is a change whose reply was lost, or nil.
	doubtful *attempt
}

type attempt struct {
	from, to int32
	at       time.Time
}

type entry struct {
	replicas int32
	at       time.Time
}

func since(entries []entry, start time.Time) []entry {
	for len(entries) > 0 && !entries[0].at.After(start) {
		entries = entries[1:]
	}
	return entries
}

// begin opens a pass with the target's present size. In a leader's first pass, that size stands for the
// recommendations of earlier leaders, and the status's lastScaleTime for their changes.
func (h *history) begin(current int32, lastScale *metav1.Time, now time.Time) {
	if h.recommended == nil {
		h.recommended = []entry{{current, now}}
		if lastScale != nil {
			// The stored time is cut to whole seconds, and is by another machine's clock.
			h.inherited = timing.Earliest(lastScale.Add(time.Second), now)
		}
	}
	if h.doubtful != nil && h.doubtful.to == current {
		h.scaled(h.doubtful.to-h.doubtful.from, h.doubtful.at)
	}
	h.doubtful = nil
}

// attempted notes a change that counts against the policies if the next pass finds that it was made.
func (h *history) attempted(from, to int32, now time.Time) { h.doubtful = &attempt{from, to, now} }

// lastChange returns when this leader last changed the scale, or the zero time.
func (h *history) lastChange() time.Time {
	if len(h.changes) == 0 {
		return time.Time{}
	}
	return h.changes[len(h.changes)-1].at
}

func (h *history) scaled(by int32, now time.Time) {
	h.changes = append(slices.Clip(since(h.changes, now.Add(-longestPolicy))), entry{by, now})
}

// stabilize records a recommendation, and moves only as far as all those within the window agree.
func (h *history) stabilize(b *v2.HorizontalPodAutoscalerBehavior, down time.Duration, current, proposed int32, now time.Time) (int32, string) {
	var up time.Duration
	if b != nil {
		up, down = windowOf(b.ScaleUp, 0), windowOf(b.ScaleDown, down)
	}
	lowest, highest := proposed, proposed
	for _, e := range since(h.recommended, now.Add(-up)) {
		lowest = min(lowest, e.replicas)
	}
	for _, e := range since(h.recommended, now.Add(-down)) {
		highest = max(highest, e.replicas)
	}
	h.recommended = append(slices.Clip(since(h.recommended, now.Add(-max(up, down)))), entry{proposed, now})
	stable := min(max(current, lowest), highest)
	if b == nil {
		stable = highest // Without a behavior, a peak that a limit has cut short is still followed.
	}
	switch {
	case stable == proposed:
		return stable, "ReadyForNewScale"
	case b != nil && proposed >= current:
		return stable, "ScaleUpStabilized"
	}
	return stable, "ScaleDownStabilized"
}

func windowOf(rules *v2.HPAScalingRules, otherwise time.Duration) time.Duration {
	if rules == nil || rules.StabilizationWindowSeconds == nil {
		return otherwise
	}
	return time.Duration(*rules.StabilizationWindowSeconds) * time.Second
}

// limit applies the bounds and the rates, and names the one that held.
func (h *history) limit(spec *v2.HorizontalPodAutoscalerSpec, current, desired int32, now time.Time) (int32, string) {
	fewest, most := ptr.Deref(spec.MinReplicas, 1), spec.MaxReplicas
	floor, ceiling := int32(0), whole(max(2*float64(current), 4))
	if b := spec.Behavior; b != nil {
		floor, ceiling = h.reach(b.ScaleDown, -1, current, now), h.reach(b.ScaleUp, +1, current, now)
	}
	switch {
	case desired > ceiling && ceiling < most:
		return max(ceiling, fewest), "ScaleUpLimit"
	case desired > most:
		return most, "TooManyReplicas"
	case desired < floor && floor > fewest:
		return floor, "ScaleDownLimit"
	case desired < fewest:
		return fewest, "TooFewReplicas"
	}
	return desired, "DesiredWithinRange"
}

// reach returns the furthest size that the policies allow, in the direction of sign.
func (h *history) reach(rules *v2.HPAScalingRules, sign float64, current int32, now time.Time) int32 {
	if rules == nil || len(rules.Policies) == 0 { // The API server fills both in.
		return whole(sign * math.MaxInt32)
	}
	var steps []float64
	for _, policy := range rules.Policies {
		periodStart := now.Add(-time.Duration(policy.PeriodSeconds) * time.Second)
		if h.inherited.After(periodStart) {
			steps = append(steps, 0) // The earlier leader may have used up all that this policy allows.
			continue
		}
		start := float64(current)
		for _, change := range since(h.changes, periodStart) {
			start -= float64(change.replicas)
		}
		allowance := float64(policy.Value)
		if policy.Type == v2.PercentScalingPolicy {
			allowance = math.Ceil(start * allowance / 100)
		}
		steps = append(steps, max(allowance-sign*(float64(current)-start), 0))
	}
	switch ptr.Deref(rules.SelectPolicy, v2.MaxChangePolicySelect) {
	case v2.DisabledPolicySelect:
		return current
	case v2.MinChangePolicySelect:
		return whole(float64(current) + sign*slices.Min(steps))
	default:
		return whole(float64(current) + sign*slices.Max(steps))
	}
}
