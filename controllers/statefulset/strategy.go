package statefulset

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/controllers/internal/conditions"
	"github.com/minikcm/minikcm/controllers/internal/known"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// The reasons of the condition Progressing, which only the strategy Recreate has.
const reasonRecreating, reasonRecreated = "RecreateInProgress", "RecreateCompleted"

func (o *observed) strategy() appsv1.StatefulSetUpdateStrategyType {
	return cmp.Or(o.Spec.UpdateStrategy.Type, appsv1.RollingUpdateStatefulSetStrategyType)
}

func (o *observed) rolls() bool { return o.strategy() == appsv1.RollingUpdateStatefulSetStrategyType }

func (o *observed) recreates() bool {
	return o.strategy() == appsv1.RecreateStatefulSetStrategyType && !o.gates.Off(gates.StatefulSetRecreateStrategy)
}

// unknownValues returns a warning for each part of the spec that the loop cannot follow.
func (o *observed) unknownValues() (warnings []string) {
	strategies := []appsv1.StatefulSetUpdateStrategyType{appsv1.RollingUpdateStatefulSetStrategyType, appsv1.OnDeleteStatefulSetStrategyType}
	if err := known.Check("spec.updateStrategy.type", o.strategy(), strategies...); err != nil && !o.recreates() {
		warnings = append(warnings, fmt.Sprint("No pod is deleted for an update, since ", err))
	}
	policies := []appsv1.PodManagementPolicyType{appsv1.OrderedReadyPodManagement, appsv1.ParallelPodManagement}
	if err := known.Check("spec.podManagementPolicy", o.Spec.PodManagementPolicy, policies...); err != nil {
		warnings = append(warnings, fmt.Sprint("Pods are created and deleted one at a time, since ", err))
	}
	return warnings
}

// isClearing reports whether the strategy Recreate has to wait for outdated pods to go, terminating ones included.
func (o *observed) isClearing() bool {
	return o.recreates() && slices.ContainsFunc(o.pods, func(p *pod.Pod) bool { return !o.isLatest(revisionOf(p)) })
}

// clearOut deletes all outdated and surplus pods at once, and creates none, so that two versions never run together.
func (o *observed) clearOut() (next plan) {
	for _, p := range slices.Backward(o.pods) {
		if !p.Terminating() && (o.surplus(p) || !o.isLatest(revisionOf(p))) {
			next.deleteUnwanted = append(next.deleteUnwanted, p)
		}
	}
	return next
}

// withRecreateProgress returns the conditions for a status. Under another strategy it removes only what Recreate has left.
func (o *observed) withRecreateProgress(status *appsv1.StatefulSetStatus) []appsv1.StatefulSetCondition {
	stored, _ := conditions.Find(status.Conditions, appsv1.StatefulSetProgressing)
	set := func(value corev1.ConditionStatus, reason, message string) []appsv1.StatefulSetCondition {
		progress := appsv1.StatefulSetCondition{Type: appsv1.StatefulSetProgressing, Status: value, Reason: reason, Message: message}
		return conditions.Set(status.Conditions, progress, o.now)
	}
	want := int32(o.end - o.first) // It fits, because it is spec.replicas.
	switch {
	case !o.recreates() && (stored.Reason == reasonRecreating || stored.Reason == reasonRecreated):
		return conditions.Remove(status.Conditions, appsv1.StatefulSetProgressing)
	case o.isClearing() && stored.Reason != reasonRecreating:
		return set(corev1.ConditionTrue, reasonRecreating, "The outdated pods are deleted, and then the new ones are created")
	case !o.isClearing() && stored.Reason == reasonRecreating && status.UpdatedReplicas == want && status.ReadyReplicas == want:
		return set(corev1.ConditionFalse, reasonRecreated, "All pods are up to date and ready")
	default:
		return status.Conditions
	}
}
