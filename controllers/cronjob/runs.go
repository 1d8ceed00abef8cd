package cronjob

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/controllers/internal/jobstatus"
	"github.com/minikcm/minikcm/loop"
)

func runName(cj *batchv1.CronJob, at time.Time) string { return fmt.Sprint(cj.Name, "-", at.Unix()/60) }

// refreshStatus brings the status up to date with the Jobs.
func (c *controller) refreshStatus(p *loop.Pass, cj *batchv1.CronJob, jobs []*batchv1.Job, status *batchv1.CronJobStatus) error {
	status.Active = nil
	active := sets.New[types.UID]()
	for _, ref := range cj.Status.Active {
		job, err := c.find(p, cj, ref)
		switch {
		case err != nil:
			return err
		case job == nil:
			c.cronJobs.Event(p, cj, "MissingJob", "Active job went missing: %s", ref.Name)
		case jobstatus.Ending(job) != nil:
			c.cronJobs.Event(p, cj, "SawCompletedJob", "Saw completed job: %s, condition: %s", job.Name, jobstatus.Ending(job).Type)
		default:
			status.Active = append(status.Active, ref)
			active.Insert(ref.UID)
		}
	}
	for _, job := range jobs {
		if done := job.Status.CompletionTime; done != nil && (status.LastSuccessfulTime == nil || status.LastSuccessfulTime.Before(done)) {
			status.LastSuccessfulTime = done
		}
		if jobstatus.Ending(job) != nil || loop.Terminating(job) || active.Has(job.UID) {
			continue
		}
		at, err := time.Parse(time.RFC3339, job.Annotations[batchv1.CronJobScheduledTimestampAnnotation])
		if err == nil && job.Name == runName(cj, at) && !at.After(p.Now()) { // It was started, but the status was not written.
			recordRun(status, job, at)
		} else {
			c.cronJobs.Warn(p, cj, "UnexpectedJob", "Saw a job that the controller did not create or forgot: %s", job.Name)
		}
	}
	return nil
}

// find returns an active run's Job, or nil. Only the API server can say that it is gone, since the next run may then start.
func (c *controller) find(p *loop.Pass, cj *batchv1.CronJob, ref corev1.ObjectReference) (*batchv1.Job, error) {
	if job, ok := c.jobs.Get(cj.Namespace, ref.Name); ok && job.UID == ref.UID {
		return job, nil
	}
	job, found, err := c.jobs.LiveByList(p, loop.Key{Namespace: cj.Namespace, Name: ref.Name})
	if err != nil {
		return nil, fmt.Errorf("looking for the active Job %q: %w", ref.Name, err)
	}
	if !found || job.UID != ref.UID {
		return nil, nil
	}
	p.Recheck() // The cache may never show this Job, and its end would then wake nothing.
	return job, nil
}

// recordRun notes that the run scheduled for a time has its Job, which the status must not list yet.
func recordRun(status *batchv1.CronJobStatus, job *batchv1.Job, at time.Time) {
	if status.LastScheduleTime == nil || status.LastScheduleTime.Time.Before(at) {
		status.LastScheduleTime = new(metav1.NewTime(at))
	}
	if jobstatus.Ending(job) == nil {
		status.Active = append(status.Active, corev1.ObjectReference{
			APIVersion: batchv1.SchemeGroupVersion.String(), Kind: "Job",
			Namespace: job.Namespace, Name: job.Name, UID: job.UID, ResourceVersion: job.ResourceVersion,
		})
	}
}

// expired returns the finished Jobs that are beyond the history limits, the earliest started first.
func expired(cj *batchv1.CronJob, jobs []*batchv1.Job) []*batchv1.Job {
	beyond := func(ending batchv1.JobConditionType, limit *int32) []*batchv1.Job {
		if limit == nil {
			return nil
		}
		ended := slices.DeleteFunc(slices.Clone(jobs), func(job *batchv1.Job) bool {
			return jobstatus.Holding(&job.Status, ending) == nil || loop.Terminating(job)
		})
		started := func(job *batchv1.Job) time.Time { return ptr.Deref(job.Status.StartTime, job.CreationTimestamp).Time }
		slices.SortFunc(ended, func(a, b *batchv1.Job) int {
			return cmp.Or(started(a).Compare(started(b)), cmp.Compare(a.Name, b.Name))
		})
		return ended[:min(max(len(ended)-int(*limit), 0), family.MaxPerPass)]
	}
	return slices.Concat(beyond(batchv1.JobComplete, cj.Spec.SuccessfulJobsHistoryLimit), beyond(batchv1.JobFailed, cj.Spec.FailedJobsHistoryLimit))
}
