package autoscaler

import (
	"fmt"

	v2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// A target without replicas was either scaled down by its autoscaler, which is to wake it again, or stopped by a person.
// The condition ScaledToZero tells the two apart, for later leaders and for upstream too.

func zeroCondition(holds bool) condition {
	if holds {
		return condition{kind: v2.ScaledToZero, holds: true, reason: "ScaledToZero"}
	}
	return condition{kind: v2.ScaledToZero, reason: "NotScaledToZero"}
}

func mayReachZero(a *hpa) bool { return ptr.Deref(a.Spec.MinReplicas, 1) == 0 }

// reportsZero reports whether a change of scale sets the condition.
// Upstream does so from 1.37, which is also when autoscalers gain a generation.
func reportsZero(a *hpa) bool {
	return a.Generation > 0 || mayReachZero(a) || storedCondition(a, v2.ScaledToZero).Status != ""
}

// scaledToZero reports whether a target that has no replicas is the autoscaler's to wake.
func scaledToZero(a *hpa) bool {
	if storedCondition(a, v2.ScaledToZero).Status == corev1.ConditionTrue {
		return true
	}
	// Managers from before the condition leave a status that wants no replicas while autoscaling is on. If their
	// metrics were failing, a desired size of 0 may only mean that none was ever worked out, so the target's size decides.
	active := storedCondition(a, v2.ScalingActive)
	failingAtZero := active.Status == corev1.ConditionFalse && active.Reason != "ScalingDisabled" && a.Status.CurrentReplicas == 0
	return mayReachZero(a) && a.Status.DesiredReplicas == 0 && (active.Status == corev1.ConditionTrue || failingAtZero)
}

// correctScaledToZero keeps the condition in step with a size that this round has not set.
func (r *round) correctScaledToZero(current int32) {
	switch {
	case current == 0 && scaledToZero(r.hpa):
		r.set(zeroCondition(true))
	case current > 0 && storedCondition(r.hpa, v2.ScaledToZero).Status == corev1.ConditionTrue:
		r.set(zeroCondition(false))
	}
}

// announceZero stores the condition before the target is scaled to zero. In the other order, a crash or
// a refused status between the two writes would leave a target that looks stopped by a person, and is never woken.
func (r *round) announceZero() error {
	announced, err := r.autoscalers.UpdateStatus(r.pass, r.hpa, func(a *hpa) {
		a.Status.Conditions = merge(a.Status.Conditions, nil, []condition{zeroCondition(true)}, r.pass.Now())
	})
	if err != nil {
		return fmt.Errorf("recording that the target is about to be scaled to zero: %w", err)
	}
	r.hpa = announced
	r.status.Conditions = announced.Status.DeepCopy().Conditions
	r.set(zeroCondition(true))
	return nil
}
