// Package conditions finds, sets and removes the conditions in a status.
//
// Most built-in kinds are older than [metav1.Condition], and each has a struct of its own with the same fields.
// For [metav1.Condition] itself, use [k8s.io/apimachinery/pkg/api/meta.SetStatusCondition].
package conditions

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Condition is any of the condition types that the loops write.
type Condition interface {
	appsv1.DeploymentCondition | appsv1.ReplicaSetCondition | appsv1.StatefulSetCondition |
		autoscalingv2.HorizontalPodAutoscalerCondition | batchv1.JobCondition |
		corev1.NamespaceCondition | corev1.NodeCondition | corev1.PersistentVolumeClaimCondition
}

// Find returns the condition of a type, and whether there is one.
func Find[C Condition, Type ~string](list []C, conditionType Type) (C, bool) {
	i := indexOf(list, string(conditionType))
	if i < 0 {
		var none C
		return none, false
	}
	return list[i], true
}

// IsTrue reports whether there is a condition of a type, and its status is True.
func IsTrue[C Condition, Type ~string](list []C, conditionType Type) bool {
	i := indexOf(list, string(conditionType))
	return i >= 0 && fieldsOf(&list[i]).status == corev1.ConditionTrue
}

// Set returns a copy of the list in which a condition replaces the one of its type, or comes last.
// Its lastTransitionTime is now if the status is new, and otherwise stays as it was.
func Set[C Condition](list []C, condition C, now time.Time) []C {
	next := fieldsOf(&condition)
	*next.lastTransition = metav1.NewTime(now)
	list = slices.Clone(list)
	i := indexOf(list, next.conditionType)
	if i < 0 {
		return append(list, condition)
	}
	if last := fieldsOf(&list[i]); last.status == next.status {
		*next.lastTransition = *last.lastTransition
	}
	list[i] = condition
	return list
}

// Remove returns a copy of the list without the conditions of a type.
func Remove[C Condition, Type ~string](list []C, conditionType Type) []C {
	return slices.DeleteFunc(slices.Clone(list), func(c C) bool { return fieldsOf(&c).conditionType == string(conditionType) })
}

func indexOf[C Condition](list []C, conditionType string) int {
	for i := range list {
		if fieldsOf(&list[i]).conditionType == conditionType {
			return i
		}
	}
	return -1
}

type fields struct {
	conditionType  string
	status         corev1.ConditionStatus
	lastTransition *metav1.Time
}

// fieldsOf needs a case for each type, because Go's generics cannot reach a field that several structs have in common.
func fieldsOf[C Condition](condition *C) fields {
	switch c := any(condition).(type) {
	case *appsv1.DeploymentCondition:
		return fields{string(c.Type), c.Status, &c.LastTransitionTime}
	case *appsv1.ReplicaSetCondition:
		return fields{string(c.Type), c.Status, &c.LastTransitionTime}
	case *appsv1.StatefulSetCondition:
		return fields{string(c.Type), c.Status, &c.LastTransitionTime}
	case *autoscalingv2.HorizontalPodAutoscalerCondition:
		return fields{string(c.Type), c.Status, &c.LastTransitionTime}
	case *batchv1.JobCondition:
		return fields{string(c.Type), c.Status, &c.LastTransitionTime}
	case *corev1.NamespaceCondition:
		return fields{string(c.Type), c.Status, &c.LastTransitionTime}
	case *corev1.NodeCondition:
		return fields{string(c.Type), c.Status, &c.LastTransitionTime}
	case *corev1.PersistentVolumeClaimCondition:
		return fields{string(c.Type), c.Status, &c.LastTransitionTime}
	default:
		panic("a type of Condition has no case in fieldsOf")
	}
}
