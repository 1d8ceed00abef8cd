package cluster

import (
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
)

func TestNetworkServiceCIDROutlivesTheAddressesInItSince133(t *testing.T) {
	s := shared(t)
	const state = "{.metadata.finalizers[*]} " + `{.status.conditions[?(@.type=="Ready")].status}`
	s.create("servicecidr/$NS", `spec: {cidrs: ["fd00:97::/120"]}`)
	s.await("servicecidr/$NS", state, "networking.k8s.io/service-cidr-finalizer True")
	lab.Eventually(t, "a Service can take an address from it", func() error {
		return s.tryCreate("svc/web", `spec: {clusterIP: "fd00:97::10", ipFamilies: [IPv6], ports: [{port: 80}]}`)
	})
	s.remove("servicecidr/$NS")
	s.await("servicecidr/$NS", condition("Ready"), "False Terminating")
	lab.Stays(t, 15*time.Second, "the range is kept", s.is("servicecidr/$NS", state, "networking.k8s.io/service-cidr-finalizer False"))
	s.remove("svc/web")
	s.awaitGone("servicecidr/$NS")
}
