package cronjob

import (
	"fmt"
	"testing"
	"time"

	"github.com/minikcm/minikcm/controllers/internal/known"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const (
	report   = `{kind: CronJob, metadata: {name: report}, spec: {schedule: "* * * * *", timeZone: UTC}}`
	complete = `{status: {completionTime: "2000-01-01T00:00:00Z", conditions: [{type: Complete, status: "True"}]}}`
	// lastRunActive has the Job of the minute before the epoch as active, so the next run is due at once.
	lastRunActive = `{status: {lastScheduleTime: "1999-12-31T23:59:00Z", active: [{name: last, uid: job-last}]}}`
	// due makes the run of the epoch due.
	due = `{status: {lastScheduleTime: "1999-12-31T23:59:00Z"}}`

	// These are named after the minutes since 1970.
	atEpoch, aMinuteLater = "report-15778080", "report-15778081"
)

func ownJob(name string, patches ...string) string {
	return looptest.With(fmt.Sprintf(`{kind: Job, metadata: {name: %s,
		ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: report, uid: cronjob-report, controller: true}]}}`, name), patches...)
}

func event(reason string) looptest.Call  { return looptest.Event("cronjob/report", reason) }
func warned(reason string) looptest.Call { return looptest.Warning("cronjob/report", reason) }

var (
	create   = looptest.Create("job/" + atEpoch)
	created  = event("SuccessfulCreate")
	reported = looptest.UpdateStatus("cronjob/report")
)

func TestCronJob(t *testing.T) {
	forbid := looptest.With(report, lastRunActive, `{spec: {concurrencyPolicy: Forbid}}`)

	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
		Name:  "a Job is created when its minute comes",
		Given: []string{report},
		For:   59500 * time.Millisecond,
		Check: func(w *looptest.World) { w.ExpectFindings("cronjob/report", "its next run starts") },
		Then: []looptest.Step{{Want: []looptest.Call{
			looptest.Create("job/" + aMinuteLater), created,
			reported.With(`{status: {lastScheduleTime: %q, active: [{name: %s}]}}`, looptest.At(time.Minute), aMinuteLater),
		}}},
	}, {
		Name:  "without a time zone, the scheduled time is noted in UTC",
		Given: []string{looptest.With(report, due, `{spec: {timeZone: null}}`)},
		Want: []looptest.Call{
			create.With(`{metadata: {annotations: {batch.kubernetes.io/cronjob-scheduled-timestamp: "2000-01-01T00:00:00Z"}}}`), created, reported,
		},
	}, {
		Name:  "a policy that is not known starts no second Job",
		Given: []string{looptest.With(forbid, `{spec: {concurrencyPolicy: Queue}}`), ownJob("last")},
		Want:  []looptest.Call{warned(known.Reason)},
	}, {
		Name:  "a new schedule starts no run for a time that has passed, until the CronJob is touched",
		Given: []string{looptest.With(report, `{spec: {schedule: "0 19 * * *"}, status: {lastScheduleTime: "1999-12-31T19:00:00Z"}}`)},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) { w.Edit("cronjob/report", `{spec: {schedule: "0 20 * * *"}}`) }, For: time.Minute,
		}, {
			Do:   func(w *looptest.World) { w.Edit("cronjob/report", `{metadata: {annotations: {catch: up}}}`) },
			Want: []looptest.Call{looptest.Create("job"), created, reported.With(`{status: {lastScheduleTime: "1999-12-31T20:00:00Z"}}`)},
		}},
	}, {
		Name:  "or until someone moves its lastScheduleTime back",
		Given: []string{looptest.With(report, `{spec: {schedule: "0 19 * * *"}, status: {lastScheduleTime: "1999-12-31T19:00:00Z"}}`)},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) { w.Edit("cronjob/report", `{spec: {schedule: "0 20 * * *"}}`) }, For: time.Minute,
		}, {
			Do: func(w *looptest.World) {
				w.Edit("cronjob/report", `{status: {lastScheduleTime: "1999-12-01T00:00:00Z"}}`)
			},
			Want: []looptest.Call{looptest.Create("job"), created, reported.With(`{status: {lastScheduleTime: "1999-12-31T20:00:00Z"}}`)},
		}},
	}, {
		Name:  "Forbid waits until the last Job has finished",
		Given: []string{forbid, ownJob("last")},
		Want:  []looptest.Call{event("JobAlreadyActive")},
		Check: func(w *looptest.World) {
			w.ExpectFindings("cronjob/report", "its next run starts", "a run is due, but*")
		},
		Then: []looptest.Step{{
			Do:   func(w *looptest.World) { w.Edit("job/last", complete) },
			Want: []looptest.Call{event("SawCompletedJob"), create, created, reported.With(`{status: {lastSuccessfulTime: "2000-*"}}`)},
		}},
	}, {
		Name: "Forbid holds while only the cache lacks the active Job",
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.HoldWatch("job")
				w.Add(ownJob("last"), forbid)
			},
			Want: []looptest.Call{event("JobAlreadyActive")},
		}, {
			Do:   func(w *looptest.World) { w.Remove("job/last") },
			For:  30 * time.Second,
			Want: []looptest.Call{event("MissingJob"), create, created, reported},
		}},
	}, {
		Name:  "Replace deletes the last Job",
		Given: []string{looptest.With(report, lastRunActive, `{spec: {concurrencyPolicy: Replace}}`), ownJob("last")},
		Want: []looptest.Call{
			looptest.Delete("job/last"), event("SuccessfulDelete"), create, created, reported.With(`{status: {active: [{name: %s}]}}`, atEpoch),
		},
	}, {
		Name:   "Replace starts nothing while the last Job cannot be deleted",
		Before: func(w *looptest.World) { w.Refuse(looptest.Delete("job/last")) },
		Given:  []string{looptest.With(report, lastRunActive, `{spec: {concurrencyPolicy: Replace}}`), ownJob("last")},
		Want:   []looptest.Call{looptest.Delete("job/last").Failing().AtLeast(1), warned("FailedDelete")},
	}, {
		Name:   "a refused Job is retried",
		Before: func(w *looptest.World) { w.Refuse(create.Times(1)) },
		Given:  []string{looptest.With(report, due)},
		For:    5 * time.Second,
		Want:   []looptest.Call{create.Failing(), warned("FailedCreate"), create, created, reported},
	}, {
		Name:   "a create that lands after the run's Job has come and gone is undone",
		Before: func(w *looptest.World) { w.LoseRequest(create.Times(1)) },
		Given:  []string{looptest.With(report, due)},
		For:    20 * time.Second,
		Want:   []looptest.Call{create.Failing(), warned("FailedCreate"), create, created, reported},
		Then: []looptest.Step{{
			Do:   func(w *looptest.World) { w.Remove("job/" + atEpoch) },
			Want: []looptest.Call{event("MissingJob"), reported},
		}, {
			Do:   func(w *looptest.World) { w.Add(ownJob(atEpoch)) },
			Want: []looptest.Call{looptest.Delete("job/" + atEpoch), event("SuccessfulDelete")},
		}},
	}, {
		Name: "a Job that the status lacks is listed, not started again",
		Given: []string{
			looptest.With(report, due), ownJob("by-hand"),
			ownJob(atEpoch, `{metadata: {annotations: {batch.kubernetes.io/cronjob-scheduled-timestamp: "2000-01-01T00:00:00Z"}}}`),
		},
		Want: []looptest.Call{warned("UnexpectedJob"), reported.With(`{status: {active: [{name: %s}]}}`, atEpoch)},
	}, {
		Name:  "a name that another Job holds is used once it is free",
		Given: []string{looptest.With(report, due), `{kind: Job, metadata: {name: ` + atEpoch + `}}`},
		Want:  []looptest.Call{warned("FailedCreate")},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) { w.Remove("job/" + atEpoch) }, For: 30 * time.Second, Want: []looptest.Call{create, created, reported},
		}},
	}, {
		Name:  "of many missed runs only the latest starts",
		Given: []string{looptest.With(report, `{status: {lastScheduleTime: "1999-01-01T00:00:00Z"}}`)},
		Want:  []looptest.Call{warned("TooManyMissedTimes"), create, created, reported},
	}, {
		Name: "a run that is past its starting deadline is missed",
		Given: []string{looptest.With(report, `{spec: {schedule: "30 * * * *", startingDeadlineSeconds: 60},
			status: {lastScheduleTime: "1999-01-01T00:00:00Z"}}`)},
		Want: []looptest.Call{warned("MissSchedule")},
	}, {
		Name:  "a schedule that never fires, or does not parse, gets a warning",
		Given: []string{looptest.With(report, `{spec: {schedule: "TZ=UTC 0 0 30 2 *"}}`)},
		Want:  []looptest.Call{warned("UnsupportedSchedule"), warned("InvalidSchedule")},
		Then: []looptest.Step{{
			Do:   func(w *looptest.World) { w.Edit("cronjob/report", `{spec: {schedule: often}}`) },
			Want: []looptest.Call{warned("UnparseableSchedule")},
		}},
	}, {
		Name: "a suspended CronJob starts nothing, but its history is trimmed",
		Given: []string{
			looptest.With(report, due, `{spec: {suspend: true, successfulJobsHistoryLimit: 1}}`), ownJob("a", complete), ownJob("b", complete),
		},
		For:   time.Hour,
		Want:  []looptest.Call{reported, looptest.Delete("job/a"), event("SuccessfulDelete")},
		Check: func(w *looptest.World) { w.ExpectFindings("cronjob/report", "it is suspended*") },
	}})
}
