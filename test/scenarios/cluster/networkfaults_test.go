package cluster

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// awaitEvent waits for an event about an object of the namespace.
func (s stage) awaitEvent(name, reason string) {
	s.t.Helper()
	lab.Eventually(s.t, name+" has the event "+reason, func() error {
		options := metav1.ListOptions{FieldSelector: "involvedObject.name=" + name + ",reason=" + reason}
		return lab.Want(len(lab.OK(s.Client.CoreV1().Events(s.ns).List(s.t.Context(), options))(s.t).Items) > 0, "none")
	})
}

func TestNetworkEndpointSliceThatAFinalizerHoldsIsReplacedBeyondUpstream(t *testing.T) {
	s := shared(t)
	s.pod("a", pod{})
	s.create("svc/web", webService)
	s.awaitEndpoints("web", podName, "a")
	held := "slice/" + s.list("slice", slicesOf("web", fromPods))[0].GetName()
	s.patch(held, "metadata: {finalizers: [lab.example/hold]}")
	s.remove(held)
	s.awaitEndpoints("web", podName, "a")
	s.patch(held, "metadata: {finalizers: null}")
}

func TestNetworkEndpointSliceListsAPodOnceItsNodeExists(t *testing.T) {
	s := shared(t)
	s.pod("early", pod{image: lab.ImageManual, node: s.ns})
	s.running("early", true, "10.1.0.1")
	s.pod("a", pod{})
	s.create("svc/web", webService)
	s.awaitEndpoints("web", podName, "a")
	s.create("node/$NS", "metadata: {labels: {topology.kubernetes.io/zone: zone-0}}, spec: {unschedulable: true}")
	defer s.remove("node/$NS")
	s.awaitEndpoints("web", podName+" {.zone}", "a zone-0", "early zone-0")
}

func TestNetworkEndpointSliceSharesEndpointsOutAmongZones(t *testing.T) {
	s := stage{scene.Private(t), t, "default"}
	s.Nodes.AddThree()
	s.Manage(t)
	s = s.in(s.Namespace(t))
	for i := range 3 {
		s.pod(fmt.Sprint("p", i), pod{})
	}
	s.create("svc/web", "metadata: {annotations: {service.kubernetes.io/topology-mode: Auto}}, "+webService)
	const hints = "{.zone} {.hints.forZones[*].name}"
	s.awaitEndpoints("web", hints, "zone-0 zone-0", "zone-0 zone-1", "zone-0 zone-2")
	s.awaitEvent("web", "TopologyAwareHintsEnabled")
	s.remove("pod/p0")
	s.awaitEndpoints("web", hints, "zone-0", "zone-0")
	s.awaitEvent("web", "TopologyAwareHintsDisabled")
}

func TestNetworkNodeIPAMUnderFaults(t *testing.T) {
	c := scene.Private(t)

	withoutNodes(t, c, "BeyondUpstream: a foreign range leaves the other family's reserved", func(s stage, start func(...string) *lab.Manager) {
		s.create("node/legacy", `spec: {podCIDRs: [172.20.0.0/24, "fd00:244::/64"]}`)
		s.nodes("a", "b")
		start("--cluster-cidr=10.244.0.0/22,fd00:244::/63")
		s.await("node/a", podCIDRs, "10.244.0.0/24 fd00:244:0:1::/64")
		s.awaitEvent("legacy", "CIDROutsideClusterRange")
		s.awaitEvent("b", "CIDRNotAvailable")
	})

	withoutNodes(t, c, "BeyondUpstream: a range whose patch failed is not given to another", func(s stage, start func(...string) *lab.Manager) {
		proxy := c.NewProxy()
		scene.Intercept(s.t, proxy, func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
			if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/nodes/first") {
				scene.Refuse(w, http.StatusInternalServerError, metav1.StatusReasonInternalError)
				return
			}
			forward(w)
		})
		s.nodes("first")
		start(proxy.Flag(), "--cluster-cidr=10.244.0.0/23")
		s.awaitEvent("first", "CIDRAssignmentFailed")
		s.nodes("second", "third")
		s.await("node/second", podCIDRs, "10.244.1.0/24")
		s.awaitEvent("third", "CIDRNotAvailable")
		s.remove("node/first")
		s.await("node/third", podCIDRs, "10.244.0.0/24")
	})
}
