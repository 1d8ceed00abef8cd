package autoscaler

import (
	v2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/gates"
)

// A target without replicas was either scaled down by its HPA, which is to wake it again, or stopped by a person.
// The condition ScaledToZero tells the two apart, for later leaders and for upstream too.

func zeroCondition(holds bool) condition {
	if holds {
		return condition{kind: v2.ScaledToZero, holds: true, reason: "ScaledToZero"}
	}
	return condition{kind: v2.ScaledToZero, reason: "NotScaledToZero"}
}

func mayReachZero(a *hpa) bool { return ptr.Deref(a.Spec.MinReplicas, 1) == 0 }

// minReplicas is at least 1 if the gate HPAScaleToZero has been turned off, since nothing would wake the target again.
func (cfg Config) minReplicas(a *hpa) int32 {
	if mayReachZero(a) && cfg.Gates.Off(gates.HPAScaleToZero) {
		return 1
	}
	return ptr.Deref(a.Spec.MinReplicas, 1)
}

func (cfg Config) stoppedByHand(a *hpa, current int32) bool {
	return current == 0 && (!scaledToZero(a) || cfg.Gates.Off(gates.HPAScaleToZero))
}

// reportsZero reports whether a change of scale sets the condition.
// Upstream does so from 1.37, which is also when HPAs gain a generation.
func reportsZero(a *hpa) bool {
	return a.Generation > 0 || mayReachZero(a) || storedCondition(a, v2.ScaledToZero).Status != ""
}

// scaledToZero reports whether a target that has no replicas is the HPA's to wake.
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

// correctScaledToZero keeps the condition in step with a size that this pass has not set.
func (d *decision) correctScaledToZero(current int32) {
	switch {
	case current == 0 && scaledToZero(d.hpa):
		d.conditions.set(zeroCondition(true))
	case current > 0 && storedCondition(d.hpa, v2.ScaledToZero).Status == corev1.ConditionTrue:
		d.conditions.set(zeroCondition(false))
	}
}
