package deployment

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

var epoch = time.Unix(1_800_000_000, 0)

// rolling makes a rollout from a size and a number of available pods for each ReplicaSet. The last is current.
func rolling(replicas int32, surge, unavailable string, sets ...[2]int32) *rollout {
	r := &rollout{Deployment: &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: &replicas}}}
	r.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.Parse(surge)), MaxUnavailable: new(intstr.Parse(unavailable))}
	for i, set := range sets {
		rs := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(i)}}
		rs.Status.Replicas, rs.Status.AvailableReplicas = set[0], set[1]
		r.setSize(rs, int(set[0]))
		r.old = append(r.old, rs)
	}
	r.current, r.old = r.old[len(sets)-1], r.old[:len(sets)-1]
	return r
}

func (r *rollout) take(steps []resize) string {
	for _, step := range steps {
		r.setSize(step.set, step.to)
	}
	var sizes []string
	for _, rs := range r.all() {
		sizes = append(sizes, strconv.Itoa(size(rs)))
	}
	return strings.Join(sizes, " ")
}

func (r *rollout) totalServing() (total int) {
	for _, rs := range r.all() {
		total += staysAvailable(rs)
	}
	return total
}

func TestRoll(t *testing.T) {
	for name, tc := range map[string]struct {
		r    *rollout
		want string
	}{
		"percentages round towards safety":  {rolling(10, "25%", "25%", [2]int32{10, 10}, [2]int32{0, 0}), "8 5"},
		"both round to zero":                {rolling(2, "0", "10%", [2]int32{2, 2}, [2]int32{0, 0}), "1 1"},
		"unavailable pods go first":         {rolling(4, "1", "1", [2]int32{3, 3}, [2]int32{2, 0}, [2]int32{0, 0}), "3 0 2"},
		"a stale status gives no allowance": {rolling(4, "1", "0", [2]int32{3, 4}, [2]int32{2, 1}), "3 2"},
		"the current set is too large":      {rolling(2, "1", "0", [2]int32{5, 5}), "2"},
		"the surge does not overflow":       {rolling(1<<31-1, "100%", "0", [2]int32{0, 0}), "2147483647"},
	} {
		if got := tc.r.take(tc.r.roll()); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestARolloutKeepsItsBoundsAndEnds(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		replicas := 1 + random.Int32N(20)
		split := random.Int32N(replicas + 1)
		r := rolling(replicas, fmt.Sprint(random.IntN(50), "%"), fmt.Sprint(random.IntN(3)),
			[2]int32{split, split}, [2]int32{replicas - split, random.Int32N(replicas - split + 1)}, [2]int32{0, 0})
		minAvailable, maxTotal := r.bounds()
		for passes := 0; totalSize(r.old) > 0 || staysAvailable(r.current) < r.replicas(); passes++ {
			least := min(minAvailable, r.totalServing())
			for _, step := range r.roll() { // any write may be the last
				sizes := r.take([]resize{step})
				if totalSize(r.all()) > maxTotal || r.totalServing() < least {
					t.Fatalf("seed %d: %q with %d staysAvailable is outside %d to %d", seed, sizes, r.totalServing(), least, maxTotal)
				}
			}
			if passes > 1000 {
				t.Fatalf("seed %d: stuck at %q", seed, r.take(nil))
			}
			if staysAvailable(r.current) < size(r.current) && random.IntN(2) == 0 {
				r.current.Status.AvailableReplicas++
			}
		}
	}
}

func TestScalingSharesOutExactlyTheCeiling(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		set := func() [2]int32 { return [2]int32{1 + random.Int32N(9), 0} }
		r := rolling(1+random.Int32N(20), "2", "1", set(), set(), set())
		r.Spec.Replicas = new(random.Int32N(40))
		sizes := r.take(r.scale())
		if _, maxTotal := r.bounds(); totalSize(r.all()) != maxTotal || strings.Contains(sizes, "-") || r.rescaled() {
			t.Fatalf("seed %d: %q for a maxTotal of %d, rescaled: %t", seed, sizes, maxTotal, r.rescaled())
		}
	}
}

func TestAStaleAnnotationAloneDoesNotHoldARolloutUp(t *testing.T) {
	r := rolling(3, "1", "0", [2]int32{3, 3}, [2]int32{0, 0})
	r.old[0].Annotations[desiredKey] = "7"
	if got := r.take(r.scale()); got != "3 0" || r.rescaled() {
		t.Errorf("got %q, rescaled: %t", got, r.rescaled())
	}
}

func TestTheRecordedCeiling(t *testing.T) {
	for _, tc := range []struct {
		replicas    int32
		surge, want string
	}{{4, "1", "5"}, {4, "50%", "6"}, {0, "2", "2"}, {0, "50%", "0"}} {
		if got := rolling(tc.replicas, tc.surge, "1", [2]int32{}).current.Annotations[maxReplicasKey]; got != tc.want {
			t.Errorf("%d replicas and a surge of %s: got %s, want %s", tc.replicas, tc.surge, got, tc.want)
		}
	}
}
