package nodes

import (
	"fmt"
	"testing"

	"github.com/minikcm/minikcm/test/scene"
)

// The annotation tells kubelets for how many seconds they may cache Secrets and ConfigMaps.
func TestNodeTTLGrowsWithTheCluster(t *testing.T) {
	s := scene.PrivateWithNode(t)
	s.Manage(t)
	const key = "node.alpha.kubernetes.io/ttl"
	s.Await("node/node-0", scene.Annotation(key), "0")
	s.Patch("node/node-0", "metadata: {annotations: {"+key+": soon, other: kept}}")
	s.Await("node/node-0", scene.Annotation(key)+" "+scene.Annotation("other"), "0 kept")
	for i := range 105 {
		s.AddBareNodes(fmt.Sprint("extra-", i))
	}
	s.Await("node/extra-104", scene.Annotation(key), "15")
	s.Patch("node/node-0", "metadata: {labels: {touched: once}}")
	s.Await("node/node-0", scene.Annotation(key), "15")
}
