package job

import (
	"fmt"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const (
	work = `{kind: Job, metadata: {name: work}, spec: {completions: 1, parallelism: 1, backoffLimit: 1,
		selector: {matchLabels: {job: work}}, template: {metadata: {labels: {job: work}}, spec: {containers: [{name: main}]}}}}`
	perIndex  = `{spec: {completionMode: Indexed, backoffLimit: null, backoffLimitPerIndex: 1}}`
	succeeded = `{status: {phase: Succeeded}}`
	failed    = `{status: {phase: Failed}}`
	complete  = `{status: {conditions: [{type: Complete, status: "True", message: done}]}}`
)

// member is a running pod of the Job, with the tracking finalizer.
func member(name string, patches ...string) string {
	return looptest.With(fmt.Sprintf(`{kind: Pod, spec: {nodeName: one}, status: {phase: Running},
		metadata: {name: %s, labels: {job: work}, finalizers: [batch.kubernetes.io/job-tracking],
		ownerReferences: [{apiVersion: batch/v1, kind: Job, name: work, uid: job-work, controller: true}]}}`, name), patches...)
}

func withIndex(index string) string {
	return fmt.Sprintf(`{metadata: {annotations: {%s: %q}}}`, indexKey, index)
}

func createdAgo(seconds int) string {
	return fmt.Sprintf(`{metadata: {creationTimestamp: %q}}`, looptest.At(-time.Duration(seconds)*time.Second))
}

func expectStatus(fields string) func(*looptest.World) {
	return func(w *looptest.World) { w.ExpectObject("job/work", "{status: "+fields+"}") }
}

func edit(reference, patch string) func(*looptest.World) {
	return func(w *looptest.World) { w.Edit(reference, patch) }
}

func released(name string) looptest.Call {
	return looptest.Patch("pod/" + name).With(`{metadata: {finalizers: null}}`)
}

var (
	create   = looptest.Create("pod/work-*")
	created  = looptest.Event("job/work", "SuccessfulCreate")
	deleted  = looptest.Event("job/work", "SuccessfulDelete")
	reported = looptest.UpdateStatus("job/work")
	statuses = reported.AtLeast(1)
)

func TestRunningAJob(t *testing.T) {
	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name:  "an empty selector runs, and adopts nothing",
		Given: []string{looptest.With(work, `{spec: {selector: {matchLabels: null}}}`), `{kind: Pod, metadata: {name: bystander}}`},
		Want:  []looptest.Call{create, created, reported},
	}, {
		Name: "a lower parallelism deletes the newest pods, by however little and whatever their deletion cost",
		Given: []string{
			looptest.With(work, `{spec: {completions: 4, parallelism: 2}}`),
			member("a", createdAgo(1001)), member("b", createdAgo(1002)), member("d", createdAgo(1000)),
			member("c", createdAgo(1003), `{metadata: {annotations: {controller.kubernetes.io/pod-deletion-cost: "-1"}}}`),
		},
		Want: []looptest.Call{released("a"), looptest.Delete("pod/a"), released("d"), looptest.Delete("pod/d"), deleted, statuses},
	}, {
		Name:  "a suspended Job with nothing to do completes without a startTime",
		Given: []string{looptest.With(work, `{spec: {suspend: true, completions: 0}}`)},
		Want:  []looptest.Call{reported.With(`{status: {startTime: null, completionTime: "*"}}`), looptest.Event("job/work", "Completed")},
	}, {
		Name: "and with one if the API server requires that",
		Before: func(w *looptest.World) {
			missing := field.ErrorList{field.Required(field.NewPath("status", "startTime"), "")}
			w.Fail(reported.With(`{status: {startTime: null}}`), apierrors.NewInvalid(schema.GroupKind{Kind: "Job"}, "work", missing))
		},
		Given: []string{looptest.With(work, `{spec: {suspend: true, completions: 0}}`)},
		Want: []looptest.Call{
			reported.Failing(), reported.With(`{status: {startTime: "*", completionTime: "*"}}`), looptest.Event("job/work", "Completed"),
		},
	}, {
		Name:  "a pod is listed as uncounted, released, and then counted",
		Given: []string{work},
		Want:  []looptest.Call{create.With(`{metadata: {finalizers: [batch.kubernetes.io/job-tracking]}}`), created, reported},
		Then: []looptest.Step{{
			Do: edit("pod/work-*", succeeded),
			Want: []looptest.Call{
				reported.With(`{status: {succeeded: 0, uncountedTerminatedPods: {succeeded: ["*"]}}}`), released("work-*"),
				reported.With(`{status: {succeeded: 1, conditions: [{type: SuccessCriteriaMet}, {type: Complete}]}}`),
				looptest.Event("job/work", "Completed"),
			},
			Check: func(w *looptest.World) {
				w.ExpectFindings("job/work", "it has finished as Complete: *")
				if got := w.Metric("job_controller_jobs_finished_total", "result=succeeded"); got != 1 {
					w.T.Errorf("%v Jobs count as succeeded, want 1", got)
				}
			},
		}},
	}, {
		Name:   "a pod keeps its finalizer while the status is refused",
		Before: func(w *looptest.World) { w.Refuse(reported) },
		Given:  []string{looptest.With(work, `{spec: {backoffLimit: 5}}`), member("work-a", failed)},
		Want:   []looptest.Call{reported.Failing().AtLeast(1)},
	}, {
		Name:  "the first retry comes after ten seconds, and the second failure fails the Job",
		Given: []string{work, member("work-a", failed)},
		For:   9500 * time.Millisecond,
		Want:  []looptest.Call{statuses, released("work-a")},
		Check: func(w *looptest.World) {
			w.ExpectFindings("job/work", "it is backing off*", "it wants 1 pods*and 1 have failed")
		},
		Then: []looptest.Step{{Want: []looptest.Call{create, created, reported}}, {
			Do:   edit("pod/work-*", failed),
			Want: []looptest.Call{statuses, released("work-*"), looptest.Warning("job/work", "BackoffLimitExceeded")},
			Check: func(w *looptest.World) {
				w.ExpectFindings("job/work", "it has failed: BackoffLimitExceeded: *")
				if found := w.Findings("job/work")[0]; !found.Stuck || len(found.Causes) != 2 {
					w.T.Errorf("the finding should be stuck, and lead to both pods: %+v", found)
				}
				expectStatus(`{failed: 2, completionTime: null,
					conditions: [{type: FailureTarget}, {type: Failed, reason: BackoffLimitExceeded}]}`)(w)
			},
		}},
	}, {
		Name:  "at its deadline a Job stops its pods, and fails once they are gone",
		Given: []string{looptest.With(work, `{spec: {activeDeadlineSeconds: 60}}`), member("work-a")},
		For:   59500 * time.Millisecond,
		Want:  []looptest.Call{reported},
		Check: func(w *looptest.World) {
			w.ExpectFindings("job/work", "unless it finishes first*", "it wants*", "*not ready: 1 of 1")
		},
		Then: []looptest.Step{{
			Want:  []looptest.Call{statuses, looptest.Delete("pod/work-a"), deleted, released("work-a")},
			Check: expectStatus(`{failed: 1, terminating: 1, conditions: [{type: FailureTarget}]}`),
		}, {
			Do:   func(w *looptest.World) { w.Remove("pod/work-a") },
			Want: []looptest.Call{reported, looptest.Warning("job/work", "DeadlineExceeded")},
		}},
	}, {
		Name:   "no pod is stopped before the outcome is stored",
		Before: func(w *looptest.World) { w.Refuse(reported) },
		Given:  []string{looptest.With(work, `{spec: {backoffLimit: 0}}`), member("work-a", failed), member("work-b")},
		Want:   []looptest.Call{reported.Failing().AtLeast(1)},
	}, {
		Name:  "suspension deletes pods without counting them, and resumption starts the clock again",
		Given: []string{looptest.With(work, `{spec: {suspend: true}, status: {startTime: "1999-01-01T00:00:00Z"}}`), member("work-a")},
		Want:  []looptest.Call{released("work-a"), looptest.Delete("pod/work-a"), deleted, reported, looptest.Event("job/work", "Suspended")},
		Check: func(w *looptest.World) {
			w.ExpectObject("job/work", `{status: {failed: 0, startTime: null}}`)
			w.ExpectFindings("job/work", "it is suspended", "it wants 0 pods*", "*still being deleted: 1")
		},
		Then: []looptest.Step{{
			Do:    edit("job/work", `{spec: {suspend: false}}`),
			Want:  []looptest.Call{create, created, reported, looptest.Event("job/work", "Resumed")},
			Check: expectStatus(`{startTime: "2000-*"}`),
		}},
	}, {
		Name:  "a pod that has just finished is not deleted as surplus from a stale cache",
		Given: []string{work, member("work-a")},
		Want:  []looptest.Call{reported},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.HoldWatch("pod")
				w.Edit("pod/work-a", succeeded)
				w.Edit("job/work", `{spec: {parallelism: 0}}`)
			},
			Want: []looptest.Call{looptest.Patch("pod/work-a").Failing().AtLeast(1)},
		}},
	}, {
		Name:  "an index keeps its failed pod until the next one carries the count",
		Given: []string{looptest.With(work, perIndex), member("work-a", withIndex("0"), failed)},
		For:   9500 * time.Millisecond,
		Want:  []looptest.Call{reported},
		Then: []looptest.Step{{
			Want: []looptest.Call{
				looptest.Create("pod/work-0-*").With(`{metadata: {annotations: {%s: "0", %s: "1"}},
					spec: {hostname: work-0, containers: [{env: [{name: JOB_COMPLETION_INDEX}]}]}}`, indexKey, failuresKey),
				created, statuses, released("work-a"),
			},
		}, {
			Do:    edit("pod/work-0-*", failed),
			Want:  []looptest.Call{statuses, released("work-0-*"), looptest.Warning("job/work", "FailedIndexes")},
			Check: expectStatus(`{failed: 2, failedIndexes: "0"}`),
		}},
	}, {
		Name: "a failed pod does not hold up a terminating namespace",
		Given: []string{
			`{kind: Namespace, metadata: {name: default, finalizers: [example.com/hold]}}`,
			looptest.With(work, perIndex), member("work-a", withIndex("0"), failed),
		},
		Want: []looptest.Call{reported},
		Then: []looptest.Step{{
			Do:   func(w *looptest.World) { w.Delete("namespace/default") },
			Want: []looptest.Call{statuses, released("work-a"), create.Failing()},
		}},
	}, {
		Name: "pods with a bad or a doubled index are deleted",
		Given: []string{
			looptest.With(work, perIndex), member("work-a", withIndex("x")),
			member("work-b", withIndex("0")), member("work-c", withIndex("0"), `{status: {phase: Pending}}`),
		},
		Want: []looptest.Call{
			looptest.Warning("job/work", "InvalidAnnotation"), released("work-a"), released("work-c"),
			looptest.Delete("pod/work-a"), looptest.Delete("pod/work-c"), deleted, reported,
		},
	}, {
		Name:  "a Job that another controller manages is left alone",
		Given: []string{looptest.With(work, `{spec: {managedBy: example.com/queue}}`), member("work-a", succeeded)},
		Check: func(w *looptest.World) { w.ExpectFindings("job/work", "it is managed by example.com/queue") },
	}})
}

func TestPodsThatNoJobWillCount(t *testing.T) {
	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name:  "a pod whose Job is gone, or that has no controller, is released",
		Given: []string{member("work-a"), member("work-b", `{metadata: {ownerReferences: null}}`)},
		Want:  []looptest.Call{released("work-a"), released("work-b")},
	}, {
		Name: "a pod whose Job the cache does not show yet keeps its finalizer",
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.HoldWatch("job")
				w.Add(work, member("work-a"))
			},
		}, {
			Do:   func(w *looptest.World) { w.Remove("job/work") },
			For:  30 * time.Second,
			Want: []looptest.Call{released("work-a")},
		}},
	}, {
		Name: "a Job that is being deleted lets its pods go",
		Given: []string{
			looptest.With(work, `{metadata: {finalizers: [example.com/hold], deletionTimestamp: "2000-01-01T00:00:00Z"}}`), member("work-a"),
		},
		Want: []looptest.Call{released("work-a"), reported.With(`{status: {active: 1, startTime: null}}`)},
	}, {
		Name:  "a pod that lands after its Job has finished is deleted",
		Given: []string{looptest.With(work, complete), member("work-a")},
		Want:  []looptest.Call{looptest.Delete("pod/work-a"), deleted, released("work-a")},
	}})
}
