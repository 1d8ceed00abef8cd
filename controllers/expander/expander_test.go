package expander

import (
	"testing"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

const (
	pvcRef   = "persistentvolumeclaim/data"
	boundPVC = `{kind: PersistentVolumeClaim, metadata: {name: data}, spec: {volumeName: disk, resources: {requests: {storage: 1Gi}}},
		status: {phase: Bound, capacity: {storage: 1Gi}}}`
	boundPV = `{kind: PersistentVolume, metadata: {name: disk},
		spec: {claimRef: {namespace: default, name: data, uid: persistentvolumeclaim-data}}}`
	asksForMore = `{spec: {resources: {requests: {storage: 2Gi}}}}`
)

func TestExpander(t *testing.T) {
	grown, inTree := looptest.With(boundPVC, asksForMore), looptest.With(boundPV, `{spec: {gcePersistentDisk: {pdName: disk}}}`)
	event := looptest.Event(pvcRef, "ExternalExpanding")
	annotation := looptest.PatchStatus(pvcRef).With(`{metadata: {annotations: {%s: pd.csi.storage.gke.io}}}`, resizerKey)

	looptest.Run(t, loop.Spec{Setup: Setup}, []looptest.Row{{
		Name:  "a PVC that asks for more waits for its resizer",
		Given: []string{boundPVC, boundPV},
		Then:  []looptest.Step{{Do: func(w *looptest.World) { w.Edit(pvcRef, asksForMore) }, Want: []looptest.Call{event}}},
	}, {
		Name:  "an in-tree volume is handed to its CSI driver once its PV is seen",
		Given: []string{grown},
		Then:  []looptest.Step{{Do: func(w *looptest.World) { w.Add(inTree) }, Want: []looptest.Call{annotation, event}}},
	}, {
		Name:  "a PV that belongs to another PVC is left alone",
		Given: []string{grown, looptest.With(inTree, `{spec: {claimRef: {uid: other}}}`)},
	}, {
		Name:  "a Flex volume gets a warning",
		Given: []string{grown, looptest.With(boundPV, `{spec: {flexVolume: {driver: a/b}}}`)},
		Want:  []looptest.Call{looptest.Warning(pvcRef, "VolumeResizeFailed")},
	}, {
		Name:   "a refused patch is retried",
		Before: func(w *looptest.World) { w.Refuse(annotation.Times(1)) },
		Given:  []string{grown, inTree},
		Want:   []looptest.Call{annotation.Failing(), annotation, event},
	}})
}
