package disruption

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/minikcm/minikcm/loop/kinds/pod"
)

func TestAPostponedPassOnlyEverAllowsLess(t *testing.T) {
	ready := &pod.Pod{Status: &pod.Status{Conditions: []pod.Condition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}}
	for healthy, want := range map[int]int32{9: 2, 5: 2, 4: 1, 3: 0, 0: 0} {
		b := &pdb{Status: policyv1.PodDisruptionBudgetStatus{CurrentHealthy: 5, DesiredHealthy: 3, DisruptionsAllowed: 2}}
		tighten(b, slices.Repeat([]*pod.Pod{ready}, healthy), time.Now())
		if closed := len(b.Status.Conditions) > 0; b.Status.DisruptionsAllowed != want || closed != (want == 0) {
			t.Errorf("with %d healthy pods, the status is %+v", healthy, b.Status)
		}
	}
}
