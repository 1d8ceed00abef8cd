package scheduler

import (
	"testing"

	"github.com/minikcm/minikcm/internal/simulation/nodes"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestAPodWaitsForItsVolumes(t *testing.T) {
	const (
		pod   = `{kind: Pod, metadata: {name: db}, spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}`
		claim = `{kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: disk, resources: {requests: {storage: 2Gi}}}}`
		late  = `{kind: StorageClass, metadata: {name: disk}, provisioner: example.com, volumeBindingMode: WaitForFirstConsumer}`
		local = `{kind: PersistentVolume, metadata: {name: local}, spec: {storageClassName: disk, capacity: {storage: 2Gi},
			nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [minikcm-2]}]}]}}}}`
	)
	byHand := looptest.With(late, `{provisioner: kubernetes.io/no-provisioner}`)
	world := func(objects ...string) []string {
		return append(objects, pod, looptest.YAML(nodes.New(1, looptest.Epoch)), looptest.YAML(nodes.New(2, looptest.Epoch)))
	}
	unschedulable := func(why string) []looptest.Call {
		return []looptest.Call{
			looptest.UpdateStatus("pod/db").With(`{status: {conditions: [{reason: Unschedulable, message: "*%s*"}]}}`, why),
			looptest.Warning("pod/db", "FailedScheduling"),
		}
	}
	looptest.Run(t, loop.Spec{Setup: Config{}.Setup}, []looptest.Row{
		{Name: "the PVC is missing", Given: world(), Want: unschedulable("not found")},
		{Name: "the PVC is not bound", Given: world(claim), Want: unschedulable("unbound immediate")},
		{
			Name: "late binding selects a node", Given: world(claim, late),
			Want: []looptest.Call{
				looptest.Patch("persistentvolumeclaim/data").With(`{metadata: {annotations: {volume.kubernetes.io/selected-node: minikcm}}}`),
			},
		},
		{
			Name: "a local volume is reserved", Given: world(claim, byHand, local),
			Want: []looptest.Call{looptest.Update("persistentvolume/local").With(`{spec: {claimRef: {name: data}}}`)},
		},
		{
			Name: "the local volume is too small", Given: world(claim, byHand, looptest.With(local, `{spec: {capacity: {storage: 1Gi}}}`)),
			Want: unschedulable("find available persistent volumes"),
		},
		{
			Name: "another scheduler's verdict stays", Given: world(), Want: unschedulable("not found"),
			Then: []looptest.Step{{Do: func(w *looptest.World) {
				w.Edit("pod/db", `{status: {conditions: [{type: PodScheduled, message: mine}]}}`)
			}}},
		},
	})
}
