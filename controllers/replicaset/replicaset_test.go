package replicaset

import (
	"fmt"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const (
	web = `{kind: ReplicaSet, metadata: {name: web, generation: 1},
		spec: {replicas: 1, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}}}}`
	owned     = `{metadata: {ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: replicaset-web, controller: true}]}}`
	rejection = `{status: {phase: Failed, reason: OutOfcpu}}`
)

func orphan(name string) string {
	return fmt.Sprintf(`{kind: Pod, metadata: {name: %s, labels: {app: web}}, status: {phase: Pending}}`, name)
}

func member(name string, patches ...string) string {
	return looptest.With(looptest.With(orphan(name), owned), patches...)
}

func readySince(d time.Duration) string {
	return fmt.Sprintf(`{status: {phase: Running, conditions: [{type: Ready, status: "True", lastTransitionTime: %q}]}}`, looptest.At(d))
}

func createdAt(d time.Duration) string {
	return fmt.Sprintf(`{metadata: {creationTimestamp: %q}}`, looptest.At(d))
}

var (
	create   = looptest.Create("pod/web-*")
	created  = looptest.Event("replicaset/web", "SuccessfulCreate")
	deleted  = looptest.Event("replicaset/web", "SuccessfulDelete")
	reported = looptest.UpdateStatus("replicaset/web")
	statuses = reported.AtLeast(1)
)

func TestScaling(t *testing.T) {
	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name:  "missing pods are created, and reported in one status",
		Given: []string{looptest.With(web, `{spec: {replicas: 3}}`)},
		Want:  []looptest.Call{create.With(owned).Times(3), created, reported.With(`{status: {replicas: 3, observedGeneration: 1}}`)},
		Check: func(w *looptest.World) { w.ExpectFindings("replicaset/web", "pods that are not ready: 3 of 3") },
	}, {
		Name:  "terminatingReplicas is removed if its gate is turned off",
		Loops: []loop.Spec{{Setup: Config{Gates: gates.Settings{gates.DeploymentReplicaSetTerminatingReplicas: false}}.Setup}},
		Given: []string{looptest.With(web, `{status: {terminatingReplicas: 1}}`), member("web-a")},
		Want:  []looptest.Call{reported.With(`{status: {terminatingReplicas: null}}`)},
	}, {
		Name: "a relabelled pod that is too invalid to be released is still replaced",
		Before: func(w *looptest.World) {
			w.Fail(looptest.Patch("pod/web-a"), apierrors.NewInvalid(schema.GroupKind{Kind: "Pod"}, "web-a", nil))
		},
		Given: []string{web, member("web-a", `{metadata: {labels: {app: other}}}`)},
		Want:  []looptest.Call{looptest.Patch("pod/web-a").Failing().AtLeast(1), create, created, statuses},
	}, {
		Name:  "no pod is created twice while the pod cache is stale",
		Given: []string{web, member("web-a")},
		Want:  []looptest.Call{reported},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.HoldWatch("pod")
				w.Edit("replicaset/web", `{spec: {replicas: 2}}`)
			},
			Want: []looptest.Call{create, created},
		}, {
			Do:  func(w *looptest.World) { w.Edit("replicaset/web", `{metadata: {labels: {touched: "yes"}}}`) },
			For: 5 * time.Second,
		}, {
			Do:   func(w *looptest.World) { w.ReleaseWatch("pod") },
			Want: []looptest.Call{reported.With(`{status: {replicas: 2}}`)},
		}},
	}, {
		Name:  "a scale-down deletes the unready pod",
		Given: []string{web, member("web-a"), member("web-b", readySince(0))},
		Want:  []looptest.Call{looptest.Delete("pod/web-a"), deleted, reported.With(`{status: {replicas: 1, readyReplicas: 1}}`)},
	}, {
		Name: "a Deployment's ReplicaSet deletes from the most crowded node",
		Given: []string{
			looptest.With(web, `{spec: {replicas: 2}, metadata: {ownerReferences: [
				{apiVersion: apps/v1, kind: Deployment, name: web, uid: deployment-web, controller: true}]}}`),
			member("web-a", `{spec: {nodeName: one}}`), member("web-b", `{spec: {nodeName: two}}`), member("web-c", `{spec: {nodeName: two}}`),
		},
		Want: []looptest.Call{looptest.Delete("pod/web-b"), deleted, reported},
		Check: func(w *looptest.World) {
			w.ExpectFindings("replicaset/web", "*not ready: 2 of 2", "*still being deleted: 1")
		},
	}, {
		Name:  "a pod becomes available at minReadySeconds",
		Given: []string{looptest.With(web, `{spec: {minReadySeconds: 10}}`), member("web-a", readySince(0))},
		For:   9 * time.Second,
		Want:  []looptest.Call{reported.With(`{status: {readyReplicas: 1, availableReplicas: 0}}`)},
		Then:  []looptest.Step{{Want: []looptest.Call{reported.With(`{status: {availableReplicas: 1}}`)}}},
	}, {
		Name: "pods that kubelets reject are replaced after a growing pause",
		Given: []string{
			web, member("web-a", rejection, createdAt(-3*time.Second)), member("web-b", rejection, createdAt(-2*time.Second)),
			member("web-c", rejection, createdAt(0)),
		},
		For:   3500 * time.Millisecond,
		Want:  []looptest.Call{looptest.Warning("replicaset/web", "FailedPodBackOff"), reported},
		Check: func(w *looptest.World) { w.ExpectFindings("replicaset/web", "it is backing off*") },
		Then: []looptest.Step{{Want: []looptest.Call{create, created, reported}}, {
			Do:   func(w *looptest.World) { w.Edit("pod/web-*", rejection) },
			For:  7 * time.Second,
			Want: []looptest.Call{looptest.Warning("replicaset/web", "FailedPodBackOff").AtLeast(0), reported},
		}, {Want: []looptest.Call{create, created.AtLeast(0), reported}}},
	}, {
		Name:   "refused pods are reported until they are admitted",
		Before: func(w *looptest.World) { w.Refuse(create) },
		Given:  []string{web},
		Want: []looptest.Call{
			create.Failing().AtLeast(1), looptest.Warning("replicaset/web", "FailedCreate"),
			reported.With(`{status: {conditions: [{type: ReplicaFailure, reason: FailedCreate}]}}`),
		},
		Check: func(w *looptest.World) {
			w.ExpectFindings("replicaset/web", "its pods are refused: *denied the request")
			w.ExpectPlan(looptest.Warning("replicaset/web", "FailedCreate"))
		},
		Then: []looptest.Step{{
			Do:    (*looptest.World).Heal,
			For:   30 * time.Second,
			Want:  []looptest.Call{create, created, statuses, looptest.Warning("replicaset/web", "FailedCreate").AtLeast(0)},
			Check: func(w *looptest.World) { w.ExpectObject("replicaset/web", `{status: {replicas: 1, conditions: null}}`) },
		}},
	}, {
		Name:   "a refused delete is reported",
		Before: func(w *looptest.World) { w.Refuse(looptest.Delete("pod/*")) },
		Given:  []string{looptest.With(web, `{spec: {replicas: 0}}`), member("web-a")},
		Want: []looptest.Call{
			looptest.Delete("pod/web-a").Failing().AtLeast(1), looptest.Warning("replicaset/web", "FailedDelete"),
			reported.With(`{status: {conditions: [{type: ReplicaFailure, reason: FailedDelete}]}}`),
		},
	}, {
		Name:  "without a leader, explain says that a pod is missing",
		Given: []string{web, member("web-a")},
		Want:  []looptest.Call{reported},
		Check: func(w *looptest.World) {
			w.Stop()
			w.Edit("replicaset/web", `{spec: {replicas: 2}}`)
			w.ExpectFindings("replicaset/web", "it lacks a pod*", "pods that are not ready: 1 of 1")
		},
	}, {
		Name:  "a ReplicationController is served too",
		Loops: []loop.Spec{{Setup: SetupLegacy}},
		Given: []string{`{kind: ReplicationController, metadata: {name: web}, status: {conditions: [{type: Custom, status: "True"}]},
			spec: {replicas: 1, selector: {app: web}, template: {metadata: {labels: {app: web}}}}}`},
		Want: []looptest.Call{
			create, looptest.Event("replicationcontroller/web", "SuccessfulCreate"),
			looptest.UpdateStatus("replicationcontroller/web").With(`{status: {replicas: 1, conditions: [{type: Custom}]}}`),
		},
	}})
}

func TestOwnership(t *testing.T) {
	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name:  "an orphan is adopted, and released when its labels change",
		Given: []string{web, orphan("old")},
		Want:  []looptest.Call{looptest.Patch("pod/old").With(owned), reported},
		Then: []looptest.Step{{
			Do:   func(w *looptest.World) { w.Edit("pod/old", `{metadata: {labels: {app: debug}}}`) },
			Want: []looptest.Call{looptest.Patch("pod/old").With(`{metadata: {ownerReferences: null}}`), create, created, statuses},
		}},
	}, {
		Name:  "a deleted ReplicaSet that is still in the cache adopts nothing",
		Given: []string{web, member("web-a")},
		Want:  []looptest.Call{reported},
		Then: []looptest.Step{{Do: func(w *looptest.World) {
			w.HoldWatch("replicaset")
			w.Remove("replicaset/web")
			w.Add(orphan("old"))
		}}},
	}, {
		Name:  "a ReplicaSet that is made again waits for its orphans, which the cache still shows as owned",
		Given: []string{web, member("web-a")},
		Want:  []looptest.Call{reported},
		Then: []looptest.Step{{Do: func(w *looptest.World) {
			w.HoldWatch("pod")
			w.Edit("pod/web-a", `{metadata: {ownerReferences: null}}`)
			w.Remove("replicaset/web")
			w.Add(web)
		}}, {
			Do:   func(w *looptest.World) { w.ReleaseWatch("pod") },
			For:  10 * time.Second,
			Want: []looptest.Call{looptest.Patch("pod/web-a"), reported},
		}},
	}, {
		Name:   "of the pods whose labels a webhook changes, only the first is kept",
		Before: func(w *looptest.World) { w.Mutate(create, `{metadata: {labels: {app: other}}}`) },
		Given:  []string{web},
		For:    time.Minute,
		Want: []looptest.Call{
			create.Between(2, 12), created, looptest.Patch("pod/web-*"), looptest.Delete("pod/web-*").AtLeast(1),
			looptest.Warning("replicaset/web", "WriteUndone"), statuses,
		},
		Check: func(w *looptest.World) { w.ExpectCount("pod/web-*", 1) },
	}, {
		Name:  "an empty selector selects nothing",
		Given: []string{looptest.With(web, `{spec: {selector: null}}`), orphan("old")},
		Want:  []looptest.Call{looptest.Warning("replicaset/web", "InvalidSelector")},
		Check: func(w *looptest.World) { w.ExpectFindings("replicaset/web") },
	}})
}
