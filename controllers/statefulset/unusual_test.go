package statefulset

import (
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestUnusualSpecs(t *testing.T) {
	const noPartition = `{spec: {replicas: 2, podManagementPolicy: Parallel, updateStrategy: {rollingUpdate: null}},
		status: {currentRevision: db-one, currentReplicas: 2}}`
	long := strings.Repeat("archive-", 7) + "db"
	revision := looptest.Create("controllerrevision")
	image := func(name, image string) looptest.Call {
		return looptest.Create("pod/"+name).With(`{spec: {containers: [{image: %s}]}}`, image)
	}

	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name:  "without a partition, the highest ordinal is updated whatever the status says",
		Given: []string{looptest.With(db, imageTwo, noPartition), revisionOne, member("db-0")},
		Want:  []looptest.Call{revision, image("db-1", "two"), created, statuses},
	}, {
		Name:  "and one that the rollout has not reached is not",
		Given: []string{looptest.With(db, imageTwo, noPartition), revisionOne, member("db-1", `{metadata: {finalizers: [a.example/b]}}`)},
		Want:  []looptest.Call{revision, image("db-0", "one"), looptest.Delete("pod/db-1"), created, deleted, statuses},
	}, {
		Name:  "a negative history limit keeps every revision",
		Given: []string{looptest.With(db, imageTwo, `{spec: {replicas: 0, revisionHistoryLimit: -1}}`), revisionOne},
		Want:  []looptest.Call{revision, statuses},
	}, {
		Name:  "a long name gets a revision that fits a label",
		Given: []string{looptest.With(db, `{metadata: {name: `+long+`}}`)},
		Want:  []looptest.Call{revision, looptest.Create("pod"), looptest.Event("statefulset", "SuccessfulCreate"), looptest.UpdateStatus("statefulset").AtLeast(1)},
	}, {
		Name:  "a padded ordinal is that ordinal's member",
		Given: []string{db, revisionOne, member("db-00")},
		Want:  []looptest.Call{statuses.With(`{status: {readyReplicas: 1}}`)},
	}, {
		Name: "a revision that lacks a new default outlasts a change of the replicas",
		Given: []string{
			looptest.With(db, `{spec: {template: {spec: {dnsPolicy: ClusterFirst}}}, status: {observedGeneration: 1, updateRevision: db-one}}`),
			revisionOne, member("db-0"),
		},
		Want: []looptest.Call{looptest.Update("controllerrevision/db-one"), statuses},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.Stop()
				w.Edit("statefulset/db", `{spec: {replicas: 2}}`)
				w.Restart()
			},
			Want: []looptest.Call{image("db-1", "one"), created, statuses},
		}},
	}, {
		Name: "two pods of one ordinal do not make up for another that is down",
		Given: []string{
			looptest.With(db, imageTwo, `{spec: {replicas: 2, podManagementPolicy: Parallel, updateStrategy: {rollingUpdate: {maxUnavailable: 1}}}}`),
			revisionOne, member("db-0"), member("db-00"),
		},
		Want: []looptest.Call{revision, image("db-1", "two"), created, statuses},
	}, {
		Name:   "a pod whose repair is refused holds back no missing one",
		Before: func(w *looptest.World) { w.Refuse(looptest.Patch("pod/db-0")) },
		Given: []string{
			looptest.With(db, `{spec: {replicas: 2}}`), revisionOne, member("db-0", `{metadata: {labels: {statefulset.kubernetes.io/pod-name: null}}}`),
		},
		Want: []looptest.Call{
			looptest.Patch("pod/db-0").Failing().AtLeast(1), looptest.Warning("statefulset/db", "FailedUpdate"), image("db-1", "one"), created, statuses,
		},
	}, {
		Name:   "a set that may not replace a failed pod does not shrink",
		Before: func(w *looptest.World) { w.Refuse(looptest.Delete("pod/db-0")) },
		Given:  []string{looptest.With(db, `{spec: {podManagementPolicy: Parallel}}`), revisionOne, member("db-0", failed), member("db-1")},
		Want: []looptest.Call{
			looptest.Delete("pod/db-0").Failing().AtLeast(1), statuses,
			looptest.Warning("statefulset/db", "RecreatingFailedPod"), looptest.Warning("statefulset/db", "FailedDelete"),
		},
	}, {
		Name:   "an ordinal that is refused holds no other back",
		Before: func(w *looptest.World) { w.Refuse(looptest.Create("pod/db-0")) },
		Given:  []string{looptest.With(db, `{spec: {replicas: 2, podManagementPolicy: Parallel}}`), revisionOne},
		For:    5 * time.Second,
		Want:   []looptest.Call{looptest.Create("pod/db-0").Failing().AtLeast(1), refused, image("db-1", "one"), created, statuses},
	}})
}
