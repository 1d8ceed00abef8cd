package autoscaler

import (
	"cmp"
	"fmt"
	"strings"

	v2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/minikcm/minikcm/controllers/internal/apiservice"
	"github.com/minikcm/minikcm/loop"
)

const checkMetricsServer = "check that metrics-server runs (kubectl top pods), and that "

var advice = map[string]string{
	"FailedGetScale":                   "check spec.scaleTargetRef",
	"FailedGetResourceMetric":          checkMetricsServer + "every container has a request for the resource",
	"FailedGetContainerResourceMetric": checkMetricsServer + "the container has a request for the resource",
	"ScalingDisabled":                  "scale the target up by hand, which turns autoscaling on again",
	"TooManyReplicas":                  "raise spec.maxReplicas",
}

// explain reports what a new leader would decide.
func (c *controller) explain(e *loop.Explanation, a *hpa) error {
	seen := c.observe(e.Pass, a)
	if denied := seen.denial(); denied != nil {
		// The manager has other rights than the reader, so only its own report can be trusted.
		c.explainConditions(e, "the manager last reported that ", a.Status.Conditions)
		return denied
	}
	d := c.plan(a, seen, history{}, e.Now())
	if seen.scaleErr == nil {
		e.Add(loop.Finding{Text: describeSize(d)})
	}
	c.explainConditions(e, "", merge(d.status.Conditions, nil, d.conditions, e.Now()))
	return d.postponed
}

// denial returns the error of a read that the credentials do not allow, or nil.
func (seen observation) denial() (denied error) {
	if apierrors.IsForbidden(seen.scaleErr) {
		return seen.scaleErr
	}
	for _, r := range seen.readings {
		if apierrors.IsForbidden(r.err) {
			denied = cmp.Or(denied, r.err)
		}
	}
	return denied
}

// describeSize does not go by desiredReplicas, which is stale or 0 while a metric is missing.
func describeSize(d *decision) string {
	size := fmt.Sprintf("its target has %d replicas", d.status.CurrentReplicas)
	if d.rescale != nil {
		return fmt.Sprintf("%s, and it wants %d", size, d.rescale.to)
	}
	return size + ", and it leaves that as it is"
}

func (c *controller) explainConditions(e *loop.Explanation, source string, conditions []v2.HorizontalPodAutoscalerCondition) {
	for _, found := range conditions {
		finding := loop.Finding{
			Text:   fmt.Sprintf("%s%s is %s: %s: %s", source, found.Type, found.Status, found.Reason, found.Message),
			Stuck:  (found.Type == v2.AbleToScale || found.Type == v2.ScalingActive) && found.Status == corev1.ConditionFalse,
			Advice: advice[found.Reason],
		}
		for _, api := range c.discovery.Catalog().Unavailable {
			if finding.Stuck && strings.Contains(found.Message, " "+api.Group) {
				finding.Causes = append(finding.Causes, apiservice.Ref(api))
			}
		}
		e.Add(finding)
	}
}
