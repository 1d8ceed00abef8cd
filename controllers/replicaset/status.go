package replicaset

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/conditions"
	"github.com/minikcm/minikcm/controllers/internal/refusal"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// The reasons of the ReplicaFailure condition.
const reasonFailedCreate, reasonFailedDelete = "FailedCreate", "FailedDelete"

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

func failureIn(list []appsv1.ReplicaSetCondition) *failure {
	stored, ok := conditions.Find(list, appsv1.ReplicaSetReplicaFailure)
	if !ok {
		return nil
	}
	return &failure{stored.Reason, stored.Message}
}

// statusOf counts the pods as they were before this pass created or deleted any.
func statusOf(rs *appsv1.ReplicaSet, pods []*pod.Pod, failed *failure, now time.Time) appsv1.ReplicaSetStatus {
	status := appsv1.ReplicaSetStatus{ObservedGeneration: rs.Generation, Conditions: withFailure(rs.Status.Conditions, failed, now)}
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
	// An API server that lacks terminatingReplicas drops it, and the loop would then write it for ever. So it is sent only if
	// the server has kept it, or along with another change. A pod that begins to terminate changes replicas, so none is missed.
	if rs.Status.TerminatingReplicas != nil || rs.Status.ObservedGeneration != rs.Generation || rs.Status.Replicas != status.Replicas {
		status.TerminatingReplicas = &terminating
	}
	return status
}

// withFailure sets or removes ReplicaFailure. It keeps the wording of a failure for as long as that lasts,
// which spares a write for each retry.
func withFailure(current []appsv1.ReplicaSetCondition, failed *failure, now time.Time) []appsv1.ReplicaSetCondition {
	if stored := failureIn(current); stored != nil && failed != nil && stored.reason == failed.reason {
		return current
	}
	others := conditions.Remove(current, appsv1.ReplicaSetReplicaFailure)
	if failed == nil {
		return others
	}
	return conditions.Set(others, appsv1.ReplicaSetCondition{
		Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Reason: failed.reason, Message: failed.message,
	}, now)
}

// interim reports whether a status only tells of some more pods that have started or gone, while others have yet to.
func interim(stored, next appsv1.ReplicaSetStatus) bool {
	waiting := next.AvailableReplicas < next.Replicas || ptr.Deref(next.TerminatingReplicas, 0) > 0
	worse := next.ReadyReplicas < stored.ReadyReplicas || next.AvailableReplicas < stored.AvailableReplicas
	completed := next.AvailableReplicas == next.Replicas && stored.AvailableReplicas < next.AvailableReplicas
	return waiting && !worse && !completed && next.ObservedGeneration == stored.ObservedGeneration &&
		slices.Equal(next.Conditions, stored.Conditions)
}
