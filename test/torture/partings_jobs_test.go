package torture

import (
	"regexp"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/utils/ptr"
)

// jobPartings are the deliberate differences of Jobs and CronJobs.
var jobPartings = []parting{
	{
		why:    "upstream's Indexed Job may not create the pods of higher indexes while one is refused",
		when:   func(s situation) bool { return s.refusing == "create pod 1" && sole[*batchv1.Job](s.here) != nil },
		fields: regexp.MustCompile(`^(Pod app|Job|` + followers + `)`),
	},
	{
		why: "upstream leaves a Job that ends as it is resumed marked as suspended",
		when: func(s situation) bool {
			job := sole[*batchv1.Job](s.there)
			return job != nil && !ptr.Deref(job.Spec.Suspend, false) && hasOutcome(job)
		},
		fields:   regexp.MustCompile(`^Job \S+ \.status\.conditions\[Suspended\]`),
		harmless: true,
	},
	{
		why:      "upstream's Job does not count a pod as ready whose deletion is refused",
		when:     func(s situation) bool { return s.refusing == "delete pod 1" },
		fields:   regexp.MustCompile(`^Job \S+ \.status\.ready:`),
		harmless: true,
	},
	{
		why: "upstream gives a Job no outcome while the deletion of one of its pods is refused",
		when: func(s situation) bool {
			here, there := sole[*batchv1.Job](s.here), sole[*batchv1.Job](s.there)
			return s.refusing == "delete pod 1" && here != nil && there != nil && hasOutcome(here) && !hasOutcome(there)
		},
		fields: regexp.MustCompile(`^(Job \S+ \.status|Pod app\S+ \.metadata\.finalizers)`),
	},
	{
		why: "minikcm records no more progress for a Job that is being deleted",
		when: func(s situation) bool {
			here, there := sole[*batchv1.Job](s.here), sole[*batchv1.Job](s.there)
			if here == nil || there == nil || here.DeletionTimestamp == nil {
				return false
			}
			return !hasOutcome(here) && hasOutcome(there) || here.Status.StartTime == nil && there.Status.StartTime != nil ||
				finishedPods(here) < finishedPods(there)
		},
		fields: regexp.MustCompile(`^Job \S+ \.status`),
	},
	{
		why: "upstream cannot finish a Job that fails while it is suspended, for want of a startTime",
		when: func(s situation) bool {
			job := sole[*batchv1.Job](s.there)
			if job == nil || !ptr.Deref(job.Spec.Suspend, false) || job.Status.StartTime != nil || !hasOutcome(job) {
				return false
			}
			ours := sole[*batchv1.Job](s.here)
			hasExpired := ours == nil && ptr.Deref(job.Spec.TTLSecondsAfterFinished, 1) == 0
			return ptr.Deref(job.Spec.Completions, 1) > 0 && (hasExpired || ours != nil && ours.Status.StartTime != nil)
		},
		fields: regexp.MustCompile(`^(Job |Pod app|` + followers + `)`),
	},
	{
		why:    "upstream may not find the missed run of a schedule whose gaps are uneven",
		when:   missesUnevenRun,
		fields: regexp.MustCompile(`^(CronJob \S+ \.status|Job |Pod app|` + followers + `)`),
	},
}

// missesUnevenRun reports whether only minikcm has started the latest run that is due,
// and that run is longer ago than the gap between the first two that were missed.
func missesUnevenRun(s situation) bool {
	here, there := sole[*batchv1.CronJob](s.here), sole[*batchv1.CronJob](s.there)
	if here == nil || there == nil || !there.Status.LastScheduleTime.Before(here.Status.LastScheduleTime) {
		return false
	}
	schedule, err := cron.ParseStandard("TZ=" + ptr.Deref(there.Spec.TimeZone, "Local") + " " + there.Spec.Schedule)
	if err != nil {
		return false
	}
	now, since, started := time.Now(), there.Status.LastScheduleTime.Time, here.Status.LastScheduleTime.Time
	if deadline := there.Spec.StartingDeadlineSeconds; deadline != nil && now.Unix()-since.Unix() > *deadline {
		since = time.Unix(now.Unix()-*deadline, 0)
	}
	first := schedule.Next(since)
	isLatest := schedule.Next(started.Add(-time.Second)).Equal(started) && schedule.Next(started).After(now)
	return isLatest && started.After(first) && now.Sub(started) > schedule.Next(first).Sub(first)
}

func finishedPods(job *batchv1.Job) int {
	uncounted := ptr.Deref(job.Status.UncountedTerminatedPods, batchv1.UncountedTerminatedPods{})
	return int(job.Status.Succeeded+job.Status.Failed) + len(uncounted.Succeeded) + len(uncounted.Failed)
}

func hasOutcome(job *batchv1.Job) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == batchv1.JobFailureTarget || c.Type == batchv1.JobSuccessCriteriaMet
	})
}
