package scenarios

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/cloud/provider"
	"github.com/minikcm/minikcm/test/cloud/testcloud"
	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// onBothInterfaces runs a scenario with InstancesV2, and with the older Instances and Zones.
func onBothInterfaces(t *testing.T, scenario func(*stage)) {
	t.Parallel()
	for name, without := range map[string][]provider.Part{"InstancesV2": nil, "Instances": {provider.InstancesV2}} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.config.Without = without
			scenario(s)
		})
	}
}

// setInternalIPs makes an instance with these addresses.
func (s *stage) setInternalIPs(name string, ips ...string) {
	var all []corev1.NodeAddress
	for _, ip := range ips {
		all = append(all, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ip})
	}
	s.cloud.AddInstance(name, "")
	s.cloud.EditInstance(name, func(i *testcloud.Instance) { i.NodeAddresses = all })
}

func TestNodesAreInitialized(t *testing.T) {
	onBothInterfaces(t, func(s *stage) {
		s.addNode("outsider", untainted)
		s.start()
		s.addNode("a")
		s.awaitInitialized("a")
		for label, want := range map[string]string{
			corev1.LabelInstanceTypeStable: "small", corev1.LabelInstanceType: "small",
			corev1.LabelTopologyZone: "north-a", corev1.LabelFailureDomainBetaZone: "north-a",
			corev1.LabelTopologyRegion: "north", corev1.LabelFailureDomainBetaRegion: "north",
		} {
			s.Expect("node/a", scene.Label(label), want)
		}
		s.Await("node/a", addresses, "InternalIP=10.0.0.2 Hostname=a")
		s.awaitEvent("a", "Normal Synced cloud-node-controller")

		s.step("the kubelet's provider ID is kept, and finds the instance", func(s *stage) {
			s.cloud.AddInstance("i-7", "10.0.7.7")
			s.register("named", func(n *corev1.Node) { n.Spec.ProviderID = provider.IDPrefix + "i-7" })
			s.Await("node/named", "{.spec.providerID}"+uninitialized+" "+addresses, "testcloud://i-7 InternalIP=10.0.7.7 Hostname=named")
		})
		s.step("the kubelet's address displaces others of its type", func(s *stage) {
			s.setInternalIPs("chosen", "10.0.8.1", "10.0.8.2")
			s.register("chosen", nodeIP("10.0.8.2"))
			s.Await("node/chosen", uninitialized+addresses, "InternalIP=10.0.8.2 Hostname=chosen")
		})
		s.step("a node without the taint is never initialized", func(s *stage) {
			s.Expect("node/outsider", "{.spec.providerID}"+scene.Label(corev1.LabelTopologyZone), "")
		})
	})
}

func TestAdditionalLabelsNeverOverwriteNorEnterKubernetesNamespaces(t *testing.T) {
	s := newStage(t)
	s.cloud.AddInstance("a", "10.0.0.1")
	s.cloud.EditInstance("a", func(i *testcloud.Instance) {
		i.AdditionalLabels = map[string]string{"example.com/rack": "7", "team": "cloud", "node.kubernetes.io/x": "no", "k8s.io/y": "no"}
	})
	s.register("a", func(n *corev1.Node) { n.Labels["team"] = "shop" })
	s.start()
	s.awaitInitialized("a")
	s.Expect("node/a", scene.Label("example.com/rack")+" "+scene.Label("team"), "7 shop")
	s.Expect("node/a", scene.Label("node.kubernetes.io/x")+scene.Label("k8s.io/y"), "")
}

func TestANodeKeepsItsTaintUntilTheCloudKnowsIt(t *testing.T) {
	s := newStage(t)
	lift := s.cloud.Inject(fault{Method: provider.InstanceMetadata, Subject: "refused", Error: "the credentials have expired"})
	s.cloud.Inject(fault{Method: provider.InstanceMetadata, Subject: "blank", Nil: true})
	s.addNode("refused")
	s.addNode("blank")
	s.addNode("misaddressed", nodeIP("10.9.9.9"))
	s.cloud.AddInstance("nameless", "10.0.9.1")
	s.cloud.EditInstance("nameless", func(i *testcloud.Instance) { i.ProviderID = "" })
	s.register("nameless")
	s.addNode("sound")
	s.start()

	s.awaitInitialized("sound")
	for _, name := range []string{"refused", "blank", "misaddressed", "nameless"} {
		s.awaitCalls(1, provider.InstanceMetadata, name)
	}
	s.stays("the others keep their taints",
		s.Shows("node/refused", uninitialized, "NoSchedule"), s.Shows("node/blank", uninitialized, "NoSchedule"),
		s.Shows("node/misaddressed", uninitialized, "NoSchedule"), s.Shows("node/nameless", uninitialized, "NoSchedule"))
	lift()
	s.awaitInitialized("refused")

	s.step("a warning says why", func(s *stage) {
		lab.BeyondUpstream(s.T)
		s.awaitWarning("refused", "FailedToInitializeNode", "the credentials have expired")
		s.awaitWarning("misaddressed", "FailedToInitializeNode", "10.9.9.9")
		s.awaitWarning("nameless", "FailedToInitializeNode", "provider ID")
		s.awaitEvent("refused", "Warning FailedToInitializeNode cloud-node-controller")
	})
}

func TestAddressesAreRefreshed(t *testing.T) {
	onBothInterfaces(t, func(s *stage) {
		refresh := provider.InstanceMetadata
		if s.config.Without != nil {
			refresh = provider.NodeAddresses
		}
		s.addNode("a")
		s.start("--node-status-update-frequency=1s")
		s.Await("node/a", addresses, "InternalIP=10.0.0.1 Hostname=a")

		s.cloud.EditInstance("a", func(i *testcloud.Instance) {
			i.Zone = "north-b"
			i.NodeAddresses = []corev1.NodeAddress{{Type: corev1.NodeExternalIP, Address: "192.0.2.1"}, {Type: corev1.NodeHostName, Address: "vm"}}
		})
		s.Await("node/a", addresses, "ExternalIP=192.0.2.1 Hostname=vm")

		s.cloud.EditInstance("a", func(i *testcloud.Instance) { i.NodeAddresses = nil })
		s.awaitMoreCalls(2, refresh, "a")
		s.Expect("node/a", addresses, "ExternalIP=192.0.2.1 Hostname=vm")
		s.Expect("node/a", scene.Label(corev1.LabelTopologyZone), "north-a")

		s.Patch("node/a", "metadata: {labels: {"+corev1.LabelFailureDomainBetaZone+": north-c}}")
		s.Await("node/a", scene.Label(corev1.LabelTopologyZone), "north-c")
	})
}

func TestTwoAddressesOfOneTypeAreNoChange(t *testing.T) {
	lab.BeyondUpstream(t)
	s := newStage(t)
	s.setInternalIPs("a", "10.0.0.1", "10.0.0.2")
	s.register("a", podCIDRs())
	s.start("--node-status-update-frequency=1s")
	s.Await("node/a", addresses, "InternalIP=10.0.0.1 InternalIP=10.0.0.2 Hostname=a")
	s.awaitMoreCalls(1, provider.InstanceMetadata, "a")
	before := s.writes("nodes", "a")()
	s.awaitMoreCalls(3, provider.InstanceMetadata, "a")
	s.ExpectValue("the number of writes to the node", before, s.writes("nodes", "a")())
}

func TestNilMetadataAtARefreshChangesNothing(t *testing.T) {
	lab.BeyondUpstream(t)
	s := newStage(t)
	s.addNode("a")
	host := s.start("--node-status-update-frequency=1s")
	s.Await("node/a", addresses, "InternalIP=10.0.0.1 Hostname=a")
	lift := s.cloud.Inject(fault{Method: provider.InstanceMetadata, Nil: true})
	s.awaitMoreCalls(1, provider.InstanceMetadata, "a")
	s.stays("the host runs, and the addresses stay", running(host), s.Shows("node/a", addresses, "InternalIP=10.0.0.1 Hostname=a"))
	s.setInternalIPs("a", "10.0.0.2")
	lift()
	s.Await("node/a", addresses, "InternalIP=10.0.0.2 Hostname=a")
}
