package cronjob

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/minikcm/minikcm/loop"
)

func (c *controller) explain(e *loop.Explanation, cj *batchv1.CronJob) error {
	if halted(cj) {
		e.Add(loop.Finding{Text: "it is suspended or being deleted, so it has no next run"})
		return nil
	}
	status := cj.Status.DeepCopy()
	if err := c.refreshStatus(e.Pass, cj, c.jobsOf(cj), status); err != nil {
		return err
	}
	next := planRun(cj, status, time.Time{}, e.Now())
	if !next.nextRun.IsZero() {
		e.Add(loop.Finding{Text: "its next run starts", Due: next.nextRun})
	}
	if next.forbidden {
		e.Add(loop.Finding{
			Text:   "a run is due, but the last is still going and its concurrency policy is Forbid",
			Causes: []loop.Ref{{API: c.jobs.API(), Namespace: cj.Namespace, Name: status.Active[0].Name}},
		})
	}
	return nil
}
