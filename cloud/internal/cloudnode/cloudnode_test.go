package cloudnode

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/minikcm/minikcm/cloud/internal/fakecloud"
	"github.com/minikcm/minikcm/cloud/internal/provider"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

type (
	world    = looptest.World
	cloud    = fakecloud.Cloud
	step     = fakecloud.Step
	calls    = []looptest.Call
	metadata = cloudprovider.InstanceMetadata
)

const period = 5 * time.Minute

func setup(p *provider.Provider, l *loop.Loop) { Config{Provider: p, RefreshPeriod: period}.Setup(l) }

func instance(m *metadata) func(*world, *cloud) {
	return func(_ *world, c *cloud) {
		c.With(func(s *fakecloud.State) { s.Instances["a"] = fakecloud.Instance{Metadata: m} })
	}
}

func internal(ips ...string) (addresses []corev1.NodeAddress) {
	for _, ip := range ips {
		addresses = append(addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ip})
	}
	return addresses
}

func TestCloudNode(t *testing.T) {
	const (
		fresh = `{kind: Node, metadata: {name: a, labels: {team: mine}},
			spec: {taints: [{key: ` + cloudapi.TaintExternalCloudProvider + `, effect: NoSchedule}, {key: other, effect: NoSchedule}]}}`
		settled = `{kind: Node, metadata: {name: a}, spec: {providerID: "fake://a"},
			status: {addresses: [{type: InternalIP, address: 10.0.0.1}, {type: InternalIP, address: 10.0.0.2}]}}`
	)
	plain := &metadata{ProviderID: "fake://a", NodeAddresses: internal("10.0.0.1", "10.0.0.2")}
	asked := []string{"Metadata a"}
	patch, addresses, synced := looptest.Patch("node/a"), looptest.PatchStatus("node/a"), looptest.Event("node/a", "Synced")
	failure := func(why string) calls {
		return calls{looptest.Warning("node/a", "FailedToInitializeNode").With(`{message: "*%s*"}`, why)}
	}

	fakecloud.Run(t, setup, []fakecloud.Row{{
		Name:  "a new node is initialized with one call, and asked about again after the period",
		Given: []string{fresh},
		Steps: []step{{
			Do: instance(&metadata{
				ProviderID: "fake://a", InstanceType: "big", Zone: "z", NodeAddresses: internal("10.0.0.1"),
				AdditionalLabels: map[string]string{"team": "theirs", "example.com/rack": "1", "node.k8s.io/x": "y", "kubernetes.io/x": "y"},
			}),
			For: period - time.Second, Calls: asked,
			Want: calls{synced, addresses.With(`{status: {addresses: [{address: 10.0.0.1}]}}`), patch.With(`{
				spec: {providerID: "fake://a", taints: [{key: other}]},
				metadata: {labels: {
					team: mine, example.com/rack: "1", node.k8s.io/x: null, kubernetes.io/x: null, topology.kubernetes.io/region: null,
					node.kubernetes.io/instance-type: big, beta.kubernetes.io/instance-type: big,
					topology.kubernetes.io/zone: z, failure-domain.beta.kubernetes.io/zone: z}}}`)},
		}, {Calls: asked}},
	}, {
		Name:  "the kubelet's provider ID is kept",
		Given: []string{looptest.With(fresh, `{spec: {providerID: "own://a"}}`)},
		Steps: []step{{Do: instance(plain), Calls: asked, Want: calls{synced, addresses, patch.With(`{spec: {providerID: "own://a"}}`)}}},
	}, {
		Name:  "a conflict costs no second call",
		Given: []string{fresh},
		Steps: []step{{
			Do: func(w *world, c *cloud) {
				instance(plain)(w, c)
				w.Delay(patch.Times(1), 3*time.Second)
			},
			Calls: asked, Want: calls{addresses},
		}, {
			Do:   func(w *world, _ *cloud) { w.Edit("node/a", `{metadata: {labels: {a: b}}}`) },
			Want: calls{patch.Failing(), patch, synced},
		}},
	}, {
		Name:  "a node without an instance keeps its taint with a warning, and its reports cost no call",
		Given: []string{fresh},
		Steps: []step{
			{Calls: asked, Want: failure("instance not found")},
			{Do: func(w *world, _ *cloud) { w.Edit("node/a", `{status: {conditions: [{type: Ready, status: "True"}]}}`) }},
			{Do: instance(plain), Calls: asked, Want: calls{addresses, patch, synced}},
		},
	}, {
		Name:  "nil metadata leaves a new node alone",
		Given: []string{fresh},
		Steps: []step{{Do: instance(nil), Calls: asked, Want: failure("no metadata")}},
	}, {
		Name:  "a node needs a provider ID from one side",
		Given: []string{fresh},
		Steps: []step{{Do: instance(&metadata{}), Calls: asked, Want: failure("provider ID")}},
	}, {
		Name:  "a --node-ip that the instance lacks keeps the taint, until it is mended",
		Given: []string{looptest.With(fresh, `{metadata: {annotations: {`+cloudapi.AnnotationAlphaProvidedIPAddr+`: 10.0.0.9}}}`)},
		Steps: []step{{Do: instance(plain), Calls: asked, Want: failure("10.0.0.9 is not among")}, {
			Do: func(w *world, _ *cloud) {
				w.Edit("node/a", `{metadata: {annotations: {`+cloudapi.AnnotationAlphaProvidedIPAddr+`: 10.0.0.2}}}`)
			},
			Calls: asked, Want: calls{addresses.With(`{status: {addresses: [{address: 10.0.0.2}]}}`), patch, synced},
		}},
	}, {
		Name:  "a refresh writes only what has changed, and nothing for an empty or nil answer",
		Given: []string{settled},
		Steps: []step{
			{Do: instance(plain), Calls: asked},
			{Do: instance(&metadata{}), For: period, Calls: asked},
			{Do: instance(nil), For: period, Calls: asked},
			{
				Do: instance(&metadata{NodeAddresses: internal("10.0.0.3"), Zone: "new"}), For: period, Calls: asked,
				Want: calls{addresses.With(`{status: {addresses: [{address: 10.0.0.3}]}}`)},
			},
		},
	}, {
		Name:  "a refresh copies the beta labels",
		Given: []string{looptest.With(settled, `{metadata: {labels: {failure-domain.beta.kubernetes.io/zone: z}}}`)},
		Steps: []step{{Calls: asked, Want: calls{patch.With(`{metadata: {labels: {topology.kubernetes.io/zone: z}}}`)}}},
	}})
}
