package cronjob

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/minikcm/minikcm/controllers/internal/jobstatus"
	"github.com/minikcm/minikcm/loop"
)

// maxCreateDelay is longer than any request that the API server may still be working on.
const maxCreateDelay = 5 * time.Minute

// uncertainCreates remembers the runs for which a create has timed out, and may yet land. Nothing on a Job tells one
// that landed late from one that a user has made again from its manifest, so without this record every Job is kept.
type uncertainCreates struct {
	byRun *lru.Cache // *uncertainCreate by runID. Only the passes of its CronJob use each.
}

type runID struct {
	cronJob types.UID
	job     string
}

type uncertainCreate struct {
	scheduled, until time.Time
	// job is the Job that has carried out the run, if one has.
	job types.UID
}

func newUncertainCreates() *uncertainCreates {
	const runs = 1 << 14
	return &uncertainCreates{lru.New(runs)}
}

// add notes that the outcome of a run's create is not known.
func (u *uncertainCreates) add(cj *batchv1.CronJob, scheduled, now time.Time) {
	u.byRun.Add(runID{cj.UID, runName(cj, scheduled)}, &uncertainCreate{scheduled: scheduled, until: now.Add(maxCreateDelay)})
}

// started notes that a Job carries out its run, unless another has done so.
func (u *uncertainCreates) started(cj *batchv1.CronJob, job *batchv1.Job) {
	if known := u.about(cj, job); known != nil && known.job == "" {
		known.job = job.UID
	}
}

func (u *uncertainCreates) about(cj *batchv1.CronJob, job *batchv1.Job) *uncertainCreate {
	value, _ := u.byRun.Get(runID{cj.UID, job.Name})
	known, _ := value.(*uncertainCreate)
	return known
}

// late returns the Jobs that have landed too late to run, and takes the others as started. A Job is
// too late if its run has already had one, or if it would run beside a later run against the concurrency policy.
func (u *uncertainCreates) late(cj *batchv1.CronJob, jobs []*batchv1.Job) (late []*batchv1.Job) {
	for _, job := range jobs {
		known := u.about(cj, job)
		if known == nil || known.job == job.UID || job.CreationTimestamp.After(known.until) {
			continue
		}
		unwanted := known.job != "" || overtaken(cj, job, known.scheduled)
		if !unwanted {
			known.job = job.UID
		} else if jobstatus.Ending(job) == nil && !loop.Terminating(job) {
			late = append(late, job)
		}
	}
	return late
}

// overtaken reports whether a Job would run beside a later one, against the concurrency policy.
func overtaken(cj *batchv1.CronJob, job *batchv1.Job, scheduled time.Time) bool {
	exclusive := cj.Spec.ConcurrencyPolicy == batchv1.ForbidConcurrent || cj.Spec.ConcurrencyPolicy == batchv1.ReplaceConcurrent
	superseded := cj.Status.LastScheduleTime != nil && cj.Status.LastScheduleTime.After(scheduled)
	another := func(ref corev1.ObjectReference) bool { return ref.UID != job.UID }
	return exclusive && superseded && slices.ContainsFunc(cj.Status.Active, another)
}
