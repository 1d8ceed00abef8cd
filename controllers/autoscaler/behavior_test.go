package autoscaler

import (
	"math/rand/v2"
	"testing"
	"time"

	v2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAPolicysRateHoldsAcrossLeadersAndLostReplies(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		policy := v2.HPAScalingPolicy{Type: v2.PodsScalingPolicy, Value: 1 + random.Int32N(4), PeriodSeconds: 10 + random.Int32N(100)}
		period, sign := time.Duration(policy.PeriodSeconds)*time.Second, int32(1-2*int(seed%2))
		rules := &v2.HPAScalingRules{Policies: []v2.HPAScalingPolicy{policy}}
		behavior := &v2.HorizontalPodAutoscalerBehavior{ScaleUp: rules, ScaleDown: rules}
		spec := &v2.HorizontalPodAutoscalerSpec{MaxReplicas: 9999, Behavior: behavior}
		h, now, current := &history{}, time.Unix(1e9, 0), int32(5000)
		var made []entry
		var stored *metav1.Time
		for range 200 {
			now = now.Add(time.Duration(random.Int64N(int64(15 * time.Second))))
			if random.IntN(5) == 0 {
				h = &history{}
			}
			h.begin(current, stored, now)
			next, _ := h.limit(spec, current, current+sign*(1+random.Int32N(5)), now)
			if next == current {
				continue
			}
			if random.IntN(4) == 0 {
				h.attempted(current, next, now)
			} else {
				h.scaled(next-current, now)
			}
			made = append(made, entry{sign * (next - current), now})
			current, stored = next, new(metav1.NewTime(now.Truncate(time.Second)))
			var inPeriod int32
			for _, change := range since(made, now.Add(-period)) {
				inPeriod += change.replicas
			}
			if inPeriod > policy.Value {
				t.Fatalf("seed %d: a change of %d within the policy %+v", seed, inPeriod, policy)
			}
		}
		if len(made) < 5 {
			t.Fatalf("seed %d: only %d changes were allowed", seed, len(made))
		}
	}
}
