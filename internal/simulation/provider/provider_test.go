package provider

import (
	"testing"

	"github.com/minikcm/minikcm/internal/simulation/nodes"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestStorage(t *testing.T) {
	const (
		class = `{kind: StorageClass, metadata: {name: disk}, provisioner: example.com}`
		claim = `{kind: PersistentVolumeClaim, metadata: {name: data, annotations: {volume.kubernetes.io/storage-provisioner: example.com}},
			spec: {storageClassName: disk, resources: {requests: {storage: 2Gi}}}}`
		volume = `{kind: PersistentVolume, metadata: {name: disk}, status: {phase: Released},
			spec: {csi: {driver: simulate.minikcm.io}, claimRef: {name: data}, capacity: {storage: 1Gi}, persistentVolumeReclaimPolicy: Delete}}`
		bound = `{spec: {volumeName: disk}, status: {phase: Bound, capacity: {storage: 1Gi}}}`
	)
	selected := func(node string) string {
		return looptest.With(claim, `{metadata: {annotations: {volume.kubernetes.io/selected-node: `+node+`}}}`)
	}
	inUse, foreign := looptest.With(volume, `{status: {phase: Bound}}`), `{spec: {csi: {driver: example.com}}}`
	provisioned := looptest.Event("persistentvolumeclaim/data", "ProvisioningSucceeded")
	looptest.Run(t, loop.Spec{Setup: Storage{}.Setup}, []looptest.Row{
		{
			Name: "a PVC gets a volume", Given: []string{class, claim},
			Want: []looptest.Call{provisioned, looptest.Create("persistentvolume/pvc-*").
				With(`{spec: {capacity: {storage: 2Gi}, claimRef: {uid: persistentvolumeclaim-data}, nodeAffinity: null}}`)},
		},
		{
			Name: "it is in the selected node's zone", Given: []string{class, selected("minikcm-2"), looptest.YAML(nodes.New(2, looptest.Epoch))},
			Want: []looptest.Call{provisioned, looptest.Create("persistentvolume/pvc-*").
				With(`{spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{values: [zone-b]}]}]}}}}`)},
		},
		{Name: "a PVC for another node is left alone", Given: []string{class, selected("real")}},
		{
			Name:  "a rule keeps it from being provisioned",
			Given: []string{class, claim, `{kind: Namespace, metadata: {name: default, annotations: {simulate.minikcm.io/a: "effect: CannotProvision"}}}`},
			Want:  []looptest.Call{looptest.Warning("persistentvolumeclaim/data", "ProvisioningFailed")},
		},
		{
			Name: "a larger request expands it", Given: []string{looptest.With(claim, bound), inUse},
			Want: []looptest.Call{
				looptest.Update("persistentvolume/disk").With(`{spec: {capacity: {storage: 2Gi}}}`),
				looptest.UpdateStatus("persistentvolumeclaim/data").With(`{status: {capacity: {storage: 2Gi}}}`),
				looptest.Event("persistentvolumeclaim/data", "VolumeResizeSuccessful"),
			},
		},
		{Name: "another driver's volume is not expanded", Given: []string{looptest.With(claim, bound), looptest.With(inUse, foreign)}},
		{Name: "a released volume is deleted", Given: []string{volume}, Want: []looptest.Call{looptest.Delete("persistentvolume/disk")}},
		{Name: "unless it is to be retained", Given: []string{looptest.With(volume, `{spec: {persistentVolumeReclaimPolicy: Retain}}`)}},
		{Name: "or is another driver's", Given: []string{looptest.With(volume, foreign)}},
	})
}

func TestBalancers(t *testing.T) {
	const service = `{kind: Service, metadata: {name: web}, spec: {type: LoadBalancer}}`
	taken := looptest.With(service, `{metadata: {name: old}, status: {loadBalancer: {ingress: [{ip: 198.19.0.1}]}}}`)
	looptest.Run(t, loop.Spec{Setup: SetupBalancers}, []looptest.Row{
		{
			Name: "it gets a free address", Given: []string{service, taken},
			Want: []looptest.Call{looptest.UpdateStatus("service/web").With(`{status: {loadBalancer: {ingress: [{ip: 198.19.0.2}]}}}`)},
		},
		{Name: "one with a class is left alone", Given: []string{looptest.With(service, `{spec: {loadBalancerClass: example.com/own}}`)}},
	})
}
