package workloads

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

const (
	revisionAnnotation = "deployment.kubernetes.io/revision"
	succeeds, fails    = "lab/exit:0", "lab/exit:1"
)

// space is one scenario's namespace. Every workload made here labels itself and its pods app=<its name>.
type space struct {
	*testing.T
	c  *lab.Cluster
	ns string
}

func shared(t *testing.T) space {
	c, ns := lab.Shared(t)
	return space{t, c, ns}
}

// private is a cluster with a scheduler and the nodes node-0 to node-2, and no manager yet.
func private(t *testing.T) *lab.Cluster {
	c := scene.Private(t)
	c.StartScheduler()
	c.Nodes.AddThree()
	return c
}

func in(t *testing.T, c *lab.Cluster) space { return space{t, c, c.Namespace(t)} }

// run is a subtest in the same namespace.
func (s space) run(name string, f func(space)) {
	s.Run(name, func(t *testing.T) { f(space{t, s.c, s.ns}) })
}

// Assertions.

func same(got, want any) error {
	return lab.Want(fmt.Sprint(got) == fmt.Sprint(want), "%q", fmt.Sprint(got))
}

func (s space) is(what string, want, got any) {
	s.Helper()
	if err := same(got, want); err != nil {
		s.Errorf("%s should be %q: %v", what, fmt.Sprint(want), err)
	}
}

func (s space) eventually(what string, check func() error) {
	s.Helper()
	lab.Eventually(s.T, what, check)
}

func (s space) reaches(what string, want any, v view) {
	s.Helper()
	s.eventually(fmt.Sprintf("%s is %q", what, fmt.Sprint(want)), func() error { return same(v(), want) })
}

func (s space) keeps(what string, want any, v view) {
	s.Helper()
	lab.Stays(s.T, lab.Quiet, fmt.Sprintf("%s is %q", what, fmt.Sprint(want)), func() error { return same(v(), want) })
}

func (s space) settles(what string, want any, v view) {
	s.Helper()
	s.reaches(what, want, v)
	s.keeps(what, want, v)
}

func (s space) controlledBy(child metav1.Object, kind string, owner metav1.Object) {
	s.Helper()
	if ref := metav1.GetControllerOf(child); ref == nil || ref.Kind != kind || ref.UID != owner.GetUID() || !ptr.Deref(ref.BlockOwnerDeletion, false) {
		s.Errorf("%s should have %s %s as its controller, with blockOwnerDeletion: %v", child.GetName(), kind, owner.GetName(), ref)
	}
}
