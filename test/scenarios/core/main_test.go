// Package core covers nodes, ReplicaSets, Endpoints, namespaces, collection and certificates.
package core

import (
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// manage runs the manager under test until t ends, and returns a fresh namespace once it is at work.
func manage(t *testing.T, c *lab.Cluster, flags ...string) (*lab.Manager, string) {
	t.Helper()
	return c.Manage(t, flags...), c.Namespace(t)
}
