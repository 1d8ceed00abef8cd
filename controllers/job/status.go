package job

import (
	"cmp"
	"errors"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/controllers/internal/conditions"
	"github.com/minikcm/minikcm/controllers/internal/jobstatus"
	"github.com/minikcm/minikcm/loop"
)

// writeStatus stores a Job's status, and reports what has changed in metrics and Events.
func (c *controller) writeStatus(p *loop.Pass, job *batchv1.Job, status batchv1.JobStatus) error {
	edit := func(job *batchv1.Job) { job.Status = status }
	_, err := c.jobs.UpdateStatus(p, job, edit)
	if first := job.Status.StartTime; refusesStartTime(err) && first != nil && !first.Equal(status.StartTime) {
		// Some API servers, such as 1.33.4, do not let a resumed Job have a new startTime.
		status.StartTime = first
		_, err = c.jobs.UpdateStatus(p, job, edit)
	}
	if refusesStartTime(err) && status.StartTime == nil && job.Status.StartTime == nil {
		// Some API servers require a startTime of a finished Job, even one that is suspended.
		status.StartTime = cmp.Or(status.CompletionTime, new(metav1.NewTime(p.Now())))
		_, err = c.jobs.UpdateStatus(p, job, edit)
	}
	if err != nil {
		return err
	}
	c.metrics.counted(job, &status)
	c.sendEvents(p, job, &status)
	return nil
}

// refusesStartTime tells the API server's own objection to a startTime from a refusal by admission, which may pass.
func refusesStartTime(err error) bool {
	invalid, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || invalid.ErrStatus.Details == nil {
		return false
	}
	return slices.ContainsFunc(invalid.ErrStatus.Details.Causes, func(c metav1.StatusCause) bool { return c.Field == "status.startTime" })
}

func (c *controller) sendEvents(p *loop.Pass, job *batchv1.Job, stored *batchv1.JobStatus) {
	wasSuspended := conditions.IsTrue(job.Status.Conditions, batchv1.JobSuspended)
	isSuspended := conditions.IsTrue(stored.Conditions, batchv1.JobSuspended)
	switch {
	case isSuspended && !wasSuspended:
		c.jobs.Event(p, job, "Suspended", "Job suspended")
	case wasSuspended && !isSuspended:
		c.jobs.Event(p, job, "Resumed", "Job resumed")
	}

	if failed := jobstatus.Holding(stored, batchv1.JobFailed); failed != nil {
		c.jobs.Warn(p, job, failed.Reason, "%s", failed.Message)
	} else if conditions.IsTrue(stored.Conditions, batchv1.JobComplete) {
		if job.Spec.Completions != nil && stored.Succeeded > *job.Spec.Completions {
			c.jobs.Warn(p, job, "TooManySucceededPods", "Too many succeeded pods running after completion count reached")
		}
		c.jobs.Event(p, job, "Completed", "Job completed")
	}
}

// clearStartTimeIfSuspended follows upstream, where a suspended Job has no startTime from Kubernetes 1.36 on.
func (c *controller) clearStartTimeIfSuspended(p *loop.Pass, o *observed, status batchv1.JobStatus) (batchv1.JobStatus, error) {
	if !o.suspended() || status.StartTime == nil {
		return status, nil
	}
	clears, err := c.server.Has(p, c.Gates, gates.MutableSchedulingDirectivesForSuspendedJobs, 36)
	if clears {
		status.StartTime = nil
	}
	return status, err
}
