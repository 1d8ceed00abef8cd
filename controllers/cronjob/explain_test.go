package cronjob

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestExplain(t *testing.T) {
	const failed = `{status: {conditions: [{type: Failed, status: "True"}]}}`
	const next = "its next run starts"
	row := func(name string, objects []string, want ...string) looptest.Row {
		return looptest.Row{Name: name, Check: func(w *looptest.World) {
			w.Stop()
			w.Add(objects...)
			w.ExpectFindings("cronjob/report", want...)
		}}
	}
	// The run of 23:30 is due.
	halfPast := looptest.With(report, `{spec: {schedule: "30 * * * *"}, status: {lastScheduleTime: "1999-12-31T22:00:00Z"}}`)
	edited := func(field, at string, want ...string) looptest.Row {
		r := row("after an edit of "+field+" at "+at, []string{halfPast}, want...)
		r.Before = func(w *looptest.World) {
			w.Handle("GET /apis/batch/v1/namespaces/default/cronjobs/report", func(out http.ResponseWriter, _ *http.Request) {
				out.Header().Set("Content-Type", "application/json")
				fmt.Fprintf(out, `{"metadata": {"managedFields": [{"time": "1999-12-31T%s:00Z", "fieldsV1": {"f:spec": {"f:%s": {}}}}]}}`, at, field)
			})
		}
		return r
	}
	const skipped = "a time in its schedule has passed without a run, but before its last edit*"
	const overdue = "its run of 1999-12-31T23:30:00Z is due, and has no Job"

	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{
		row("the failures since the last success count", []string{report, ownJob("a", failed), ownJob("b", complete), ownJob("c", failed)},
			next, "its last finished run has failed*: 1"),
		row("a success ends them", []string{report, ownJob("a", failed), ownJob("b", complete)}, next),
		row("a schedule never fires", []string{looptest.With(report, `{spec: {schedule: "0 0 30 2 *"}}`)}, "its schedule gives it no next run"),
		row("the zone is assumed", []string{looptest.With(report, `{spec: {timeZone: null}}`)}, "it has no timeZone. If the manager's is*"),
		edited("schedule", "23:45", next, skipped),
		edited("timeZone", "23:45", next, skipped),
		edited("schedule", "23:15", next, overdue),
		edited("suspend", "23:45", next, overdue),
	})
}
