package disruption

import (
	"fmt"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const (
	deployment = `{kind: Deployment, metadata: {name: web}, spec: {replicas: 4}}`
	replicaSet = `{kind: ReplicaSet, spec: {replicas: 3},
		metadata: {name: web, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: deployment-web, controller: true}]}}`

	ofReplicaSet = `{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: replicaset-web, controller: true}`
	ofWidget     = `{apiVersion: example.com/v1, kind: Widget, name: web, uid: widget-web, controller: true}`
)

var (
	widgets = loop.API{Group: "example.com", Version: "v1", Kind: "Widget", Resource: "widgets", Namespaced: true}
	status  = looptest.UpdateStatus("poddisruptionbudget/web")
)

// world returns a PDB, three ready pods of an owner, and further objects.
func world(rule, owner string, objects ...string) []string {
	for _, name := range []string{"a", "b", "c"} {
		objects = append(objects, fmt.Sprintf(`{kind: Pod, metadata: {name: %s, labels: {app: web}, ownerReferences: [%s]},
			status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`, name, owner))
	}
	return append(objects, `{kind: PodDisruptionBudget, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, `+rule+`}}`)
}

func allows(disruptions, expected int) looptest.Call {
	return status.With(`{status: {disruptionsAllowed: %d, expectedPods: %d}}`, disruptions, expected)
}

func says(text string) func(*looptest.World) {
	return func(w *looptest.World) { w.ExpectFindings("poddisruptionbudget/web", text) }
}

func TestStatus(t *testing.T) {
	uncounted := []looptest.Call{
		status.With(`{status: {disruptionsAllowed: 0, conditions: [{reason: SyncFailed}]}}`),
		looptest.Warning("poddisruptionbudget/web", "CalculateExpectedPodCountFailed"),
	}
	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
		Name:  "a number goes by the pods that are there",
		Given: world("minAvailable: 2", ""),
		Want:  []looptest.Call{allows(1, 3)},
		Check: says("it allows 1 disruptions*"),
		Then: []looptest.Step{{
			Do:    func(w *looptest.World) { w.Edit("pod/a", `{status: {conditions: [{type: Ready, status: "False"}]}}`) },
			Want:  []looptest.Call{allows(0, 3)},
			Check: says("it allows no disruption: 2 pods are healthy, it needs 2*"),
		}},
	}, {
		Name:  "maxUnavailable goes by the Deployment's size, and follows it",
		Given: world("maxUnavailable: 2", ofReplicaSet, deployment, replicaSet),
		Want:  []looptest.Call{allows(1, 4)},
		Then: []looptest.Step{{
			Do:   func(w *looptest.World) { w.Edit("deployment/web", `{spec: {replicas: 3}}`) },
			Want: []looptest.Call{allows(2, 3)},
		}},
	}, {
		Name:   "a percentage goes by a custom owner's scale",
		Before: func(w *looptest.World) { w.Serve(widgets) },
		Given:  world("minAvailable: 30%", ofWidget, `{kind: Widget, metadata: {name: web}, spec: {replicas: 5}}`),
		Want:   []looptest.Call{allows(1, 5)},
	}, {
		Name:  "an owner without a scale allows nothing",
		Given: world("maxUnavailable: 1", ofWidget),
		Want:  uncounted,
		Check: says("it allows no disruption, since it cannot tell how many pods there should be*"),
	}, {
		Name:  "so does an owner that is gone",
		Given: world("maxUnavailable: 1", ofReplicaSet),
		Want:  uncounted,
	}, {
		Name:  "pods without an owner draw a warning",
		Given: world("maxUnavailable: 1", ""),
		Want:  []looptest.Call{allows(0, 0), looptest.Warning("poddisruptionbudget/web", "UnmanagedPods")},
	}, {
		Name:  "a granted eviction counts for two minutes",
		Given: world("minAvailable: 2", ""),
		Want:  []looptest.Call{allows(1, 3)},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.Edit("poddisruptionbudget/web", fmt.Sprintf(`{status: {disruptionsAllowed: 0, disruptedPods: {a: %q}}}`, looptest.At(time.Second)))
			},
			For:  119 * time.Second,
			Want: []looptest.Call{status.With(`{status: {disruptionsAllowed: 0, currentHealthy: 2}}`)},
		}, {
			For:  2 * time.Second,
			Want: []looptest.Call{status.With(`{status: {disruptionsAllowed: 1, disruptedPods: null}}`), looptest.Warning("pod/a", "NotDeleted")},
		}},
	}})
}

func TestStaleDisruptionTargets(t *testing.T) {
	marked := func(reason string) []string {
		return []string{fmt.Sprintf(`{kind: Pod, metadata: {name: a},
			status: {conditions: [{type: DisruptionTarget, status: "True", reason: %s, lastTransitionTime: %q}]}}`, reason, looptest.At(0))}
	}
	cleared := looptest.PatchStatus("pod/a").With(`{status: {conditions: [{type: DisruptionTarget, status: "False"}]}}`)

	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
		Name:  "the condition is withdrawn after two minutes",
		Given: marked("PreemptionByScheduler"),
		For:   119 * time.Second,
		Then:  []looptest.Step{{For: 2 * time.Second, Want: []looptest.Call{cleared}}},
	}, {
		Name:  "a kubelet's is left alone",
		Given: marked("TerminationByKubelet"),
		For:   10 * time.Minute,
	}})
}
