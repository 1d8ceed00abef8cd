package scene

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
)

// AddBareNodes creates Nodes that have no kubelet.
func (s Scene) AddBareNodes(names ...string) {
	s.T.Helper()
	for _, name := range names {
		s.Create("node/"+name, "")
	}
}

// AwaitNodeSeen waits until the manager's informer shows every change made to a Node so far.
// It takes the TTL annotation off, which the manager puts back once it has seen that.
func (s Scene) AwaitNodeSeen(name string) {
	s.T.Helper()
	const ttl = "node.alpha.kubernetes.io/ttl"
	s.Await("node/"+name, Annotation(ttl), "0")
	s.Patch("node/"+name, "metadata: {annotations: {"+ttl+": null}}")
	s.Await("node/"+name, Annotation(ttl), "0")
}

// Manage runs the manager under test until t ends, and returns a fresh namespace once it is at work.
func Manage(t *testing.T, c *lab.Cluster, flags ...string) (*lab.Manager, string) {
	t.Helper()
	return c.Manage(t, flags...), c.Namespace(t)
}

// AddNode registers a node in a zone, and removes it when t ends.
func AddNode(t *testing.T, c *lab.Cluster, name, zone string) Object {
	t.Helper()
	c.Nodes.Add(name, map[string]string{corev1.LabelTopologyZone: zone})
	t.Cleanup(func() {
		c.Nodes.Silence(name)
		_ = c.Client.CoreV1().Nodes().Delete(context.Background(), name, metav1.DeleteOptions{})
	})
	return Lookup(t, c, "", "nodes", name)
}
