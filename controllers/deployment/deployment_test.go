package deployment

import (
	"fmt"
	"testing"
	"time"

	"github.com/minikcm/minikcm/controllers/internal/known"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const web = `{kind: Deployment, metadata: {name: web}, spec: {replicas: 2, progressDeadlineSeconds: 60, selector: {matchLabels: {app: web}},
	strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}},
	template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: new}]}}}}`

// replicaSet is named after its image, and all of its pods are available.
func replicaSet(image string, revision, replicas int, patches ...string) string {
	return looptest.With(fmt.Sprintf(`{kind: ReplicaSet, metadata: {name: %[1]s, labels: {app: web},
			annotations: {deployment.kubernetes.io/revision: "%[2]d", deployment.kubernetes.io/desired-replicas: "2"},
			ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: deployment-web, controller: true}]},
		spec: {replicas: %[3]d, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: %[1]s}]}}}}`,
		image, revision, replicas), append([]string{pods(replicas, replicas)}, patches...)...)
}

func pods(replicas, available int) string {
	return fmt.Sprintf(`{status: {observedGeneration: 99, replicas: %d, readyReplicas: %[2]d, availableReplicas: %[2]d}}`, replicas, available)
}

func edit(reference, patch string) func(*looptest.World) {
	return func(w *looptest.World) { w.Edit(reference, patch) }
}

func resized(name string, replicas int) looptest.Call {
	return looptest.Update("replicaset/"+name).With(`{spec: {replicas: %d}}`, replicas)
}

func progressing(reason string) looptest.Call {
	return reported.With(`{status: {conditions: [{type: Available}, {type: Progressing, reason: %s}]}}`, reason)
}

var (
	create   = looptest.Create("replicaset/web-*")
	scaled   = looptest.Event("deployment/web", "ScalingReplicaSet")
	reported = looptest.UpdateStatus("deployment/web")
	statuses = reported.AtLeast(1)
)

func TestRollouts(t *testing.T) {
	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name:  "an old pod goes only when a new one is available",
		Given: []string{web, replicaSet("old", 1, 2)},
		Want:  []looptest.Call{create.With(`{spec: {replicas: 1}}`), scaled, progressing(reasonCreated)},
		Then: []looptest.Step{
			{Do: edit("replicaset/web-*", pods(1, 0)), Want: []looptest.Call{progressing(reasonUpdated)}},
			{Do: edit("replicaset/web-*", pods(1, 1)), Want: []looptest.Call{resized("old", 1), resized("web-*", 2), scaled, reported}},
		},
	}, {
		Name:  "a strategy that is not known begins no rollout",
		Given: []string{looptest.With(web, `{spec: {strategy: {type: BlueGreen}}}`), replicaSet("old", 1, 2)},
		Want:  []looptest.Call{looptest.Warning("deployment/web", known.Reason), statuses},
	}, {
		Name: "Recreate grows no old ReplicaSet, and times out while its pods stay",
		Given: []string{
			looptest.With(web, `{spec: {replicas: 6, strategy: {type: Recreate, rollingUpdate: null}},
				status: {conditions: [{type: Progressing, status: "True", reason: NewReplicaSetAvailable}]}}`),
			replicaSet("old", 1, 2),
		},
		Want: []looptest.Call{resized("old", 0), scaled, progressing(reasonUpdated)},
		Then: []looptest.Step{{For: 62 * time.Second, Want: []looptest.Call{progressing(reasonTimedOut)}}},
	}, {
		Name:  "a rollout times out at its progress deadline",
		Given: []string{web, replicaSet("new", 1, 2, pods(2, 0))},
		For:   60 * time.Second,
		Want:  []looptest.Call{progressing(reasonUpdated)},
		Check: func(w *looptest.World) {
			w.ExpectFindings("deployment/web", "of 2 pods, 2 are up to date and 0 available", "without progress*")
		},
		Then: []looptest.Step{{
			Want:  []looptest.Call{progressing(reasonTimedOut)},
			Check: func(w *looptest.World) { w.ExpectFindings("deployment/web", "*its progress deadline has passed") },
		}},
	}, {
		Name:  "a pod that becomes unready after a rollout starts no deadline",
		Given: []string{web, replicaSet("new", 1, 2)},
		Want:  []looptest.Call{progressing(reasonDone)},
		Check: func(w *looptest.World) { w.ExpectFindings("deployment/web", "it is rolled out, with 2 pods available") },
		Then:  []looptest.Step{{Do: edit("replicaset/new", pods(2, 1)), For: time.Hour, Want: []looptest.Call{progressing(reasonDone)}}},
	}, {
		Name: "Recreate waits for a terminating pod",
		Given: []string{
			looptest.With(web, `{spec: {strategy: {type: Recreate, rollingUpdate: null}}}`), replicaSet("old", 1, 2),
			`{kind: Pod, metadata: {name: old-a, deletionTimestamp: "2000-01-01T00:00:00Z", finalizers: [example.com/hold],
				ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: old, uid: replicaset-old, controller: true}]}}`,
		},
		Want: []looptest.Call{resized("old", 0), scaled, reported},
		Then: []looptest.Step{
			{Do: edit("replicaset/old", pods(0, 0)), Want: []looptest.Call{reported}},
			{Do: func(w *looptest.World) { w.Remove("pod/old-a") }, Want: []looptest.Call{create.With(`{spec: {replicas: 2}}`), scaled, reported}},
		},
	}, {
		Name:  "a paused Deployment is scaled, but not rolled out",
		Given: []string{looptest.With(web, `{spec: {paused: true, replicas: 3}}`), replicaSet("old", 1, 2)},
		Want:  []looptest.Call{resized("old", 3), scaled, progressing(reasonPaused)},
		Check: func(w *looptest.World) { w.ExpectFindings("deployment/web", "it is paused", "of 3 pods*") },
	}, {
		Name:  "a Deployment that is created paused has no terminating pods",
		Given: []string{looptest.With(web, `{spec: {paused: true}}`)},
		Want:  []looptest.Call{reported.With(`{status: {terminatingReplicas: 0}}`)},
	}, {
		Name:   "a refused ReplicaSet is reported",
		Before: func(w *looptest.World) { w.Refuse(create) },
		Given:  []string{web},
		Want:   []looptest.Call{create.Failing().AtLeast(1), looptest.Warning("deployment/web", reasonCreateError), progressing(reasonCreateError)},
		Check: func(w *looptest.World) {
			w.ExpectFindings("deployment/web", "it lacks a ReplicaSet*", "of 2 pods*", "without progress*")
			w.ExpectObject("deployment/web", `{status: {observedGeneration: 0}}`)
		},
	}, {
		Name:  "an edit counts as observed only once its ReplicaSet has taken it, and the counts stay true meanwhile",
		Given: []string{web, replicaSet("new", 1, 2)},
		Want:  []looptest.Call{reported.With(`{status: {observedGeneration: 1}}`)},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.Refuse(looptest.Update("replicaset/new"))
				w.Edit("deployment/web", `{spec: {replicas: 1}}`)
				w.Edit("replicaset/new", pods(2, 1))
			},
			Want: []looptest.Call{
				resized("new", 1).Failing().AtLeast(1), reported.With(`{status: {observedGeneration: 1, readyReplicas: 1}}`),
			},
		}, {
			Do:   (*looptest.World).Heal,
			For:  time.Minute,
			Want: []looptest.Call{resized("new", 1), scaled, reported.With(`{status: {observedGeneration: 2}}`)},
		}},
	}, {
		Name:   "a rollback that is refused does not lower the Deployment's revision",
		Before: func(w *looptest.World) { w.Refuse(looptest.Update("replicaset/new")) },
		Given: []string{
			looptest.With(web, `{metadata: {annotations: {deployment.kubernetes.io/revision: "2"}}}`),
			replicaSet("new", 1, 0), replicaSet("old", 2, 2),
		},
		Want: []looptest.Call{
			looptest.Update("replicaset/new").Failing().AtLeast(1),
			statuses.With(`{metadata: {annotations: {deployment.kubernetes.io/revision: "2"}}}`),
		},
	}, {
		Name:  "a paused Deployment that loses its deadline keeps its condition until it is resumed",
		Given: []string{looptest.With(web, `{spec: {paused: true}}`), replicaSet("new", 1, 2)},
		Want:  []looptest.Call{progressing(reasonPaused)},
		Then: []looptest.Step{
			{Do: edit("deployment/web", `{spec: {progressDeadlineSeconds: 2147483647}}`), Want: []looptest.Call{progressing(reasonPaused)}},
			{
				Do:   edit("deployment/web", `{spec: {paused: false}}`),
				Want: []looptest.Call{reported.With(`{status: {conditions: [{type: Available}]}}`)},
			},
		},
	}, {
		Name:  "a Deployment that is being deleted is not reported as paused",
		Given: []string{looptest.With(web, `{metadata: {finalizers: [a.example/b]}}`), replicaSet("new", 1, 2)},
		Want:  []looptest.Call{progressing(reasonDone)},
		Then: []looptest.Step{{
			Do:   func(w *looptest.World) { w.Delete("deployment/web") },
			Want: []looptest.Call{progressing(reasonDone)},
		}, {
			Do:   edit("deployment/web", `{spec: {paused: true}}`),
			Want: []looptest.Call{progressing(reasonDone)},
		}},
	}, {
		Name: "a webhook that changes every template causes only two ReplicaSets",
		Before: func(w *looptest.World) {
			w.Mutate(create, `{spec: {template: {metadata: {annotations: {injected: "yes"}}}}}`)
		},
		Given: []string{web},
		For:   time.Minute,
		Want: []looptest.Call{
			create.Times(2), scaled, statuses, looptest.Warning("deployment/web", "ReplicaSetAltered"),
		},
	}, {
		Name: "a ReplicaSet's failure is passed on, and a bad annotation is ignored",
		Given: []string{web, replicaSet("new", 1, 2, `{status: {conditions: [{type: ReplicaFailure, status: "True", reason: FailedCreate}]},
			metadata: {annotations: {deployment.kubernetes.io/max-replicas: many}}}`)},
		Want: []looptest.Call{
			looptest.Warning("deployment/web", "InvalidAnnotation"),
			reported.With(`{status: {conditions: [{type: Available}, {type: Progressing}, {type: ReplicaFailure, reason: FailedCreate}]}}`),
		},
	}})
}

func TestHistory(t *testing.T) {
	rollBackTo := func(revision string) string {
		return looptest.With(web, fmt.Sprintf(`{metadata: {annotations: {%s: %q}}}`, rollbackKey, revision))
	}
	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name: "the oldest ReplicaSet beyond the limit is deleted",
		Given: []string{
			looptest.With(web, `{spec: {revisionHistoryLimit: 1}}`), replicaSet("older", 1, 0), replicaSet("old", 2, 0), replicaSet("new", 3, 2),
		},
		Want: []looptest.Call{looptest.Delete("replicaset/older"), reported},
	}, {
		Name:  "an expired ReplicaSet that has just been scaled up is not deleted from a stale cache",
		Given: []string{web, replicaSet("old", 1, 0), replicaSet("new", 2, 2)},
		Want:  []looptest.Call{reported},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.HoldWatch("replicaset")
				w.Edit("replicaset/old", `{spec: {replicas: 1}}`)
				w.Edit("deployment/web", `{spec: {revisionHistoryLimit: 0}}`)
			},
			Want: []looptest.Call{looptest.Delete("replicaset/old").Failing().AtLeast(1), reported},
		}},
	}, {
		Name:  "a rollback gives the old ReplicaSet the next revision",
		Given: []string{rollBackTo("0"), replicaSet("old", 1, 0), replicaSet("new", 2, 2)},
		Want: []looptest.Call{
			looptest.Update("deployment/web").With(`{spec: {template: {spec: {containers: [{image: old}]}}}}`),
			looptest.Event("deployment/web", "DeploymentRollback"), scaled, reported,
			looptest.Update("replicaset/old").With(`{metadata: {annotations: {%s: "3"}}}`, revisionKey).Times(2),
		},
	}, {
		Name:  "a rollback to an unknown revision only warns",
		Given: []string{rollBackTo("7"), replicaSet("new", 2, 2)},
		Want:  []looptest.Call{looptest.Update("deployment/web"), looptest.Warning("deployment/web", "DeploymentRollbackRevisionNotFound"), reported},
	}})
}
