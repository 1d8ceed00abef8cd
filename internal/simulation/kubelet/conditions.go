package kubelet

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A shortfall is why a condition is false. The zero value stands for a true one.
// The reasons and messages are the kubelet's, because operators match them.
type shortfall struct{ reason, message string }

// setConditions derives the kubelet's conditions from the containers' statuses, and leaves all others alone.
func (r *runner) setConditions() {
	r.status.ObservedGeneration = r.pod.Generation
	noSandbox := r.missingSandbox()
	r.setCondition(corev1.PodReadyToStartContainers, noSandbox == shortfall{}, noSandbox)

	uninitialized := r.uninitialized()
	initialized := uninitialized == shortfall{}
	if r.status.Phase == corev1.PodSucceeded {
		uninitialized.reason = "PodCompleted"
	}
	r.setCondition(corev1.PodInitialized, initialized, uninitialized)

	unready := r.unreadyContainers()
	notServing := unready
	if unready == (shortfall{}) {
		notServing = r.closedGates()
	}
	r.setCondition(corev1.PodReady, notServing == shortfall{}, notServing)
	r.setCondition(corev1.ContainersReady, unready == shortfall{}, unready)
	r.setCondition(corev1.PodScheduled, true, shortfall{})
}

func (r *runner) missingSandbox() shortfall {
	switch {
	case !r.hasSandbox:
		return shortfall{"PodSandboxNotReady", "no pod sandbox exists"}
	case isFinal(r.status.Phase):
		return shortfall{"PodSandboxNotReady", "pod sandbox is not ready"}
	default:
		return shortfall{}
	}
}

func (r *runner) uninitialized() shortfall {
	names := r.names(func(c container) bool { return c.role != mainContainer && !c.letsNextStart() })
	if len(names) == 0 || isTrue(&r.status, corev1.PodInitialized) {
		return shortfall{}
	}
	return shortfall{"ContainersNotInitialized", fmt.Sprint("containers with incomplete status: ", names)}
}

func (r *runner) unreadyContainers() shortfall {
	names := r.names(func(c container) bool { return c.role != initContainer && !c.Ready })
	switch {
	case r.status.Phase == corev1.PodSucceeded:
		return shortfall{reason: "PodCompleted"}
	case r.status.Phase == corev1.PodFailed && !r.deletedWhilePending:
		return shortfall{reason: "PodFailed"}
	case len(names) > 0:
		return shortfall{"ContainersNotReady", fmt.Sprint("containers with unready status: ", names)}
	default:
		return shortfall{}
	}
}

func (r *runner) closedGates() shortfall {
	var messages []string
	for _, gate := range r.pod.Spec.ReadinessGates {
		c := condition(&r.status, gate.ConditionType)
		if c == nil {
			messages = append(messages, fmt.Sprintf("corresponding condition of pod readiness gate %q does not exist.", gate.ConditionType))
		} else if c.Status != corev1.ConditionTrue {
			messages = append(messages, fmt.Sprintf("the status of pod readiness gate %q is not \"True\", but %s", c.Type, c.Status))
		}
	}
	if len(messages) == 0 {
		return shortfall{}
	}
	return shortfall{"ReadinessGatesNotReady", strings.Join(messages, ", ")}
}

func (r *runner) names(wanted func(container) bool) (names []string) {
	for _, c := range r.containers() {
		if wanted(c) {
			names = append(names, c.Name)
		}
	}
	return names
}

func (r *runner) setCondition(kind corev1.PodConditionType, holds bool, why shortfall) {
	status := corev1.ConditionFalse
	if holds {
		status = corev1.ConditionTrue
	}
	if condition(&r.status, kind) == nil {
		// A kubelet lists PodScheduled last, although the scheduler has written it first.
		at := slices.IndexFunc(r.status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
		if at < 0 {
			at = len(r.status.Conditions)
		}
		r.status.Conditions = slices.Insert(r.status.Conditions, at, corev1.PodCondition{Type: kind})
	}
	c := condition(&r.status, kind)
	if c.Status != status {
		c.Status, c.LastTransitionTime = status, metav1.NewTime(r.now)
	}
	c.Reason, c.Message, c.ObservedGeneration = why.reason, why.message, r.pod.Generation
}

func condition(status *corev1.PodStatus, kind corev1.PodConditionType) *corev1.PodCondition {
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		return nil
	}
	return &status.Conditions[i]
}

func isTrue(status *corev1.PodStatus, kind corev1.PodConditionType) bool {
	c := condition(status, kind)
	return c != nil && c.Status == corev1.ConditionTrue
}
