package ttlafterfinished

import (
	"fmt"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const job = `{kind: Job, metadata: {name: batch}, spec: {ttlSecondsAfterFinished: 60}}`

func finished(condition string, at time.Duration) string {
	return fmt.Sprintf(`{status: {conditions: [{type: %s, status: "True", lastTransitionTime: %q}]}}`, condition, looptest.At(at))
}

func TestTTLAfterFinished(t *testing.T) {
	deletion := looptest.Delete("job/batch").With(`{propagationPolicy: Foreground}`)

	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
		Name:  "a finished Job is deleted when its TTL ends",
		Given: []string{looptest.With(job, finished("Complete", 0))},
		For:   59 * time.Second,
		Check: func(w *looptest.World) { w.ExpectFindings("job/batch", "it has finished, and will be deleted") },
		Then:  []looptest.Step{{Want: []looptest.Call{deletion}}},
	}, {
		Name:  "a failed Job that expired before the start is deleted at once",
		Given: []string{looptest.With(job, finished("Failed", -time.Hour))},
		Want:  []looptest.Call{deletion},
	}, {
		Name:  "a running Job is kept",
		Given: []string{job},
		For:   time.Hour,
	}, {
		Name:  "a Job without a TTL is kept",
		Given: []string{looptest.With(job, finished("Complete", -time.Hour), `{spec: {ttlSecondsAfterFinished: null}}`)},
	}, {
		Name:  "a Job with no finish time is kept, with a warning",
		Given: []string{looptest.With(job, `{status: {conditions: [{type: Complete, status: "True"}]}}`)},
		Want:  []looptest.Call{looptest.Warning("job/batch", "UnknownFinishTime")},
	}, {
		Name:  "an extension that the cache has not seen yet saves the Job",
		Given: []string{looptest.With(job, finished("Complete", -58*time.Second))},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.HoldWatch("job")
				w.Edit("job/batch", `{spec: {ttlSecondsAfterFinished: 3600}}`)
			},
			For:  2 * time.Second,
			Want: []looptest.Call{deletion.Failing()},
		}, {
			Do:  func(w *looptest.World) { w.ReleaseWatch("job") },
			For: 10 * time.Minute,
		}},
	}, {
		Name:   "a refused delete is retried",
		Before: func(w *looptest.World) { w.Refuse(deletion.Times(1)) },
		Given:  []string{looptest.With(job, finished("Complete", -time.Hour))},
		Want:   []looptest.Call{deletion.Failing(), deletion},
	}})
}
