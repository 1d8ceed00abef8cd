package cluster

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestNetworkNodeIPAM(t *testing.T) {
	c := scene.Private(t)

	withoutNodes(t, c, "a range is reused only once its Node is gone", func(s stage, start func(...string) *lab.Manager) {
		start("--cluster-cidr=10.244.0.0/25", "--node-cidr-mask-size=26")
		s.create("node/leaving", "metadata: {finalizers: [lab.example/hold]}")
		s.nodes("staying")
		s.awaitEach("node", "", "{.spec.podCIDR} "+podCIDRs, "10.244.0.0/26 10.244.0.0/26", "10.244.0.64/26 10.244.0.64/26")
		freed := s.read("node/leaving", podCIDRs)
		s.remove("node/leaving")
		s.nodes("waiting")
		s.keep("node/waiting", podCIDRs, "")
		s.patch("node/leaving", "metadata: {finalizers: null}")
		s.await("node/waiting", podCIDRs, freed)
	})

	withoutNodes(t, c, "a restart hands out only what is free", func(s stage, start func(...string) *lab.Manager) {
		s.create("node/z-preset", "spec: {podCIDR: 10.244.1.0/24}")
		s.nodes("y")
		m := start("--cluster-cidr=10.244.0.0/22")
		lab.Eventually(s.t, "y has a range", func() error { return lab.Want(s.read("node/y", podCIDRs) != "", "none") })
		m.Kill()
		s.nodes("a", "b", "c")
		start("--cluster-cidr=10.244.0.0/22")
		want := []string{"10.244.0.0/24", "10.244.1.0/24", "10.244.2.0/24", "10.244.3.0/24", ""}
		s.awaitEach("node", "", podCIDRs, want...)
		lab.Stays(s.t, lab.Quiet, "one node goes without", func() error { return s.same(s.each("node", "", podCIDRs), want) })
	})

	withoutNodes(t, c, "BeyondUpstream: a restart does not hasten the reuse of a range", func(s stage, start func(...string) *lab.Manager) {
		m := start("--cluster-cidr=10.244.0.0/22")
		s.nodes("a")
		s.await("node/a", podCIDRs, "10.244.0.0/24")
		s.nodes("b")
		s.await("node/b", podCIDRs, "10.244.1.0/24")
		s.remove("node/a")
		m.Kill()
		start("--cluster-cidr=10.244.0.0/22")
		s.nodes("c")
		s.await("node/c", podCIDRs, "10.244.2.0/24")
	})

	withoutNodes(t, c, "both families are given and the service range is spared", func(s stage, start func(...string) *lab.Manager) {
		start("--cluster-cidr=10.244.0.0/22,fd00:244::/79", "--node-cidr-mask-size-ipv4=24", "--node-cidr-mask-size-ipv6=80",
			"--service-cluster-ip-range=10.244.0.0/23,fd00:96::/112")
		s.nodes("a", "b")
		lab.Eventually(s.t, "both have two ranges", func() error {
			return lab.Want(s.read("node/a", podCIDRs) != "" && s.read("node/b", podCIDRs) != "", "a node without")
		})
		s.awaitEach("node", "", "{.spec.podCIDRs[0]}", "10.244.2.0/24", "10.244.3.0/24")
		s.awaitEach("node", "", "{.spec.podCIDRs[1]}", "fd00:244::/80", "fd00:244:0:0:1::/80")
	})

	// A Node left over from another pod network keeps its range, and every other Node is served.
	withoutNodes(t, c, "BeyondUpstream: a range outside the cluster range does not stop the process", func(s stage, start func(...string) *lab.Manager) {
		s.create("node/legacy", "spec: {podCIDR: 172.20.0.0/24}")
		s.nodes("a", "b")
		if code, exited := start("--cluster-cidr=10.244.0.0/23").Wait(3 * lab.Quiet); exited {
			s.t.Fatalf("the manager exited with status %d", code)
		}
		s.awaitEach("node", "", podCIDRs, "172.20.0.0/24", "10.244.0.0/24", "10.244.1.0/24")
	})
}
