package protection

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestUnusedMovesOnlyWhenItFlipsAndLeavesOtherConditions(t *testing.T) {
	pvc := &corev1.PersistentVolumeClaim{}
	pvc.Status.Conditions = []corev1.PersistentVolumeClaimCondition{{Type: corev1.PersistentVolumeClaimResizing}}
	for second, step := range []struct {
		used   bool
		status corev1.ConditionStatus
		since  int64
	}{{false, "True", 0}, {false, "True", 0}, {true, "False", 2}, {true, "False", 2}, {false, "True", 4}} {
		setUse(pvc, step.used, time.Unix(int64(second), 0))
		got := pvc.Status.Conditions
		if len(got) != 2 || got[0].Type != corev1.PersistentVolumeClaimResizing ||
			got[1].Status != step.status || got[1].LastTransitionTime.Unix() != step.since {
			t.Fatalf("at second %d: %+v", second, got)
		}
	}
}
