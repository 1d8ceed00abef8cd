package job

import (
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/controllers/internal/jobstatus"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

func (c *controller) explain(e *loop.Explanation, job *batchv1.Job) error {
	if failure := jobstatus.Holding(&job.Status, batchv1.JobFailed, batchv1.JobFailureTarget); failure != nil {
		c.explainFailure(e, job, failure)
		return nil
	}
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

func (c *controller) explainFailure(e *loop.Explanation, job *batchv1.Job, failure *batchv1.JobCondition) {
	pods := c.pods.Controlled(job)
	finding := loop.Finding{
		Text: fmt.Sprintf("it has failed: %s: %s", failure.Reason, failure.Message), Causes: c.failedAmong(pods),
		Stuck:  loop.ControllerOf(job) == nil, // A controller, such as a CronJob, may have made up for it with a later Job.
		Advice: "mend the cause and create the Job again, since one that has failed is never retried",
	}
	if len(pods) == 0 {
		finding.Text += ". Its pods are gone"
	}
	e.Add(finding)
	c.pods.ExplainPods(e, pods)
}

func (c *controller) failedAmong(pods []*pod.Pod) (failed []loop.Ref) {
	for _, p := range pods {
		if p.Phase == corev1.PodFailed {
			failed = append(failed, c.pods.Children.Ref(p))
		}
	}
	return failed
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
		backoff.Causes = c.failedAmong(j.pods)
		e.Add(backoff)
	}
	if !j.deadline.IsZero() {
		e.Add(loop.Finding{Text: "unless it finishes first, its activeDeadlineSeconds will fail it", Due: j.deadline})
	}
}
