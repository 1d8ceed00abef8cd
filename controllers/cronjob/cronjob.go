// Package cronjob starts a CronJob's Jobs when they are due, and trims those that have finished.
//
// It reads CronJobs and Jobs. It creates and deletes Jobs, and writes the CronJob's status.
// A Job is named after the minute for which it was scheduled, so no run can start twice while its Job exists.
package cronjob

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/jobstatus"
	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/internal/base/telemetry"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

const manyMissed = 100

type controller struct {
	cronJobs *loop.Kind[*batchv1.CronJob]
	jobs     *loop.Kind[*batchv1.Job]
	byOwner  loop.Index[*batchv1.Job, types.UID]
	skew     prometheus.Observer
	doubts   *doubts
}

// Setup is the loop.
func Setup(l *loop.Loop) {
	c := &controller{cronJobs: loop.Watch(l, kinds.CronJobs), jobs: loop.Watch(l, kinds.Jobs), doubts: newDoubts()}
	c.byOwner = loop.ByOwner(c.jobs)
	c.skew = telemetry.Histogram(l.Metrics(), "cronjob_controller_job_creation_skew_duration_seconds",
		"Seconds from the time for which a Job was scheduled to its creation.", prometheus.ExponentialBuckets(1, 2, 10)).WithLabelValues()
	queue := loop.Reconcile(c.cronJobs, "cronjob", c.sync)
	ownerKey := loop.ControllerKey[*batchv1.Job](c.cronJobs.API())
	c.jobs.OnLaterChange(func(old, current *batchv1.Job) {
		if old != nil && current != nil && jobstatus.Ending(current) == nil {
			return // a Job's progress does not matter until it ends
		}
		for _, job := range []*batchv1.Job{old, current} {
			if job != nil && len(ownerKey(job)) > 0 {
				queue.Add(ownerKey(job)[0])
			}
		}
	})
}

func (c *controller) sync(p *loop.Pass, cj *batchv1.CronJob) error {
	jobs := slices.DeleteFunc(c.byOwner.Get(cj.UID), func(job *batchv1.Job) bool { return !objects.Controls(cj, job) })
	late := c.doubts.late(cj, jobs)
	lateErr := loop.Parallel(late, func(job *batchv1.Job) error { return c.deleteJob(p, cj, job) })
	if lateErr == nil { // otherwise they run, and the concurrency policy must count them
		jobs = slices.DeleteFunc(jobs, func(job *batchv1.Job) bool { return slices.Contains(late, job) })
	}
	return errors.Join(lateErr, c.advance(p, cj, jobs))
}

// advance starts the run that is due, writes the status and trims the history.
func (c *controller) advance(p *loop.Pass, cj *batchv1.CronJob, jobs []*batchv1.Job) error {
	status := cj.Status.DeepCopy()
	if err := c.review(p, cj, jobs, status); err != nil {
		return err
	}
	var startErr error
	if at := c.due(p, cj, status); !at.IsZero() {
		startErr = c.start(p, cj, status, at)
	}
	// A Job is the only record of its run until the status has it, so the history is trimmed last.
	if _, err := c.cronJobs.UpdateStatus(p, cj, func(cj *batchv1.CronJob) { cj.Status = *status }); err != nil || loop.Terminating(cj) {
		return errors.Join(startErr, err)
	}
	return errors.Join(startErr, loop.Parallel(expired(cj, jobs), func(job *batchv1.Job) error { return c.deleteJob(p, cj, job) }))
}

// due returns the scheduled time of the run that is to start now, or the zero time. It asks for a pass at the next.
func (c *controller) due(p *loop.Pass, cj *batchv1.CronJob, status *batchv1.CronJobStatus) time.Time {
	if loop.Terminating(cj) || ptr.Deref(cj.Spec.Suspend, false) {
		c.cronJobs.Explain(p, cj, loop.Finding{Text: "it is suspended or being deleted, so it has no next run"})
		return time.Time{}
	}
	s, fault := parse(cj.Spec.Schedule, cj.Spec.TimeZone)
	if fault != nil {
		c.cronJobs.Warn(p, cj, fault.reason, "%s", fault.message)
		return time.Time{}
	}
	if s.zoneInline {
		c.cronJobs.Warn(p, cj, "UnsupportedSchedule", "TZ and CRON_TZ in a schedule are not officially supported. Use spec.timeZone")
	}
	now, since := p.Now(), ptr.Deref(status.LastScheduleTime, cj.CreationTimestamp).Time
	at, next := s.around(since, now)
	if p.WakeAt(next); next.IsZero() {
		c.cronJobs.Warn(p, cj, "InvalidSchedule", "The schedule %q never fires", cj.Spec.Schedule)
	} else {
		c.cronJobs.Explain(p, cj, loop.Finding{Text: "its next run starts", Due: next})
	}
	switch deadline := cj.Spec.StartingDeadlineSeconds; {
	case at.IsZero():
	case deadline != nil && now.Unix()-at.Unix() > *deadline:
		c.cronJobs.Warn(p, cj, "MissSchedule", "Missed scheduled time to start a job: %s", at.UTC().Format(time.RFC1123Z))
	case cj.Spec.ConcurrencyPolicy == batchv1.ForbidConcurrent && len(status.Active) > 0:
		c.cronJobs.Event(p, cj, "JobAlreadyActive", "Not starting job because prior execution is running and concurrency policy is Forbid")
		c.cronJobs.Explain(p, cj, loop.Finding{
			Text:   "a run is due, but the last is still going and its concurrency policy is Forbid",
			Causes: []loop.Ref{{API: c.jobs.API(), Namespace: cj.Namespace, Name: status.Active[0].Name}},
		})
	default:
		if deadline == nil && s.firesMoreThan(manyMissed, since, now) {
			c.cronJobs.Warn(p, cj, "TooManyMissedTimes", "More than %d start times were missed. Only the latest is run", manyMissed)
		}
		return at.In(s.zone)
	}
	return time.Time{}
}

func (c *controller) start(p *loop.Pass, cj *batchv1.CronJob, status *batchv1.CronJobStatus, at time.Time) error {
	name := runName(cj, at)
	if job, exists := c.jobs.Get(cj.Namespace, name); exists {
		if objects.Controls(cj, job) {
			status.Active = slices.DeleteFunc(status.Active, func(ref corev1.ObjectReference) bool { return ref.UID == job.UID })
			record(status, job, at)
		} else {
			c.cronJobs.Warn(p, cj, "FailedCreate", "Cannot create job %s: one that is not this CronJob's has that name", name)
			p.WakeAfter(timing.Recheck) // its removal wakes only its own controller
		}
		return nil
	}
	if cj.Spec.ConcurrencyPolicy == batchv1.ReplaceConcurrent {
		for ; len(status.Active) > 0; status.Active = status.Active[1:] {
			running := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: cj.Namespace, Name: status.Active[0].Name, UID: status.Active[0].UID}}
			if err := c.deleteJob(p, cj, running); err != nil {
				return err
			}
		}
	}
	template := &cj.Spec.JobTemplate
	job, err := c.jobs.Create(p, &batchv1.Job{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: cj.Namespace, Name: name, Labels: template.Labels,
		Annotations:     labels.Merge(template.Annotations, labels.Set{batchv1.CronJobScheduledTimestampAnnotation: at.Format(time.RFC3339)}),
		OwnerReferences: []metav1.OwnerReference{objects.ControllerRef(c.cronJobs.API(), cj)},
	}})
	if loop.Uncertain(err) {
		c.doubts.raise(cj, at, p.Now())
	}
	if err != nil {
		if !loop.Routine(err) {
			c.cronJobs.Warn(p, cj, "FailedCreate", "Error creating job: %v", err)
		}
		return fmt.Errorf("creating Job %s: %w", name, err)
	}
	c.doubts.started(cj, job)
	c.skew.Observe(job.CreationTimestamp.Sub(at).Seconds())
	c.cronJobs.Event(p, cj, "SuccessfulCreate", "Created job %s", name)
	record(status, job, at)
	return nil
}

func (c *controller) deleteJob(p *loop.Pass, cj *batchv1.CronJob, job *batchv1.Job) error {
	err := c.jobs.Delete(p, job, loop.Propagate(metav1.DeletePropagationBackground))
	if err == nil {
		c.cronJobs.Event(p, cj, "SuccessfulDelete", "Deleted job %s", job.Name)
		return nil
	}
	if !loop.Routine(err) {
		c.cronJobs.Warn(p, cj, "FailedDelete", "Error deleting job %s: %v", job.Name, err)
	}
	return fmt.Errorf("deleting Job %s: %w", job.Name, err)
}
