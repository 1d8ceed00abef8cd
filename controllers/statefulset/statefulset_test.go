package statefulset

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const (
	db = `{kind: StatefulSet, metadata: {name: db}, spec: {replicas: 1, serviceName: db, selector: {matchLabels: {app: db}},
		updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}},
		template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: one}]}}}}`
	owned = `{metadata: {ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: statefulset-db, controller: true}]}}`

	withVolume = `{spec: {volumeClaimTemplates: [{metadata: {name: data}}]}}`
	imageTwo   = `{spec: {template: {spec: {containers: [{name: main, image: two}]}}}}`
	failed     = `{status: {phase: Failed, conditions: null}}`
	unready    = `{status: {conditions: null}}`
)

var (
	revisionOne = looptest.With(`{kind: ControllerRevision, metadata: {name: db-one, labels: {app: db}}, revision: 1,
		data: {spec: {template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: one}]}}}}}`, owned)

	created  = looptest.Event("statefulset/db", "SuccessfulCreate")
	deleted  = looptest.Event("statefulset/db", "SuccessfulDelete")
	updated  = looptest.Event("statefulset/db", "SuccessfulUpdate")
	refused  = looptest.Warning("statefulset/db", "FailedCreate")
	reported = looptest.UpdateStatus("statefulset/db")
	statuses = reported.AtLeast(1)
)

// member is a pod of revisionOne that has been ready since the epoch.
func member(name string, patches ...string) string {
	return looptest.With(fmt.Sprintf(`{kind: Pod, spec: {nodeName: one},
		metadata: {name: %[1]s, labels: {app: db, controller-revision-hash: db-one, statefulset.kubernetes.io/pod-name: %[1]s}},
		status: {phase: Running, conditions: [{type: Ready, status: "True", lastTransitionTime: %q}]}}`, name, looptest.At(0)),
		append([]string{owned}, patches...)...)
}

func pvcOf(podName string, patches ...string) string {
	return looptest.With(fmt.Sprintf(`{kind: PersistentVolumeClaim, metadata: {name: data-%s}}`, podName), patches...)
}

func remove(reference string) func(*looptest.World) {
	return func(w *looptest.World) { w.Remove(reference) }
}

func TestPods(t *testing.T) {
	updatedByHand := []string{
		looptest.With(db, `{spec: {updateStrategy: {type: OnDelete, rollingUpdate: null}}, status: {currentRevision: db-zero}}`),
		strings.NewReplacer("one", "zero", "revision: 1", "revision: 0").Replace(revisionOne),
		revisionOne, member("db-0"),
	}

	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name:  "a new set gets a revision, and the PVC and pod of its first ordinal",
		Given: []string{looptest.With(db, withVolume, `{spec: {replicas: 2}}`)},
		Want: []looptest.Call{
			looptest.Create("controllerrevision/db-*"), looptest.Create("persistentvolumeclaim/data-db-0"), created, statuses,
			looptest.Create("pod/db-0").With(`{spec: {hostname: db-0, subdomain: db, volumes: [{persistentVolumeClaim: {claimName: data-db-0}}]}}`),
		},
		Check: func(w *looptest.World) {
			w.ExpectFindings("statefulset/db", "*not ready: 1 of 1", "*It goes on only when each pod is available*")
		},
	}, {
		Name:  "a pod without a node is deleted only if it has not been bound since",
		Given: []string{looptest.With(db, `{spec: {replicas: 0}}`), revisionOne, member("db-0", `{spec: {nodeName: null}}`)},
		Want:  []looptest.Call{looptest.Delete("pod/db-0").With(`{preconditions: {resourceVersion: "*"}}`), deleted, statuses},
	}, {
		Name:  "the next pod waits for minReadySeconds",
		Given: []string{looptest.With(db, `{spec: {replicas: 2, minReadySeconds: 10}}`), revisionOne, member("db-0")},
		For:   9500 * time.Millisecond,
		Want:  []looptest.Call{reported.With(`{status: {availableReplicas: 0}}`)},
		Then:  []looptest.Step{{Want: []looptest.Call{looptest.Create("pod/db-1"), created, statuses.With(`{status: {availableReplicas: 1}}`)}}},
	}, {
		Name:  "an update replaces the highest pod, but never while that is terminating",
		Given: []string{looptest.With(db, `{spec: {replicas: 2}}`, imageTwo), revisionOne, member("db-0"), member("db-1")},
		For:   time.Hour,
		Want:  []looptest.Call{looptest.Create("controllerrevision/db-*").With(`{revision: 2}`), looptest.Delete("pod/db-1"), deleted, statuses},
		Then: []looptest.Step{{
			Do:   remove("pod/db-1"),
			Want: []looptest.Call{looptest.Create("pod/db-1").With(`{spec: {containers: [{image: two}]}}`), created, statuses},
		}},
	}, {
		Name: "a pod below the partition is made from the old revision",
		Given: []string{
			looptest.With(db, imageTwo, `{spec: {updateStrategy: {rollingUpdate: {partition: 1}}}, status: {currentRevision: db-one}}`), revisionOne,
		},
		Want: []looptest.Call{
			looptest.Create("controllerrevision/db-*"), looptest.Create("pod/db-0").With(`{spec: {containers: [{image: one}]}}`), created, statuses,
		},
		Check: func(w *looptest.World) {
			w.ExpectFindings("statefulset/db", "*not ready*", "*Its partition keeps pods below 1 as they are")
		},
	}, {
		Name:  "a pod that keeps failing is replaced after a back-off",
		Given: []string{db, revisionOne, member("db-0", failed, `{metadata: {annotations: {minikcm.io/failures-in-a-row: "3"}}}`)},
		For:   4500 * time.Millisecond,
		Want:  []looptest.Call{reported},
		Check: func(w *looptest.World) { w.ExpectFindings("statefulset/db", "db-0 keeps failing*", "of 1 pods*") },
		Then: []looptest.Step{{Want: []looptest.Call{
			looptest.Warning("statefulset/db", "RecreatingFailedPod"), looptest.Delete("pod/db-0"), deleted, created, reported.AtLeast(0),
			looptest.Create("pod/db-0").With(`{metadata: {annotations: {minikcm.io/failures-in-a-row: "4"}}}`),
		}}},
	}, {
		Name:   "no running pod is deleted while another cannot be created",
		Before: func(w *looptest.World) { w.Refuse(looptest.Create("pod/*")) },
		Given:  []string{looptest.With(db, `{spec: {podManagementPolicy: Parallel}}`), revisionOne, member("db-1")},
		Want:   []looptest.Call{looptest.Create("pod/db-0").Failing().AtLeast(1), refused, reported},
		Check:  func(w *looptest.World) { w.ExpectFindings("statefulset/db", "it lacks a pod*", "of 1 pods*") },
	}, {
		Name:  "a name that another pod holds is used once it is free",
		Given: []string{db, revisionOne, `{kind: Pod, metadata: {name: db-0}}`},
		For:   5 * time.Second,
		Want:  []looptest.Call{refused, reported},
		Then:  []looptest.Step{{Do: remove("pod/db-0"), Want: []looptest.Call{looptest.Create("pod/db-0"), created, reported}}},
	}, {
		Name:  "under OnDelete, currentRevision moves on from Kubernetes 1.37",
		Given: updatedByHand,
		Want:  []looptest.Call{reported.With(`{status: {currentRevision: db-one}}`)},
	}, {
		Name:   "under OnDelete, currentRevision stays before Kubernetes 1.37",
		Before: func(w *looptest.World) { w.SetRelease(36) },
		Given:  updatedByHand,
		Want:   []looptest.Call{reported.With(`{status: {currentRevision: db-zero}}`)},
	}, {
		Name:  "a lost identity label is put back",
		Given: []string{db, revisionOne, member("db-0", `{metadata: {labels: {statefulset.kubernetes.io/pod-name: null}}}`)},
		Want: []looptest.Call{
			looptest.Patch("pod/db-0").With(`{metadata: {labels: {statefulset.kubernetes.io/pod-name: db-0}}}`), updated, reported,
		},
	}, {
		Name: "going back renumbers the old revision, and trims a broken one",
		Given: []string{
			looptest.With(db, `{spec: {revisionHistoryLimit: 0}}`), revisionOne, member("db-0"),
			looptest.With(`{kind: ControllerRevision, metadata: {name: db-junk, labels: {app: db}}, revision: 2, data: {}}`, owned),
		},
		Want: []looptest.Call{
			looptest.Warning("statefulset/db", "InvalidRevision"), looptest.Update("controllerrevision/db-one").With(`{revision: 3}`),
			looptest.Delete("controllerrevision/db-junk"), reported,
		},
	}, {
		Name:  "a revision that is lost is made again, and no pod is replaced",
		Given: []string{db},
		Want:  []looptest.Call{looptest.Create("controllerrevision/db-*"), looptest.Create("pod/db-0"), created, statuses},
		Then:  []looptest.Step{{Do: remove("controllerrevision/db-*"), Want: []looptest.Call{looptest.Create("controllerrevision/db-*")}}},
	}})
}

func TestPVCRetention(t *testing.T) {
	policy := func(field string) string {
		return looptest.With(db, withVolume, fmt.Sprintf(`{spec: {persistentVolumeClaimRetentionPolicy: {%s: Delete}}}`, field))
	}
	handOver := looptest.Update("persistentvolumeclaim/data-db-1")

	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{{
		Name:   "a PVC whose update is refused keeps no other from its owner",
		Before: func(w *looptest.World) { w.Refuse(looptest.Update("persistentvolumeclaim/data-db-0")) },
		Given: []string{
			looptest.With(policy("whenDeleted"), `{spec: {replicas: 2}}`), revisionOne,
			member("db-0"), member("db-1"), pvcOf("db-0"), pvcOf("db-1"),
		},
		Want: []looptest.Call{
			looptest.Update("persistentvolumeclaim/data-db-0").Failing().AtLeast(1), looptest.Warning("statefulset/db", "FailedUpdate"),
			handOver.With(`{metadata: {ownerReferences: [{kind: StatefulSet}]}}`), statuses,
		},
	}, {
		Name:  "a PVC is handed to its pod only when the scale-down can proceed",
		Given: []string{policy("whenScaled"), revisionOne, member("db-0", unready), member("db-1"), pvcOf("db-0"), pvcOf("db-1")},
		Want:  []looptest.Call{reported},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) { w.Edit("pod/db-0", `{status: {conditions: [{type: Ready, status: "True"}]}}`) },
			Want: []looptest.Call{
				handOver.With(`{metadata: {ownerReferences: [{kind: Pod, name: db-1}]}}`), looptest.Delete("pod/db-1"), deleted, statuses,
			},
		}},
	}, {
		Name:   "a pod stays while its PVC cannot be handed over",
		Before: func(w *looptest.World) { w.Refuse(handOver) },
		Given:  []string{policy("whenScaled"), revisionOne, member("db-0"), member("db-1"), pvcOf("db-0"), pvcOf("db-1")},
		Want:   []looptest.Call{handOver.Failing().AtLeast(1), looptest.Warning("statefulset/db", "FailedUpdate"), reported},
	}, {
		Name: "a pod waits until the PVC of its predecessor is gone",
		Given: []string{
			policy("whenScaled"), revisionOne,
			pvcOf("db-0", `{metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: db-0, uid: gone}]}}`),
		},
		For:   5 * time.Second,
		Want:  []looptest.Call{refused, reported},
		Check: func(w *looptest.World) { w.ExpectFindings("statefulset/db", "of 1 pods, 0 exist*") },
		Then: []looptest.Step{{
			Do:   remove("persistentvolumeclaim/data-db-0"),
			Want: []looptest.Call{looptest.Create("persistentvolumeclaim/data-db-0"), looptest.Create("pod/db-0"), created, reported},
		}},
	}, {
		Name:  "a deleted set that is still in the cache does not take back an orphaned PVC",
		Given: []string{policy("whenDeleted"), revisionOne, member("db-0"), pvcOf("db-0")},
		Want:  []looptest.Call{looptest.Update("persistentvolumeclaim/data-db-0").With(owned), reported},
		Then: []looptest.Step{{Do: func(w *looptest.World) {
			w.HoldWatch("statefulset")
			w.Remove("statefulset/db")
			w.Edit("persistentvolumeclaim/data-db-0", `{metadata: {ownerReferences: null}}`)
		}}},
	}})
}
