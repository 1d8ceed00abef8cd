package networking

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestServiceCIDROutlivesTheAddressesInIt(t *testing.T) {
	lab.Since(t, 33)
	s := scene.Shared(t)
	const state = "{.metadata.finalizers[*]} " + `{.status.conditions[?(@.type=="Ready")].status}`
	s.Create("servicecidr/$NS", `spec: {cidrs: ["fd00:97::/120"]}`)
	s.Await("servicecidr/$NS", state, "networking.k8s.io/service-cidr-finalizer True")
	lab.Eventually(t, "a Service can take an address from it", func() error {
		return s.TryCreate("svc/web", `spec: {clusterIP: "fd00:97::10", ipFamilies: [IPv6], ports: [{port: 80}]}`)
	})
	s.Delete("servicecidr/$NS")
	s.Await("servicecidr/$NS", scene.Condition("Ready"), "False Terminating")
	s.Keep("servicecidr/$NS", state, "networking.k8s.io/service-cidr-finalizer False")
	s.Delete("svc/web")
	s.AwaitGone("servicecidr/$NS")
}
