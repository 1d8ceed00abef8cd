package node

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestReadiness(t *testing.T) {
	for _, status := range []corev1.ConditionStatus{"", corev1.ConditionTrue, corev1.ConditionFalse, corev1.ConditionUnknown} {
		n := &corev1.Node{}
		n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue}}
		if status != "" {
			n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeReady, Status: status})
		}
		if Readiness(n) != status || Ready(n) != (status == corev1.ConditionTrue) {
			t.Errorf("%q: the readiness is %q, and ready is %v", status, Readiness(n), Ready(n))
		}
	}
}

func TestTaints(t *testing.T) {
	for _, c := range []struct {
		taint                   corev1.Taint
		unhealthy, outOfService bool
	}{
		{corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoExecute}, true, false},
		{corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute}, true, false},
		{corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule}, false, false},
		{corev1.Taint{Key: corev1.TaintNodeOutOfService, Effect: corev1.TaintEffectNoExecute}, false, true},
	} {
		n := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{c.taint}}}
		if IsUnhealthyNoExecute(c.taint) != c.unhealthy || OutOfService(n) != c.outOfService {
			t.Errorf("%s: unhealthy is %v, and out of service is %v", c.taint.ToString(), IsUnhealthyNoExecute(c.taint), OutOfService(n))
		}
	}
}
