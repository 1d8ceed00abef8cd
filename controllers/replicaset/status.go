package replicaset

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/minikcm/minikcm/controllers/internal/refusal"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// failure is why pods could not be created or deleted.
type failure struct{ reason, message string }

// failureOf keeps the stored failure after a race or a postponed request, which shows neither that it lasts nor that it has ended.
func failureOf(reason string, err error, rs *appsv1.ReplicaSet) *failure {
	switch {
	case err == nil:
		return nil
	case loop.Routine(err):
		return failureIn(rs.Status.Conditions)
	default:
		return &failure{reason, refusal.Describe(err, rs.Name+"-")}
	}
}

func failureIn(conditions []appsv1.ReplicaSetCondition) *failure {
	if i := slices.IndexFunc(conditions, isFailure); i >= 0 {
		return &failure{conditions[i].Reason, conditions[i].Message}
	}
	return nil
}

func isFailure(c appsv1.ReplicaSetCondition) bool { return c.Type == appsv1.ReplicaSetReplicaFailure }

func summarize(rs *appsv1.ReplicaSet, pods []*pod.Pod, failed *failure, now time.Time) appsv1.ReplicaSetStatus {
	status := appsv1.ReplicaSetStatus{ObservedGeneration: rs.Generation, Conditions: conditions(rs.Status.Conditions, failed, now)}
	fullyLabeled := labels.ValidatedSetSelector(rs.Spec.Template.Labels)
	var terminating int32
	for _, p := range pods {
		if p.Terminating() && !p.Finished() {
			terminating++
		}
		if !p.Active() {
			continue
		}
		status.Replicas++
		if fullyLabeled.Matches(labels.Set(p.Labels)) {
			status.FullyLabeledReplicas++
		}
		if p.Ready() {
			status.ReadyReplicas++
		}
		if available, _ := p.Available(rs.Spec.MinReadySeconds, now); available {
			status.AvailableReplicas++
		}
	}
	// Servers that lack the field drop it, and it would then be written for ever. So it is offered only with another change,
	// and kept up where it has stuck. A pod that begins to terminate changes the count, so a Deployment's sum misses none.
	if rs.Status.TerminatingReplicas != nil || rs.Status.ObservedGeneration != rs.Generation || rs.Status.Replicas != status.Replicas {
		status.TerminatingReplicas = &terminating
	}
	return status
}

// conditions keeps the wording of a failure for as long as that lasts, which spares a write for each retry.
func conditions(current []appsv1.ReplicaSetCondition, failed *failure, now time.Time) []appsv1.ReplicaSetCondition {
	if stored := failureIn(current); stored != nil && failed != nil && stored.reason == failed.reason {
		return current
	}
	others := slices.DeleteFunc(slices.Clone(current), isFailure)
	if failed == nil {
		return others
	}
	return append(others, appsv1.ReplicaSetCondition{
		Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(now),
		Reason: failed.reason, Message: failed.message,
	})
}
