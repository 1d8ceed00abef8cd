package jobs

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestCronJobThatNeverFiresDrawsAWarning(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.Shared(t)
	s.Apply(scene.CronJob("never", scene.ImageSucceeds, "0 0 30 2 *", ""))
	s.AwaitWarning("never", "InvalidSchedule")
	s.ExpectValue("the Jobs", "", s.JobNames("")())
}

func TestCronJobRunsOnlyTheLatestMissedTimeInItsTimeZone(t *testing.T) {
	s := scene.Shared(t)
	at := scene.Ago(2 * time.Hour)
	s.Apply(scene.CronJob("report", lab.ImageManual, scene.Daily(at.Add(5*time.Hour+45*time.Minute)), "timeZone: Asia/Kathmandu"))
	s.SetLastRun("report", at.AddDate(0, 0, -150))
	name := scene.RunName("report", at)
	s.SettleValue("the Jobs", name, s.JobNames("report"))
	s.AwaitValue("status.active", name, s.ActiveRuns("report"))
	cj, run := s.CronJob("report"), s.Job(name)
	s.ExpectController(run, "CronJob", cj)
	s.ExpectValue("lastScheduleTime", at, cj.Status.LastScheduleTime.UTC())
	s.ExpectValue("the template's annotation", "data", run.Annotations["team"])
	s.ExpectValue("the scheduled-timestamp annotation", at,
		lab.OK(time.Parse(time.RFC3339, run.Annotations[batchv1.CronJobScheduledTimestampAnnotation]))(t).UTC())

	s.Exit(s.AwaitActive("report", 1)[0].Name, 0)
	s.AwaitValue("status.active", "", s.ActiveRuns("report"))
	s.AwaitValue("lastSuccessfulTime", s.Job(name).Status.CompletionTime, func() any { return s.CronJob("report").Status.LastSuccessfulTime })

	// A run that has happened is not repeated when its Job is removed.
	s.Do("delete", "job", name)
	s.KeepValue("the Jobs", "", s.JobNames("report"))
}

func TestCronJobObeysItsConcurrencyPolicy(t *testing.T) {
	s := scene.Shared(t)
	first, second := scene.Ago(2*time.Hour), scene.Ago(time.Hour)
	for name, policy := range map[string]string{"allow": "Allow", "forbid": "Forbid", "replace": "Replace"} {
		s.Apply(scene.CronJob(name, lab.ImageManual, scene.Daily(first), scene.UTC+"concurrencyPolicy: "+policy))
		s.SetLastRun(name, first.Add(-time.Minute))
		s.AwaitValue("status.active", scene.RunName(name, first), s.ActiveRuns(name))
		s.AwaitActive(name, 1)
		dueAgain(s, name, second)
	}
	s.AwaitValue("the Jobs of allow", scene.RunName("allow", first)+" "+scene.RunName("allow", second), s.JobNames("allow"))
	s.AwaitValue("the Jobs of replace", scene.RunName("replace", second), s.JobNames("replace"))
	s.AwaitValue("status.active of replace", scene.RunName("replace", second), s.ActiveRuns("replace"))
	s.AwaitValue("the Jobs that have pods", scene.RunName("replace", second), func() any {
		return scene.Words(s.Pods("replace"), func(p corev1.Pod) string { return p.Labels[batchv1.JobNameLabel] })
	})
	s.KeepValue("the Jobs of forbid", scene.RunName("forbid", first), s.JobNames("forbid"))
	s.Exit(s.AwaitActive("forbid", 1)[0].Name, 0)
	s.AwaitValue("status.active of forbid", scene.RunName("forbid", second), s.ActiveRuns("forbid"))
}

func TestCronJobSkipsARunWhileSuspendedOrPastItsStartingDeadline(t *testing.T) {
	s := scene.Shared(t)
	at := scene.Ago(30 * time.Minute)
	for _, tc := range [][2]string{{"suspended", "suspend: true"}, {"too-late", "startingDeadlineSeconds: 600"}, {"in-time", "startingDeadlineSeconds: 3600"}} {
		s.Apply(scene.CronJob(tc[0], scene.ImageSucceeds, scene.Daily(at), scene.UTC+tc[1]))
		s.SetLastRun(tc[0], at.Add(-time.Hour))
	}
	s.SettleValue("the Jobs", scene.RunName("in-time", at), s.JobNames(""))
	s.Patch("cronjob/suspended", `"spec":{"suspend":false}`)
	s.AwaitValue("the Jobs", scene.RunName("in-time", at)+" "+scene.RunName("suspended", at), s.JobNames(""))
}

func TestCronJobKeepsTheNewestOfItsHistoryManualRunsIncluded(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.CronJob("report", lab.ImageManual, scene.Daily(scene.Ago(time.Hour)),
		scene.UTC+"successfulJobsHistoryLimit: 2, failedJobsHistoryLimit: 1"))
	for i, name := range []string{"running", "good-z", "bad-z", "good-y", "bad-y", "good-x"} {
		s.Do("create", "job", name, "--from=cronjob/report")
		s.AwaitValue("the state of "+name, "active=1", s.JobState(name))
		for _, pod := range s.Pods("report") {
			if i > 0 && pod.Labels[batchv1.JobNameLabel] == name {
				s.Exit(pod.Name, int32(1-i%2))
			}
		}
		scene.NextSecond()
	}
	s.SettleValue("the Jobs", "bad-y good-x good-y running", s.JobNames("report"))
	s.AwaitValue("the number of pods", 4, s.PodCount("report"))
	s.ExpectValue("lastScheduleTime", "<nil>", fmt.Sprint(s.CronJob("report").Status.LastScheduleTime))
}

// dueAgain reschedules a CronJob to a moment between its last run and now, and touches it.
func dueAgain(s scene.Scene, cronJob string, at time.Time) {
	s.T.Helper()
	s.Patch("cronjob/"+cronJob, fmt.Sprintf(`"spec":{"schedule":%q}`, scene.Daily(at)))
	s.Do("annotate", "--overwrite", "cronjob/"+cronJob, fmt.Sprint("touched=", at.Unix()))
}

func TestCronJobRecoversARunThatItsStatusLost(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.Shared(t)
	at := scene.Ago(time.Hour)
	s.Apply(scene.CronJob("report", lab.ImageManual, scene.Daily(at), scene.UTC))
	s.SetLastRun("report", at.Add(-time.Minute))
	s.AwaitValue("status.active", scene.RunName("report", at), s.ActiveRuns("report"))
	s.Patch("cronjob/report", `"status":{"active":null}`, "status")
	s.AwaitValue("status.active", scene.RunName("report", at), s.ActiveRuns("report"))
}
