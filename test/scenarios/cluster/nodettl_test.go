package cluster

import (
	"fmt"
	"testing"
)

// The annotation tells kubelets for how many seconds they may cache Secrets and ConfigMaps.
func TestNetworkNodeTTLGrowsWithTheCluster(t *testing.T) {
	s := private(t)
	s.Manage(t)
	const key = "node.alpha.kubernetes.io/ttl"
	s.await("node/node-0", annotation(key), "0")
	s.patch("node/node-0", "metadata: {annotations: {"+key+": soon, other: kept}}")
	s.await("node/node-0", annotation(key)+" "+annotation("other"), "0 kept")
	for i := range 105 {
		s.nodes(fmt.Sprint("extra-", i))
	}
	s.await("node/extra-104", annotation(key), "15")
	s.patch("node/node-0", "metadata: {labels: {touched: once}}")
	s.await("node/node-0", annotation(key), "15")
}
