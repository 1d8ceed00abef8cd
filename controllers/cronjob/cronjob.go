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

	"github.com/minikcm/minikcm/controllers/internal/jobstatus"
	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/internal/base/telemetry"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

type controller struct {
	cronJobs   *loop.Kind[*batchv1.CronJob]
	jobs       *loop.Kind[*batchv1.Job]
	byOwner    loop.Index[*batchv1.Job, types.UID]
	skew       prometheus.Observer
	uncertain  *uncertainCreates
	timetables *loop.Memory[timetable]
}

// Setup watches CronJobs and Jobs. It reconciles a CronJob when that changes, when a run is due, and when a Job comes, ends or goes.
func Setup(l *loop.Loop) {
	c := &controller{cronJobs: loop.Watch(l, kinds.CronJobs), jobs: loop.Watch(l, kinds.Jobs), uncertain: newUncertainCreates()}
	c.timetables = loop.NewMemory[timetable](c.cronJobs)
	c.byOwner = loop.ByOwner(c.jobs)
	c.skew = telemetry.Histogram(l.Metrics(), "cronjob_controller_job_creation_skew_duration_seconds",
		"Seconds from the time for which a Job was scheduled to its creation.", prometheus.ExponentialBuckets(1, 2, 10)).WithLabelValues()
	c.cronJobs.OnLaterChange(func(old, current *batchv1.CronJob) {
		if old != nil && current != nil && touched(old, current) {
			c.timetables.Forget(current)
		}
	})
	queue := loop.Reconcile(c.cronJobs, "cronjob", c.reconcile)
	loop.Explainer(c.cronJobs, c.explain)

	ownerKey := loop.ControllerKey[*batchv1.Job](c.cronJobs.API())
	c.jobs.OnLaterChange(func(old, current *batchv1.Job) {
		if old != nil && current != nil && jobstatus.Ending(current) == nil {
			return // A Job's progress does not matter until it ends.
		}
		for _, job := range []*batchv1.Job{old, current} {
			if job != nil && len(ownerKey(job)) > 0 {
				queue.Add(ownerKey(job)[0])
			}
		}
	})
}

func (c *controller) reconcile(p *loop.Pass, cj *batchv1.CronJob) error {
	table := c.timetables.Update(cj, func(last timetable) timetable { return last.following(cj, p.Now()) })
	jobs := c.jobsOf(cj)
	late := c.uncertain.late(cj, jobs)
	lateErr := c.deleteJobs(p.Because("CreatedLate", c.cronJobs.Cause(cj), "its create had timed out, and a later run has begun"), cj, late)
	if lateErr == nil { // Otherwise they still run, and the concurrency policy must count them.
		jobs = slices.DeleteFunc(jobs, func(job *batchv1.Job) bool { return slices.Contains(late, job) })
	}

	status := cj.Status.DeepCopy()
	if err := c.refreshStatus(p, cj, jobs, status); err != nil {
		return errors.Join(lateErr, err)
	}
	applyErr := c.apply(p, cj, status, planRun(cj, status, table.editedAt, p.Now()))

	// A Job is the only record of its run until the status has it, so the history is trimmed last.
	_, err := c.cronJobs.UpdateStatus(p, cj, func(cj *batchv1.CronJob) { cj.Status = *status })
	if err == nil && !loop.Terminating(cj) {
		beyondLimit := p.Because("HistoryLimit", c.cronJobs.Cause(cj), "its CronJob keeps only the latest finished Jobs")
		err = c.deleteJobs(beyondLimit, cj, expired(cj, jobs))
	}
	return errors.Join(lateErr, applyErr, err)
}

func (c *controller) jobsOf(cj *batchv1.CronJob) []*batchv1.Job {
	return slices.DeleteFunc(c.byOwner.Get(cj.UID), func(job *batchv1.Job) bool { return !objects.Controls(cj, job) })
}

func (c *controller) apply(p *loop.Pass, cj *batchv1.CronJob, status *batchv1.CronJobStatus, next plan) error {
	p.WakeAt(next.nextRun)
	for _, w := range next.warnings {
		c.cronJobs.Warn(p, cj, w.reason, "%s", w.message)
	}
	if next.forbidden {
		c.cronJobs.Event(p, cj, "JobAlreadyActive", "Not starting job because prior execution is running and concurrency policy is Forbid")
	}
	if next.start.IsZero() {
		return nil
	}
	return c.start(p, cj, status, next.start)
}

// start creates the Job of the run that was scheduled for a time, and adds it to the status.
func (c *controller) start(p *loop.Pass, cj *batchv1.CronJob, status *batchv1.CronJobStatus, at time.Time) error {
	name := runName(cj, at)
	if job, exists := c.jobs.Get(cj.Namespace, name); exists {
		if objects.Controls(cj, job) {
			status.Active = slices.DeleteFunc(status.Active, func(ref corev1.ObjectReference) bool { return ref.UID == job.UID })
			recordRun(status, job, at)
		} else {
			c.cronJobs.Warn(p, cj, "FailedCreate", "Cannot create job %s: one that is not this CronJob's has that name", name)
			p.Recheck() // That Job's removal wakes only its own controller.
		}
		return nil
	}
	if cj.Spec.ConcurrencyPolicy == batchv1.ReplaceConcurrent {
		replaced := p.Because("Replaced", c.cronJobs.Cause(cj), "the next run is due, and the concurrencyPolicy is Replace")
		for _, ref := range status.Active {
			running := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: cj.Namespace, Name: ref.Name, UID: ref.UID}}
			if err := c.deleteJob(replaced, cj, running); err != nil {
				return err
			}
			status.Active = status.Active[1:]
		}
	}
	template := &cj.Spec.JobTemplate
	job, err := c.jobs.Create(p, &batchv1.Job{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: cj.Namespace, Name: name, Labels: template.Labels,
		Annotations:     labels.Merge(template.Annotations, labels.Set{batchv1.CronJobScheduledTimestampAnnotation: at.Format(time.RFC3339)}),
		OwnerReferences: []metav1.OwnerReference{objects.ControllerRef(c.cronJobs.API(), cj)},
	}})
	if loop.Uncertain(err) {
		c.uncertain.add(cj, at, p.Now())
	}
	if err != nil {
		if !loop.Routine(err) {
			c.cronJobs.Warn(p, cj, "FailedCreate", "Error creating job: %v", err)
		}
		return fmt.Errorf("creating Job %s: %w", name, err)
	}
	c.uncertain.started(cj, job)
	c.skew.Observe(job.CreationTimestamp.Sub(at).Seconds())
	c.cronJobs.Event(p, cj, "SuccessfulCreate", "Created job %s", name)
	recordRun(status, job, at)
	return nil
}

func (c *controller) deleteJobs(p *loop.Pass, cj *batchv1.CronJob, jobs []*batchv1.Job) error {
	return loop.Parallel(jobs, func(job *batchv1.Job) error { return c.deleteJob(p, cj, job) })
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
