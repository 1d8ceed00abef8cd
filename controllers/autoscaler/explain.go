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

// explain reports what a new leader would decide.
func (c *controller) explain(e *loop.Explanation, a *hpa) error {
	d := c.plan(a, c.observe(e.Pass, a), history{}, e.Now())
	desired := d.status.DesiredReplicas
	if d.rescale != nil {
		desired = d.rescale.to
	}
	e.Add(loop.Finding{Text: fmt.Sprintf("its target has %d replicas, and it wants %d", d.status.CurrentReplicas, desired)})
	for _, found := range merge(d.status.Conditions, nil, d.conditions, e.Now()) {
		e.Add(loop.Finding{
			Text:   fmt.Sprintf("%s is %s: %s: %s", found.Type, found.Status, found.Reason, found.Message),
			Stuck:  (found.Type == v2.AbleToScale || found.Type == v2.ScalingActive) && found.Status == corev1.ConditionFalse,
			Advice: advice[found.Reason],
		})
	}
	return d.postponed
}
