package binder

import (
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestRecycling(t *testing.T) {
	const (
		ref, scrubber = "persistentvolume/share", "pod/recycler-for-share"
		onNodeA       = `{nodeSelectorTerms: [{matchExpressions: [{key: host, operator: In, values: [a]}]}]}`
		share         = `{kind: PersistentVolume, metadata: {name: share, annotations: {pv.kubernetes.io/bound-by-controller: "yes"}},
			spec: {capacity: {storage: 20Gi}, nfs: {server: files, path: /a}, persistentVolumeReclaimPolicy: Recycle,
			claimRef: {namespace: default, name: data, uid: gone}}, status: {phase: Released}}`
	)
	settings := Config{SyncPeriod: 15 * time.Second, NFS: Recycler{MinSeconds: 300, SecondsPerGi: 30}}
	ends := func(phase string) func(*looptest.World) {
		return func(w *looptest.World) { w.Edit(scrubber, `{status: {phase: `+phase+`}}`) }
	}
	start := looptest.Create(scrubber).With(`{spec: {activeDeadlineSeconds: 600, volumes: [{nfs: {server: files, path: /a}}]}}`)
	stop, warned := looptest.Delete(scrubber), looptest.Warning(ref, "VolumeFailedRecycle")
	freed := []looptest.Call{
		looptest.Update(ref).With(`{spec: {claimRef: null}}`), looptest.UpdateStatus(ref).With(`{status: {phase: Available}}`),
		looptest.Event(ref, "VolumeRecycled"), stop,
	}

	looptest.Run(t, loop.Spec{Setup: settings.Setup}, []looptest.Row{{
		Name:  "a volume is freed once its pod has succeeded",
		Given: []string{share},
		For:   time.Minute,
		Want:  []looptest.Call{start},
		Check: func(w *looptest.World) { w.ExpectFindings(ref, "*a pod will delete all of its files") },
		Then:  []looptest.Step{{Do: ends("Succeeded"), Want: freed}},
	}, {
		Name:  "a failure is reported and tried again",
		Given: []string{share},
		Want:  []looptest.Call{start},
		Then: []looptest.Step{
			{Do: ends("Failed"), For: 14 * time.Second, Want: []looptest.Call{looptest.UpdateStatus(ref).With(`{status: {phase: Failed}}`), warned, stop}},
			{For: 2 * time.Second, Want: []looptest.Call{start}},
			{Do: ends("Succeeded"), Want: freed},
		},
	}, {
		Name:  "the success of someone else's pod proves nothing",
		Given: []string{share, `{kind: Pod, metadata: {name: recycler-for-share}, status: {phase: Succeeded}}`},
		Want:  []looptest.Call{stop, start},
	}, {
		Name:  "a change of the policy stops the pod",
		Given: []string{share},
		Want:  []looptest.Call{start},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) { w.Edit(ref, `{spec: {persistentVolumeReclaimPolicy: Retain}}`) }, Want: []looptest.Call{stop},
		}},
	}, {
		Name:  "nobody gets the volume until a pod that was stopped has gone",
		Given: []string{looptest.With(share, `{spec: {accessModes: [ReadWriteOnce]}}`)},
		Want:  []looptest.Call{start},
		Then: []looptest.Step{{
			Do: func(w *looptest.World) {
				w.Edit(scrubber, `{metadata: {finalizers: [a.example/b]}, status: {phase: Running}}`)
				w.Edit(ref, `{spec: {claimRef: null}}`)
				w.Add(`{kind: PersistentVolumeClaim, metadata: {name: next}, spec: {volumeName: share, accessModes: [ReadWriteOnce]}}`)
			},
			For: time.Minute, Want: []looptest.Call{stop, looptest.Warning("persistentvolumeclaim/next", "FailedBinding")},
		}, {
			Do: func(w *looptest.World) {
				w.Remove(scrubber)
				w.Advance(time.Minute)
				w.Discard()
			},
			Check: func(w *looptest.World) { w.ExpectObject("persistentvolumeclaim/next", `{status: {phase: Bound}}`) },
		}},
	}, {
		Name:  "a hostPath volume is emptied on its own node",
		Given: []string{looptest.With(share, `{spec: {nfs: null, hostPath: {path: /b}, nodeAffinity: {required: `+onNodeA+`}}}`)},
		Want: []looptest.Call{looptest.Create(scrubber).With(`{spec: {volumes: [{hostPath: {path: /b}}],
			affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: ` + onNodeA + `}}}}`)},
	}, {
		Name:   "a pod that is refused is a failure",
		Before: func(w *looptest.World) { w.Refuse(looptest.Create(scrubber)) },
		Given:  []string{share},
		Want:   []looptest.Call{start.Failing(), looptest.UpdateStatus(ref).With(`{status: {phase: Failed}}`), warned},
		Then:   []looptest.Step{{Do: (*looptest.World).Heal, For: time.Minute, Want: []looptest.Call{start}}},
	}, {
		Name:  "a pod that may still use the volume holds it back",
		Given: []string{share, `{kind: Pod, metadata: {name: web}, spec: {nodeName: a, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}`},
		Want:  []looptest.Call{warned},
		Then:  []looptest.Step{{Do: func(w *looptest.World) { w.Remove("pod/web") }, For: time.Minute, Want: []looptest.Call{start}}},
	}, {
		Name:   "no second pod is created while the first create may still land",
		Before: func(w *looptest.World) { w.LoseRequest(looptest.Create(scrubber).Times(1)) },
		Given:  []string{share},
		For:    requestLifetime - time.Second,
		Want:   []looptest.Call{start.Failing()},
		Then:   []looptest.Step{{For: 5 * time.Second, Want: []looptest.Call{start}}},
	}, {
		Name:  "a retained volume loses the finalizer of its in-tree provisioner",
		Given: []string{looptest.With(share, `{metadata: {finalizers: [kubernetes.io/pv-controller]}, spec: {persistentVolumeReclaimPolicy: Retain}}`)},
		Want:  []looptest.Call{looptest.Update(ref).With(`{metadata: {finalizers: []}}`)},
	}})
}
