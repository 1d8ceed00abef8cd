package podgc

import (
	"fmt"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const (
	worker       = `{kind: Node, metadata: {name: worker}}`
	outOfService = `{spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]}}`
	onWorker     = `{spec: {nodeName: worker}}`
	terminating  = `{metadata: {deletionTimestamp: "2000-01-01T00:00:00Z", deletionGracePeriodSeconds: 30}}`
	succeeded    = `{status: {phase: Succeeded}}`
)

var spec = loop.Spec{Setup: Config{TerminatedThreshold: 1}.Setup}

func podIn(namespace, name string, patches ...string) string {
	return looptest.With(fmt.Sprintf(`{kind: Pod, metadata: {namespace: %s, name: %s}}`, namespace, name), patches...)
}

func podNamed(name string, patches ...string) string { return podIn("default", name, patches...) }

func TestPodGC(t *testing.T) {
	deletion := looptest.Delete("pod/web").With(`{gracePeriodSeconds: 0}`)
	// The informer may show the new phase before the removal, and the delete is then repeated.
	repeat := looptest.Delete("pod/web").Failing().Between(0, 1)
	failure := looptest.PatchStatus("pod/web").With(`{status: {phase: Failed, conditions: null}}`)
	disruption := looptest.PatchStatus("pod/web").With(`{status: {phase: Failed, conditions: [{reason: DeletionByPodGC}]}}`)

	looptest.Run(t, spec, []looptest.Row{{
		Name:  "a pod of a missing node goes after the quarantine",
		Given: []string{podNamed("web", onWorker)},
		For:   quarantine - time.Second,
		Check: func(w *looptest.World) {
			w.ExpectFindings("pod/web", "its node worker does not exist, so it will be deleted, at the latest")
		},
		Then: []looptest.Step{{For: 2 * time.Second, Want: []looptest.Call{disruption, deletion}}},
	}, {
		Name:  "a node that comes back starts the quarantine again",
		Given: []string{podNamed("web", onWorker)},
		For:   30 * time.Second,
		Then: []looptest.Step{
			{Do: func(w *looptest.World) { w.Add(worker) }, Check: func(w *looptest.World) { w.ExpectFindings("pod/web") }},
			{Do: func(w *looptest.World) { w.Delete("node/worker") }, For: quarantine - time.Second},
			{For: 2 * time.Second, Want: []looptest.Call{disruption, deletion}},
		},
	}, {
		Name:  "a node that only the cache lacks keeps its pods",
		Given: []string{podNamed("web", onWorker)},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.HoldWatch("node")
				w.Add(worker)
			},
			For: 5 * time.Minute,
		}},
	}, {
		Name:  "only the terminating pods of a node that is out of service go",
		Given: []string{worker, podNamed("web", onWorker, terminating), podNamed("other", onWorker)},
		Then: []looptest.Step{{
			Do:   func(w *looptest.World) { w.Edit("node/worker", outOfService) },
			Want: []looptest.Call{failure, deletion, repeat},
		}},
	}, {
		Name: "a node that is out of service but Ready keeps its pods",
		Given: []string{
			looptest.With(worker, outOfService, `{status: {conditions: [{type: Ready, status: "True"}]}}`), podNamed("web", onWorker, terminating),
		},
	}, {
		Name:  "a terminating pod that was never scheduled is left alone once only a finalizer holds it",
		Given: []string{podNamed("web", terminating, `{metadata: {finalizers: [example.com/hold]}}`)},
		For:   time.Minute,
		Want:  []looptest.Call{failure, deletion.Between(1, 2)},
	}, {
		Name:   "a pod is not deleted until it has been marked as failed",
		Before: func(w *looptest.World) { w.Refuse(looptest.PatchStatus("pod/web").Times(1)) },
		Given:  []string{podNamed("web", terminating)},
		Want:   []looptest.Call{looptest.PatchStatus("pod/web").Failing(), failure, deletion, repeat},
	}, {
		Name:   "a finished pod that is back within the threshold is kept",
		Before: func(w *looptest.World) { w.Refuse(looptest.Delete("pod")) },
		Given:  []string{podNamed("a", succeeded), podNamed("b", succeeded), podNamed("c", succeeded)},
		For:    time.Minute,
		Want: []looptest.Call{
			looptest.Delete("pod/a").Failing().AtLeast(2), looptest.Delete("pod/b").Failing().AtLeast(2), looptest.Warning("pod/*", "FailedReconcile"),
		},
		Then: []looptest.Step{
			{Do: func(w *looptest.World) { w.Remove("pod/c") }, For: 6 * time.Second,
				Want: []looptest.Call{looptest.Delete("pod").Failing().AtLeast(0)}},
			{Do: (*looptest.World).Heal, For: time.Minute, Want: []looptest.Call{looptest.Delete("pod/a")}},
		},
	}})
}

func TestHangingWritesDelayNoOtherTenant(t *testing.T) {
	for name, c := range map[string]struct {
		pod string
		due time.Duration
	}{
		"of a node that is gone": {`{spec: {nodeName: gone}}`, quarantine},
		"past the threshold":     {succeeded, thresholdBatchPeriod},
		"never scheduled":        {terminating, 0},
	} {
		t.Run(name, func(t *testing.T) {
			looptest.Test(t, func(w *looptest.World) {
				w.Hang(looptest.Write("pod -n slow-*"))
				w.Start(spec)
				for i := range 50 {
					w.Add(podIn(fmt.Sprint("slow-", i%5), fmt.Sprint("pod-", i), c.pod))
				}
				w.Advance(7 * time.Second)
				w.Add(podNamed("due", c.pod), podNamed("newest", succeeded))
				w.Advance(c.due + time.Second)
				w.ExpectCount("pod/due", 0)
				w.ExpectCount("pod/newest", 1)
				if failed := w.Metric("minikcm_loop_passes_total", "result=error"); failed > 0 {
					t.Errorf("%v passes count as failures of the loop, which would fire its alarm", failed)
				}
			})
		})
	}
}
