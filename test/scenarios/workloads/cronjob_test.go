package workloads

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestCronJobFiresWhenTheMinuteComes(t *testing.T) {
	s := shared(t)
	s.apply(cronJob("tick", succeeds, "* * * * *", ""))
	created := s.cronJob("tick").CreationTimestamp
	lab.Within(t, time.Minute+lab.Patience, "a Job exists", func() error { return lab.Want(len(s.jobs("tick")) > 0, "none") })
	run, due := s.jobs("tick")[0], created.Truncate(time.Minute).Add(time.Minute)
	s.is("its name", runName("tick", due), run.Name)
	s.is("it was created early", false, run.CreationTimestamp.Time.Before(due))
}

func TestCronJobRunsOnlyTheLatestMissedTimeInItsTimeZone(t *testing.T) {
	s := shared(t)
	at := ago(2 * time.Hour)
	s.apply(cronJob("report", lab.ImageManual, daily(at.Add(5*time.Hour+45*time.Minute)), "timeZone: Asia/Kathmandu"))
	s.lastRan("report", at.AddDate(0, 0, -150))
	name := runName("report", at)
	s.settles("the Jobs", name, s.jobNames("report"))
	s.reaches("status.active", name, s.activeRuns("report"))
	cj, run := s.cronJob("report"), s.job(name)
	s.controlledBy(run, "CronJob", cj)
	s.is("lastScheduleTime", at, cj.Status.LastScheduleTime.UTC())
	s.is("the template's annotation", "data", run.Annotations["team"])
	s.is("the scheduled-timestamp annotation", at, lab.OK(time.Parse(time.RFC3339, run.Annotations[batchv1.CronJobScheduledTimestampAnnotation]))(t).UTC())

	s.exit(s.active("report", 1)[0].Name, 0)
	s.reaches("status.active", "", s.activeRuns("report"))
	s.reaches("lastSuccessfulTime", s.job(name).Status.CompletionTime, func() any { return s.cronJob("report").Status.LastSuccessfulTime })

	// A run that has happened is not repeated when its Job is removed.
	s.kubectl("delete", "job", name)
	s.keeps("the Jobs", "", s.jobNames("report"))
}

func TestCronJobObeysItsConcurrencyPolicy(t *testing.T) {
	s := shared(t)
	first, second := ago(2*time.Hour), ago(time.Hour)
	for name, policy := range map[string]string{"allow": "Allow", "forbid": "Forbid", "replace": "Replace"} {
		s.apply(cronJob(name, lab.ImageManual, daily(first), utc+"concurrencyPolicy: "+policy))
		s.lastRan(name, first.Add(-time.Minute))
		s.reaches("status.active", runName(name, first), s.activeRuns(name))
		s.active(name, 1)
		s.dueAgain(name, second)
	}
	s.reaches("the Jobs of allow", runName("allow", first)+" "+runName("allow", second), s.jobNames("allow"))
	s.reaches("the Jobs of replace", runName("replace", second), s.jobNames("replace"))
	s.reaches("status.active of replace", runName("replace", second), s.activeRuns("replace"))
	s.reaches("the Jobs that have pods", runName("replace", second), func() any {
		return words(s.pods("replace"), func(p corev1.Pod) string { return p.Labels[batchv1.JobNameLabel] })
	})
	s.keeps("the Jobs of forbid", runName("forbid", first), s.jobNames("forbid"))
	s.exit(s.active("forbid", 1)[0].Name, 0)
	s.reaches("status.active of forbid", runName("forbid", second), s.activeRuns("forbid"))
}

func TestCronJobSkipsARunWhileSuspendedOrPastItsStartingDeadline(t *testing.T) {
	s := shared(t)
	at := ago(30 * time.Minute)
	for _, tc := range [][2]string{{"suspended", "suspend: true"}, {"too-late", "startingDeadlineSeconds: 600"}, {"in-time", "startingDeadlineSeconds: 3600"}} {
		s.apply(cronJob(tc[0], succeeds, daily(at), utc+tc[1]))
		s.lastRan(tc[0], at.Add(-time.Hour))
	}
	s.settles("the Jobs", runName("in-time", at), s.jobNames(""))
	s.patch("cronjob/suspended", `{"spec":{"suspend":false}}`)
	s.reaches("the Jobs", runName("in-time", at)+" "+runName("suspended", at), s.jobNames(""))
}

func TestCronJobKeepsTheNewestOfItsHistoryManualRunsIncluded(t *testing.T) {
	s := shared(t)
	s.apply(cronJob("report", lab.ImageManual, daily(ago(time.Hour)), utc+"successfulJobsHistoryLimit: 2, failedJobsHistoryLimit: 1"))
	for i, name := range []string{"running", "good-z", "bad-z", "good-y", "bad-y", "good-x"} {
		s.kubectl("create", "job", name, "--from=cronjob/report")
		s.reaches("the state of "+name, "active=1", s.jobState(name))
		for _, pod := range s.pods("report") {
			if i > 0 && pod.Labels[batchv1.JobNameLabel] == name {
				s.exit(pod.Name, int32(1-i%2))
			}
		}
		scene.NextSecond()
	}
	s.settles("the Jobs", "bad-y good-x good-y running", s.jobNames("report"))
	s.reaches("the number of pods", 4, s.podCount("report"))
	s.is("lastScheduleTime", "<nil>", fmt.Sprint(s.cronJob("report").Status.LastScheduleTime))
}

// A CronJob is made due by moving its past, so that no scenario waits for the clock.

const utc = "timeZone: Etc/UTC, "

func ago(d time.Duration) time.Time { return time.Now().UTC().Add(-d).Truncate(time.Minute) }

func daily(at time.Time) string { return fmt.Sprintf("%d %d * * *", at.Minute(), at.Hour()) }

func runName(cronJob string, at time.Time) string { return fmt.Sprint(cronJob, "-", at.Unix()/60) }

func (s space) lastRan(cronJob string, at time.Time) {
	s.Helper()
	s.patch("cronjob/"+cronJob, fmt.Sprintf(`{"status":{"lastScheduleTime":%q}}`, at.UTC().Format(time.RFC3339)), "status")
}

// dueAgain reschedules a CronJob to a moment between its last run and now, and touches it.
func (s space) dueAgain(cronJob string, at time.Time) {
	s.Helper()
	s.patch("cronjob/"+cronJob, fmt.Sprintf(`{"spec":{"schedule":%q}}`, daily(at)))
	s.kubectl("annotate", "--overwrite", "cronjob/"+cronJob, fmt.Sprint("touched=", at.Unix()))
}
