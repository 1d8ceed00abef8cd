package job

import (
	"slices"
	"testing"
	"time"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/controllers/internal/known"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestGroups(t *testing.T) {
	gang := looptest.With(work, `{spec: {scheduling: {schedulingPolicy: {gang: {}}, disruptionMode: {all: {}},
		schedulingConstraints: {topology: [{key: zone}]}, resourceClaims: [{name: card, resourceClaimTemplateName: card}]}}}`)
	under := func(on bool) []loop.Spec {
		return []loop.Spec{{Setup: Config{Gates: gates.Settings{gates.WorkloadWithJob: on}}.Setup}}
	}
	makeWorkload := []looptest.Call{looptest.Create("workload/work-*"), looptest.Event("job/work", "WorkloadCreated")}
	makeGroup := func(spec string) []looptest.Call {
		return []looptest.Call{
			looptest.Create("podgroup/work-*").With(`{spec: %s}`, spec), looptest.Event("job/work", "PodGroupCreated"),
			create.With(`{spec: {schedulingGroup: {podGroupName: "work-*"}}}`), created, statuses,
		}
	}
	alone := []looptest.Call{create.With(`{spec: {schedulingGroup: null}}`), created, statuses}

	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name:  "a gang gets a Workload and a PodGroup, which follow its size",
		Given: []string{gang},
		Want: slices.Concat(makeWorkload, makeGroup(`{schedulingPolicy: {gang: {minCount: 1}}, disruptionMode: {all: {}},
			schedulingConstraints: {topology: [{key: zone}]}, resourceClaims: [{name: card}], workloadRef: {workloadName: "work-*"}}`)),
		Then: []looptest.Step{{Do: (*looptest.World).Restart}, {
			Do: edit("job/work", `{spec: {parallelism: 3}}`),
			Want: []looptest.Call{
				looptest.Update("workload/work-*").With(`{spec: {podGroupTemplates: [{schedulingPolicy: {gang: {minCount: 3}}}]}}`),
				looptest.Update("podgroup/work-*").With(`{spec: {schedulingPolicy: {gang: {minCount: 3}}}}`),
			},
		}},
	}, {
		Name:   "no pod is created before its group",
		Before: func(w *looptest.World) { w.Refuse(looptest.Create("podgroup")) },
		Given:  []string{gang},
		Want: append([]looptest.Call{
			looptest.Create("podgroup").Failing().AtLeast(1), looptest.Warning("job/work", "FailedPodGroupCreate"), statuses,
		}, makeWorkload...),
		Then: []looptest.Step{{Do: (*looptest.World).Heal, For: time.Minute, Want: append(makeGroup("{}"),
			looptest.Warning("job/work", "FailedPodGroupCreate").AtLeast(0))}},
	}, {
		Name: "under the gate, every Job gets a group", Loops: under(true), Given: []string{work},
		Want: slices.Concat(makeWorkload, makeGroup(`{schedulingPolicy: {basic: {}}}`)),
	}, {
		Name: "a Job that has pods already gets none", Loops: under(true), Given: []string{work, member("work-a")}, Want: []looptest.Call{statuses},
	}, {
		Name: "with the gate turned off, none does", Loops: under(false), Given: []string{gang}, Want: alone,
	}})
}

func TestAJobWithAnUnknownValueIsLeftAlone(t *testing.T) {
	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name:  "completionMode",
		Given: []string{looptest.With(work, `{spec: {completionMode: Elastic}}`)},
		Want:  []looptest.Call{looptest.Warning("job/work", known.Reason)},
	}})
}

func TestAFailureIsCountedOnceInTheMetrics(t *testing.T) {
	looptest.Test(t, func(w *looptest.World) {
		w.Add(looptest.With(work, `{spec: {podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: Drained, status: "True"}]}]}}}`),
			member("work-a", `{status: {phase: Failed, conditions: [{type: Drained, status: "True"}]}}`))
		w.Refuse(looptest.Patch("pod/work-a").Times(2))
		w.Start(loop.Spec{Setup: Config{}.Setup})
		w.Advance(time.Minute)
		const tracking = "job_controller_terminated_pods_tracking_finalizer_total"
		got := []float64{
			w.Metric("job_controller_pod_failures_handled_by_failure_policy_total", "action=Ignore"),
			w.Metric(tracking, "event=add"), w.Metric(tracking, "event=delete"),
		}
		if !slices.Equal(got, []float64{1, 1, 1}) {
			w.T.Errorf("the counts of handled, added and deleted are %v", got)
		}
	})
}
