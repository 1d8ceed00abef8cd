package conditions

import (
	"encoding/json"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestTheTimeMovesOnlyWithTheStatus(t *testing.T) {
	t.Run("Deployment", checkType[appsv1.DeploymentCondition])
	t.Run("ReplicaSet", checkType[appsv1.ReplicaSetCondition])
	t.Run("StatefulSet", checkType[appsv1.StatefulSetCondition])
	t.Run("HPA", checkType[autoscalingv2.HorizontalPodAutoscalerCondition])
	t.Run("Job", checkType[batchv1.JobCondition])
	t.Run("Namespace", checkType[corev1.NamespaceCondition])
	t.Run("Node", checkType[corev1.NodeCondition])
	t.Run("PVC", checkType[corev1.PersistentVolumeClaimCondition])
}

func checkType[C Condition](t *testing.T) {
	parse := func(text string) (c C) {
		if err := json.Unmarshal([]byte(text), &c); err != nil {
			t.Fatal(err)
		}
		return c
	}
	since := func(list []C) int64 {
		c, _ := Find(list, "Ready")
		return fieldsOf(&c).lastTransition.Unix()
	}
	other := []C{parse(`{"type": "Other", "status": "True"}`)}
	added := Set(other, parse(`{"type": "Ready", "status": "False"}`), time.Unix(1, 0))
	reworded := Set(added, parse(`{"type": "Ready", "status": "False", "reason": "New"}`), time.Unix(2, 0))
	flipped := Set(reworded, parse(`{"type": "Ready", "status": "True"}`), time.Unix(3, 0))

	if got := [...]int64{since(added), since(reworded), since(flipped)}; got != [...]int64{1, 1, 3} {
		t.Errorf("the transition times are %v, want [1 1 3]", got)
	}
	if IsTrue(reworded, "Ready") || !IsTrue(flipped, "Ready") || len(flipped) != 2 {
		t.Errorf("Set turned %v into %v, want only the copy to be ready", reworded, flipped)
	}
	if rest := Remove(flipped, "Ready"); len(rest) != 1 || !IsTrue(rest, "Other") || !IsTrue(flipped, "Ready") {
		t.Errorf("Remove turned %v into %v, want a copy with only the other condition", flipped, rest)
	}
}
