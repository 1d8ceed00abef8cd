// Package simulation tests "minikcm simulate" and its helper simtest on a real API server.
package simulation

import (
	"os"
	"testing"

	"github.com/minikcm/minikcm/simtest"
	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestMain(m *testing.M) {
	if kubeconfig := os.Getenv(parentRole); kubeconfig != "" {
		actAsParent(kubeconfig)
	}
	if err := os.Setenv("TEST_ASSET_MINIKCM", lab.Subject()); err != nil {
		panic(err)
	}
	lab.Main(m)
}

// bareCluster is a cluster of the test's own, in which nothing runs yet.
func bareCluster(t *testing.T) *lab.Cluster {
	skipOnUpstream(t)
	return scene.Private(t)
}

// skipOnUpstream skips even under LAB_BEYOND, since kube-controller-manager has no simulation to try.
func skipOnUpstream(t *testing.T) {
	t.Helper()
	if lab.OnUpstream() {
		t.Skip("the manager under test is upstream's")
	}
}

func simulate(t *testing.T, c *lab.Cluster) *simtest.Simulation {
	return simtest.Start(t, lab.OK(os.ReadFile(c.Path("admin.conf")))(t))
}
