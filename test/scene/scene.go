// Package scene is the vocabulary of every scenario: how to create objects, read them and wait for them.
//
// A [Scene] names an object as kubectl does, such as "pvc/data". Bodies and patches are YAML, and fields are read with JSONPath.
// Await waits for a state, Expect requires it now, and Keep requires it for a while. Where the UID matters, as it does to the
// garbage collector, an [Object] stands for one object and for no later one of its name.
// A check is a func() error, for lab.Eventually and lab.Stays.
package scene

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
)

// Scene is one test's view of a cluster, from one namespace.
// $NS stands for that namespace in every name, body and template, which keeps the cluster-wide objects of two tests apart.
type Scene struct {
	*lab.Cluster
	T  *testing.T
	NS string
}

// At is the scene of an existing namespace.
func At(t *testing.T, c *lab.Cluster, ns string) Scene { return Scene{Cluster: c, T: t, NS: ns} }

// Fresh is the scene of a new namespace. A manager must be running, to give it its default ServiceAccount.
func Fresh(t *testing.T, c *lab.Cluster) Scene { return At(t, c, c.Namespace(t)) }

// Shared marks t parallel and gives it a new namespace in the suite's common cluster.
func Shared(t *testing.T) Scene {
	c, ns := lab.Shared(t)
	return At(t, c, ns)
}

// Private marks t parallel and gives it a cluster of its own, with no manager, scheduler or nodes yet.
func Private(t *testing.T, apiServerFlags ...string) *lab.Cluster {
	t.Parallel()
	return lab.Private(t, apiServerFlags...)
}

// PrivateWithNode is a Private cluster with the node node-0, seen from the default namespace.
func PrivateWithNode(t *testing.T, apiServerFlags ...string) Scene {
	c := Private(t, apiServerFlags...)
	c.Nodes.Add("node-0", nil)
	return At(t, c, metav1.NamespaceDefault)
}

// PrivateWithScheduler is a Private cluster with a scheduler and the nodes node-0 to node-2.
func PrivateWithScheduler(t *testing.T) *lab.Cluster {
	c := Private(t)
	c.StartScheduler()
	c.Nodes.AddThree()
	return c
}

// In is the same test's scene of another namespace.
func (s Scene) In(ns string) Scene { return At(s.T, s.Cluster, ns) }

// Step runs a subtest in the same namespace.
func (s Scene) Step(name string, f func(Scene)) {
	s.T.Run(name, func(t *testing.T) { f(At(t, s.Cluster, s.NS)) })
}

// Subtest runs a subtest in a Fresh namespace.
func (s Scene) Subtest(name string, f func(Scene)) {
	s.T.Run(name, func(t *testing.T) { f(Fresh(t, s.Cluster)) })
}

// Alongside is Subtest, in parallel with its siblings.
func (s Scene) Alongside(name string, f func(Scene)) {
	s.T.Run(name, func(t *testing.T) {
		t.Parallel()
		f(Fresh(t, s.Cluster))
	})
}

// Expand replaces $NS.
func (s Scene) Expand(text string) string { return strings.ReplaceAll(text, "$NS", s.NS) }

// NextSecond waits for the clock's next whole second, which is all that the API's timestamps tell apart.
func NextSecond() { time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second))) }
