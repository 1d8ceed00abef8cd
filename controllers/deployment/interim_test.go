package deployment

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestOnlyCountsInTheMidstOfARolloutAreInterim(t *testing.T) {
	stored := &appsv1.DeploymentStatus{
		ObservedGeneration: 2, Replicas: 5, UpdatedReplicas: 1,
		Conditions: []appsv1.DeploymentCondition{{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue}},
	}
	for name, c := range map[string]struct {
		edit func(*appsv1.DeploymentStatus)
		want bool
	}{
		"one more pod is updated":  {func(s *appsv1.DeploymentStatus) { s.UpdatedReplicas = 2 }, true},
		"the last old pod is gone": {func(s *appsv1.DeploymentStatus) { s.UpdatedReplicas = 5 }, false},
		"an edit has been seen":    {func(s *appsv1.DeploymentStatus) { s.ObservedGeneration = 3 }, false},
		"a name has collided":      {func(s *appsv1.DeploymentStatus) { s.CollisionCount = new(int32(1)) }, false},
		"a condition has changed":  {func(s *appsv1.DeploymentStatus) { s.Conditions[0].Status = corev1.ConditionFalse }, false},
	} {
		next := stored.DeepCopy()
		c.edit(next)
		if got := interim(stored, next); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
