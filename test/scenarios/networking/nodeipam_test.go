package networking

import (
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestNodeIPAMUnderFaults(t *testing.T) {
	c := scene.Private(t)

	withoutNodes(t, c, "a foreign range leaves the other family's reserved", func(s scene.Scene, start func(...string) *lab.Manager) {
		lab.BeyondUpstream(s.T)
		s.Create("node/legacy", `spec: {podCIDRs: [172.20.0.0/24, "fd00:244::/64"]}`)
		s.AddBareNodes("a", "b")
		start("--cluster-cidr=10.244.0.0/22,fd00:244::/63")
		s.Await("node/a", podCIDRs, "10.244.0.0/24 fd00:244:0:1::/64")
		s.AwaitEvent("legacy", "CIDROutsideClusterRange")
		s.AwaitEvent("b", "CIDRNotAvailable")
	})

	withoutNodes(t, c, "a range whose patch failed is not given to another", func(s scene.Scene, start func(...string) *lab.Manager) {
		lab.BeyondUpstream(s.T)
		proxy := c.NewProxy()
		scene.Intercept(s.T, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
			if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/nodes/first") {
				scene.Refuse(w, http.StatusInternalServerError, metav1.StatusReasonInternalError)
				return
			}
			forward(w)
		})
		s.AddBareNodes("first")
		start(proxy.Flag(), "--cluster-cidr=10.244.0.0/23")
		s.AwaitEvent("first", "CIDRAssignmentFailed")
		s.AddBareNodes("second", "third")
		s.Await("node/second", podCIDRs, "10.244.1.0/24")
		s.AwaitEvent("third", "CIDRNotAvailable")
		s.Delete("node/first")
		s.Await("node/third", podCIDRs, "10.244.0.0/24")
	})
}

func TestNodeIPAM(t *testing.T) {
	c := scene.Private(t)

	withoutNodes(t, c, "a range is reused only once its Node is gone", func(s scene.Scene, start func(...string) *lab.Manager) {
		start("--cluster-cidr=10.244.0.0/25", "--node-cidr-mask-size=26")
		s.Create("node/leaving", "metadata: {finalizers: [lab.example/hold]}")
		s.AddBareNodes("staying")
		s.AwaitEach("node", "", "{.spec.podCIDR} "+podCIDRs, "10.244.0.0/26 10.244.0.0/26", "10.244.0.64/26 10.244.0.64/26")
		freed := s.Read("node/leaving", podCIDRs)
		s.Delete("node/leaving")
		s.AddBareNodes("waiting")
		s.Keep("node/waiting", podCIDRs, "")
		s.Patch("node/leaving", "metadata: {finalizers: null}")
		s.Await("node/waiting", podCIDRs, freed)
	})

	withoutNodes(t, c, "a restart hands out only what is free", func(s scene.Scene, start func(...string) *lab.Manager) {
		s.Create("node/z-preset", "spec: {podCIDR: 10.244.1.0/24}")
		s.AddBareNodes("y")
		m := start("--cluster-cidr=10.244.0.0/22")
		lab.Eventually(s.T, "y has a range", func() error { return lab.Want(s.Read("node/y", podCIDRs) != "", "none") })
		m.Kill()
		s.AddBareNodes("a", "b", "c")
		start("--cluster-cidr=10.244.0.0/22")
		want := []string{"10.244.0.0/24", "10.244.1.0/24", "10.244.2.0/24", "10.244.3.0/24", ""}
		s.AwaitEach("node", "", podCIDRs, want...)
		lab.Stays(s.T, lab.Quiet, "one node goes without", func() error { return s.SameLines(s.ReadEach("node", "", podCIDRs), want) })
	})

	withoutNodes(t, c, "a restart does not hasten the reuse of a range", func(s scene.Scene, start func(...string) *lab.Manager) {
		lab.BeyondUpstream(s.T)
		m := start("--cluster-cidr=10.244.0.0/22")
		s.AddBareNodes("a")
		s.Await("node/a", podCIDRs, "10.244.0.0/24")
		s.AddBareNodes("b")
		s.Await("node/b", podCIDRs, "10.244.1.0/24")
		s.Delete("node/a")
		m.Kill()
		start("--cluster-cidr=10.244.0.0/22")
		s.AddBareNodes("c")
		s.Await("node/c", podCIDRs, "10.244.2.0/24")
	})

	withoutNodes(t, c, "both families are given and the service range is spared", func(s scene.Scene, start func(...string) *lab.Manager) {
		start("--cluster-cidr=10.244.0.0/22,fd00:244::/79", "--node-cidr-mask-size-ipv4=24", "--node-cidr-mask-size-ipv6=80",
			"--service-cluster-ip-range=10.244.0.0/23,fd00:96::/112")
		s.AddBareNodes("a", "b")
		lab.Eventually(s.T, "both have two ranges", func() error {
			return lab.Want(s.Read("node/a", podCIDRs) != "" && s.Read("node/b", podCIDRs) != "", "a node without")
		})
		s.AwaitEach("node", "", "{.spec.podCIDRs[0]}", "10.244.2.0/24", "10.244.3.0/24")
		s.AwaitEach("node", "", "{.spec.podCIDRs[1]}", "fd00:244::/80", "fd00:244:0:0:1::/80")
	})

	// A Node left over from another pod network keeps its range, and every other Node is served.
	withoutNodes(t, c, "a range outside the cluster range does not stop the process", func(s scene.Scene, start func(...string) *lab.Manager) {
		lab.BeyondUpstream(s.T)
		s.Create("node/legacy", "spec: {podCIDR: 172.20.0.0/24}")
		s.AddBareNodes("a", "b")
		if code, exited := start("--cluster-cidr=10.244.0.0/23").Wait(lab.Quiet); exited {
			s.T.Fatalf("the manager exited with status %d", code)
		}
		s.AwaitEach("node", "", podCIDRs, "172.20.0.0/24", "10.244.0.0/24", "10.244.1.0/24")
	})
}

const podCIDRs = "{.spec.podCIDRs[*]}"

// withoutNodes is a subtest that starts with no Nodes. The managers it starts allocate pod ranges and end with it.
func withoutNodes(t *testing.T, c *lab.Cluster, name string, f func(s scene.Scene, start func(flags ...string) *lab.Manager)) {
	t.Run(name, func(t *testing.T) {
		s := scene.At(t, c, "default")
		for _, node := range s.List("node", "") {
			s.Patch("node/"+node.GetName(), "metadata: {finalizers: null}")
			if node.GetDeletionTimestamp() == nil {
				s.Delete("node/" + node.GetName())
			}
		}
		f(s, func(flags ...string) *lab.Manager {
			return c.Manage(t, append(flags, "--allocate-node-cidrs=true")...)
		})
	})
}
