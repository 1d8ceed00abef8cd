package autoscaler

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	v2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
)

// using is n pods that each request 100 and use some amount.
func using(n, each float64) load { return load{n, n * each, n * 100} }

func TestPerPod(t *testing.T) {
	for name, c := range map[string]struct {
		podGroups podGroups
		want      int32
	}{
		"twice the goal":                       {podGroups{measured: using(4, 100)}, 8},
		"at the edge of the tolerance":         {podGroups{measured: using(4, 55)}, 4},
		"half the goal":                        {podGroups{measured: using(4, 25)}, 2},
		"missing pods use all they request":    {podGroups{measured: using(3, 5), missing: using(1, 0)}, 3},
		"missing pods turn a fall into a rise": {podGroups{measured: using(1, 40), missing: using(3, 0)}, 4},
		"unready pods turn a rise into a fall": {podGroups{measured: using(2, 70), unready: using(2, 0)}, 4},
		"unready pods damp a rise":             {podGroups{measured: using(2, 150), unready: using(2, 0)}, 6},
		"a surge at the goal":                  {podGroups{measured: using(6, 50)}, 4},
		"a surge under the goal":               {podGroups{measured: using(6, 44)}, 4},
		"an absurd reading":                    {podGroups{measured: using(4, milli(resource.MustParse("1e400")))}, math.MaxInt32},
	} {
		if got := (sizer{4, 0.1, 0.1}).perPod(c.podGroups, goal{50, true}); got != c.want {
			t.Errorf("%s: %d replicas, not %d", name, got, c.want)
		}
	}
}

func TestAMissingMetricNeverTakesMoreReplicasAway(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 5000 {
		seen, lost, each := float64(1+random.IntN(9)), float64(1+random.IntN(9)), float64(random.IntN(200))
		s, g := sizer{int32(seen + lost), 0.1, 0.1}, goal{float64(1 + random.IntN(150)), random.IntN(2) == 0}
		all, some := s.perPod(podGroups{measured: using(seen+lost, each)}, g), s.perPod(podGroups{measured: using(seen, each), missing: using(lost, 0)}, g)
		if some < min(all, s.current) || some > max(all, s.current) {
			t.Fatalf("%v pods at %v for %v: %d replicas, but %d with %v unmeasured", seen+lost, each, g, all, some, lost)
		}
	}
}

func TestLimit(t *testing.T) {
	now := time.Now()
	rules := func(choice v2.ScalingPolicySelect) *v2.HorizontalPodAutoscalerBehavior {
		r := &v2.HPAScalingRules{SelectPolicy: &choice, Policies: []v2.HPAScalingPolicy{
			{Type: v2.PodsScalingPolicy, Value: 2, PeriodSeconds: 60}, {Type: v2.PercentScalingPolicy, Value: 45, PeriodSeconds: 60},
		}}
		return &v2.HorizontalPodAutoscalerBehavior{ScaleUp: r, ScaleDown: r}
	}
	for _, c := range []struct {
		behavior      *v2.HorizontalPodAutoscalerBehavior
		changes       []entry
		desired, want int32
		reason        string
	}{
		{nil, nil, 25, 20, "ScaleUpLimit"},
		{nil, nil, 0, 2, "TooFewReplicas"},
		{rules("Max"), nil, 25, 15, "ScaleUpLimit"},
		{rules("Min"), nil, 25, 12, "ScaleUpLimit"},
		{rules("Max"), nil, 0, 5, "ScaleDownLimit"},
		{rules("Min"), nil, 0, 8, "ScaleDownLimit"},
		{rules("Disabled"), nil, 0, 10, "ScaleDownLimit"},
		{rules("Max"), nil, 11, 11, "DesiredWithinRange"},
		{rules("Max"), []entry{{5, now.Add(-time.Second)}}, 25, 10, "ScaleUpLimit"},
		{rules("Max"), []entry{{5, now.Add(-time.Minute)}}, 25, 15, "ScaleUpLimit"},
		{rules("Max"), []entry{{-20, now.Add(-time.Second)}}, 99, 30, "TooManyReplicas"},
	} {
		spec := &v2.HorizontalPodAutoscalerSpec{MinReplicas: new(int32(2)), MaxReplicas: 30, Behavior: c.behavior}
		if got, reason := (&history{changes: c.changes}).limit(spec, 10, c.desired, now); got != c.want || reason != c.reason {
			t.Errorf("%+v: %d, %s", c, got, reason)
		}
	}
}

func TestStabilizeWaitsOutEachWindow(t *testing.T) {
	start, h := time.Now(), &history{}
	b := &v2.HorizontalPodAutoscalerBehavior{ScaleUp: &v2.HPAScalingRules{StabilizationWindowSeconds: new(int32(20))}}
	current := int32(5)
	h.begin(current, nil, start)
	for _, step := range []struct{ second, proposed, want int32 }{{1, 1, 5}, {10, 9, 5}, {21, 8, 8}, {30, 2, 8}, {75, 2, 8}, {81, 2, 2}} {
		current, _ = h.stabilize(b, time.Minute, current, step.proposed, start.Add(time.Duration(step.second)*time.Second))
		if current != step.want {
			t.Fatalf("%+v: %d", step, current)
		}
	}
}
