package job

import (
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/controllers/internal/jobstatus"
	"github.com/minikcm/minikcm/loop"
)

func (c *controller) explain(e *loop.Explanation, job *batchv1.Job) error {
	if ending := jobstatus.Ending(job); ending != nil {
		e.Add(loop.Finding{Text: "it has finished as " + string(ending.Type) + ": " + ending.Message})
		return nil
	}
	if !managedHere(job) {
		e.Add(loop.Finding{Text: "it is managed by " + *job.Spec.ManagedBy, Advice: "check that controller"})
		return nil
	}
	pods, ok := c.pods.Claimable(job)
	if !ok {
		return nil
	}
	c.pods.ExplainPods(e, pods)

	a := account(observe(job, pods, c.namespaceTerminating(job), e.Now()))
	if a.outcome == nil && !loop.Terminating(job) {
		failures, _ := c.streaks.Get(job)
		c.explainPlan(e, a.progress, planPods(a.progress, failures.extend(a.progress)))
	}
	return nil
}

func (c *controller) explainPlan(e *loop.Explanation, j *progress, next plan) {
	if j.suspended() {
		e.Add(loop.Finding{
			Text: "it is suspended", Stuck: true,
			Advice: fmt.Sprintf(`kubectl patch job %s -n %s -p '{"spec":{"suspend":false}}'`, j.Name, j.Namespace),
		})
	}
	e.Add(loop.Finding{Text: fmt.Sprintf("it wants %d pods at a time; %d are active, %d have succeeded and %d have failed",
		j.wanted(), len(j.active), j.succeeded, j.failed)})
	if len(next.create) > 0 {
		e.Add(family.Missing)
	}
	if !next.retryAt.IsZero() {
		backoff := loop.Finding{Text: "it is backing off after failures, and will create its next pod", Due: next.retryAt, Stuck: true}
		for _, p := range j.pods {
			if p.Phase == corev1.PodFailed {
				backoff.Causes = append(backoff.Causes, c.pods.Children.Ref(p))
			}
		}
		e.Add(backoff)
	}
	if !j.deadline.IsZero() {
		e.Add(loop.Finding{Text: "unless it finishes first, its activeDeadlineSeconds will fail it", Due: j.deadline})
	}
}
