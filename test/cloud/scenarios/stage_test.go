package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/cloud/provider"
	"github.com/minikcm/minikcm/test/cloud/rig"
	"github.com/minikcm/minikcm/test/cloud/testcloud"
	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

const leaseName = "cloud-controller-manager"

// stage is a scenario's cluster, seen from the default namespace, and its cloud.
type stage struct {
	scene.Scene
	cloud  *testcloud.Cloud
	config provider.Config // The hosts that start from now on get it.
	began  time.Time
	nodes  int

	ranUpstream *atomic.Bool
}

// newStage marks t parallel and gives it an empty cluster and an empty cloud, with no host yet.
func newStage(t *testing.T) *stage {
	t.Parallel()
	return stageOn(t, borrowCluster(t))
}

func stageOn(t *testing.T, c *lab.Cluster) *stage {
	s := &stage{Scene: scene.At(t, c, metav1.NamespaceDefault), cloud: testcloud.Start(), began: time.Now(), ranUpstream: &atomic.Bool{}}
	t.Cleanup(func() {
		s.cloud.Stop()
		s.expectNothingForbidden()
		if t.Failed() {
			t.Log("the cloud's calls end:\n" + s.lastCalls(25))
		}
	})
	return s
}

// step runs a subtest on the same stage. A host that it starts ends with it.
func (s *stage) step(name string, f func(*stage)) {
	s.T.Run(name, func(t *testing.T) {
		inner := *s
		inner.T = t
		defer func() { s.nodes = inner.nodes }()
		f(&inner)
	})
}

// start runs the host under test until the scenario ends.
func (s *stage) start(flags ...string) *rig.Host { return s.startProgram(rig.Subject(), flags...) }

func (s *stage) startProgram(program rig.Program, flags ...string) *rig.Host {
	if program == rig.Upstream {
		s.ranUpstream.Store(true)
	}
	brisk := []string{"--node-monitor-period=1s", "--route-reconciliation-period=1s"}
	host := program.Start(s.Cluster, s.cloud, s.config, append(brisk, flags...)...)
	s.T.Cleanup(func() {
		s.kill(host)
		if s.T.Failed() {
			s.T.Logf("the log of %s ends:\n%s", host.Caller, host.LogTail(15))
		}
	})
	return host
}

func (s *stage) kill(host *rig.Host) {
	s.cloud.Dismiss(host.Caller)
	host.Kill()
}

// whileFrozen makes changes that the host sees only once they are all done.
func (s *stage) whileFrozen(host *rig.Host, change func()) {
	host.Signal(syscall.SIGSTOP)
	defer host.Signal(syscall.SIGCONT)
	change()
}

func running(host *rig.Host) func() error {
	return func() error {
		code, exited := host.Wait(time.Millisecond)
		return lab.Want(!exited, "the host exit with the status %d", code)
	}
}

func (s *stage) stays(what string, checks ...func() error) {
	s.T.Helper()
	lab.Stays(s.T, lab.Quiet, what, lab.All(checks...))
}

func (s *stage) expectNothingForbidden() {
	for _, r := range s.Requests(s.began) {
		if r.Annotations.Decision == "forbid" && !s.canDoWithout(r) {
			s.T.Errorf("%s may not %s %+v", r.User.Username, r.Verb, r.ObjectRef)
			return
		}
	}
}

// canDoWithout holds for the reads that a host only tries. The scenarios show that it works when they are refused.
func (s *stage) canDoWithout(r lab.Request) bool {
	switch {
	case r.IsWrite():
		return false
	case r.ObjectRef.Resource == "leases":
		// Ours reads a node's heartbeat if it may, and polls its own Lease if it may not watch it.
		return r.ObjectRef.Namespace == corev1.NamespaceNodeLease || r.Verb == "watch" && r.ObjectRef.Name == leaseName
	default:
		// Upstream's asks for kube-system before it makes a ServiceAccount there.
		return r.ObjectRef.Resource == "namespaces" && s.ranUpstream.Load()
	}
}

// writes counts the hosts' attempts to change an object.
func (s *stage) writes(resource, name string) scene.View {
	return func() any {
		return len(scene.Where(s.Requests(s.began), func(r lab.Request) bool {
			return r.IsWrite() && r.ObjectRef.Resource == resource && r.ObjectRef.Name == name
		}))
	}
}

// awaitEvent waits for an event, given as its type, reason and source.
func (s *stage) awaitEvent(name, want string) {
	s.T.Helper()
	s.Eventually(fmt.Sprintf("%s has the event %q", name, want), func() error {
		var seen []string
		for _, e := range s.events(name) {
			seen = append(seen, e.Type+" "+e.Reason+" "+e.Source.Component)
		}
		return lab.Want(slices.Contains(seen, want), "%q", seen)
	})
}

// awaitWarning waits for a warning whose message holds a phrase.
func (s *stage) awaitWarning(name, reason, phrase string) {
	s.T.Helper()
	s.Eventually(fmt.Sprintf("%s has the warning %s, which says %q", name, reason, phrase), func() error {
		var seen []string
		for _, e := range s.events(name) {
			if e.Type == corev1.EventTypeWarning && e.Reason == reason && strings.Contains(e.Message, phrase) {
				return nil
			}
			seen = append(seen, e.Reason+": "+e.Message)
		}
		return fmt.Errorf("saw %q", seen)
	})
}

func (s *stage) events(name string) []corev1.Event {
	about := metav1.ListOptions{FieldSelector: "involvedObject.name=" + name}
	return lab.OK(s.Client.CoreV1().Events(s.NS).List(s.T.Context(), about))(s.T).Items
}
