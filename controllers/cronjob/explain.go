package cronjob

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/jobstatus"
	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
)

// startPatience is how long after its time a run may be without a Job before the CronJob counts as stuck.
const startPatience = 10 * time.Second

func (c *controller) explain(e *loop.Explanation, cj *batchv1.CronJob) error {
	if halted(cj) {
		e.Add(loop.Finding{Text: "it is suspended or being deleted, so it has no next run"})
		return nil
	}
	jobs, status := c.jobsOf(cj), cj.Status.DeepCopy()
	c.explainFailures(e, jobs)
	if err := c.refreshStatus(e.Pass, cj, jobs, status); err != nil {
		return err
	}
	next := planRun(cj, status, time.Time{}, e.Now())
	if next.forbidden || !next.start.IsZero() {
		editedAt, err := lastTimetableEdit(e.Pass, cj)
		if err != nil {
			return err
		}
		next = planRun(cj, status, editedAt, e.Now())
		if !next.forbidden && next.start.IsZero() {
			e.Add(loop.Finding{
				Text:   "a time in its schedule has passed without a run, but before its last edit. A new schedule counts only from its edit",
				Advice: "if the schedule is not what was edited, see whether a quota or admission refuses the Job",
			})
		}
	}
	c.explainPlan(e, cj, status, next)
	return nil
}

func (c *controller) explainPlan(e *loop.Explanation, cj *batchv1.CronJob, status *batchv1.CronJobStatus, next plan) {
	if next.nextRun.IsZero() {
		e.Add(loop.Finding{Text: "its schedule gives it no next run", Stuck: true, Advice: "mend spec.schedule or spec.timeZone"})
	} else {
		e.Add(loop.Finding{Text: describeNextRun(cj, e.Now()), Due: next.nextRun})
	}
	if !next.start.IsZero() {
		e.Add(loop.Finding{
			Text: "its run of " + next.start.UTC().Format(time.RFC3339) + " is due, and has no Job", Stuck: e.Now().Sub(next.start) > startPatience,
			Advice: "if a quota or admission refuses the Job, mend that or the template",
		})
	}
	if len(status.Active) == 0 {
		return
	}
	running := loop.Finding{Text: fmt.Sprintf("runs that are still going: %d", len(status.Active))}
	if next.forbidden {
		running.Text = "a run is due, but the last is still going and its concurrency policy is Forbid"
	}
	for _, job := range status.Active {
		running.Causes = append(running.Causes, loop.Ref{API: c.jobs.API(), Namespace: cj.Namespace, Name: job.Name})
	}
	e.Add(running)
}

// describeNextRun names the zone that it has assumed, since the reader's may not be the manager's.
func describeNextRun(cj *batchv1.CronJob, now time.Time) string {
	if cj.Spec.TimeZone != nil || strings.Contains(cj.Spec.Schedule, "TZ=") {
		return "its next run starts"
	}
	zone, _ := now.Local().Zone()
	return fmt.Sprintf("it has no timeZone. If the manager's is %s, as here, its next run starts", zone)
}

// explainFailures names the runs that have failed since the last that succeeded, as far as the history keeps them.
func (c *controller) explainFailures(e *loop.Explanation, jobs []*batchv1.Job) {
	finding := loop.Finding{Stuck: true}
	for _, job := range slices.Backward(slices.SortedFunc(slices.Values(jobs), objects.ByAge)) {
		ending := jobstatus.Ending(job)
		if ending == nil {
			continue
		}
		if ending.Type != batchv1.JobFailed {
			break
		}
		finding.Causes = append(finding.Causes, c.jobs.Ref(job))
	}
	if len(finding.Causes) > 0 {
		finding.Text = fmt.Sprintf("its last finished run has failed. Failures in a row that its history keeps: %d", len(finding.Causes))
		e.Add(finding)
	}
}

// lastTimetableEdit returns when the owner of the schedule or of the time zone last wrote the CronJob, or the zero time.
// The leader remembers an edit, and starts no run from before it. A dry run has only managedFields to go by, which no cache keeps.
func lastTimetableEdit(p *loop.Pass, cj *batchv1.CronJob) (at time.Time, err error) {
	path := fmt.Sprintf("/apis/batch/v1/namespaces/%s/cronjobs/%s", cj.Namespace, cj.Name)
	stored, err := loop.GetJSON[metav1.PartialObjectMetadata](p, path, nil)
	if err != nil {
		return at, fmt.Errorf("reading when the schedule was edited: %w", err)
	}
	return timetableWritten(stored.ManagedFields), nil
}

func timetableWritten(entries []metav1.ManagedFieldsEntry) (at time.Time) {
	for _, entry := range entries {
		if entry.Time == nil || entry.FieldsV1 == nil {
			continue
		}
		fields, _ := entry.FieldsV1.MarshalJSON() // It returns the bytes that it was decoded from.
		if bytes.Contains(fields, []byte(`"f:schedule"`)) || bytes.Contains(fields, []byte(`"f:timeZone"`)) {
			at = timing.Latest(at, entry.Time.Time)
		}
	}
	return at
}
