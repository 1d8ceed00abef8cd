package autoscaler

import (
	"fmt"

	v2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop"
)

var advice = map[string]string{
	"FailedGetScale":                   "check spec.scaleTargetRef",
	"FailedGetResourceMetric":          "check that metrics-server runs (kubectl top pods), and that every container has a request for the resource",
	"FailedGetContainerResourceMetric": "check that metrics-server runs (kubectl top pods), and that the container has a request for the resource",
	"ScalingDisabled":                  "scale the target up by hand, which turns autoscaling on again",
	"TooManyReplicas":                  "raise spec.maxReplicas",
}

// explain reports the conditions that the round has worked out.
func (r *round) explain() {
	say := func(f loop.Finding) { r.autoscalers.Explain(r.pass, r.hpa, f) }
	say(loop.Finding{Text: fmt.Sprintf("its target has %d replicas, and it wants %d", r.status.CurrentReplicas, r.status.DesiredReplicas)})
	for _, c := range r.status.Conditions {
		stuck := (c.Type == v2.AbleToScale || c.Type == v2.ScalingActive) && c.Status == corev1.ConditionFalse
		say(loop.Finding{Text: fmt.Sprintf("%s is %s: %s: %s", c.Type, c.Status, c.Reason, c.Message), Stuck: stuck, Advice: advice[c.Reason]})
	}
}
