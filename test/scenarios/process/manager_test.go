package process

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// fewLoops is enough to show that a manager is at work, and starts quickly.
const fewLoops = "--controllers=replicaset,serviceaccount"

var (
	create metav1.CreateOptions
	get    metav1.GetOptions
	seats  = make(chan struct{}, max(4, runtime.NumCPU())) // bounds the clusters that run at once
)

// group gives t a cluster without a manager. Groups run side by side, and the scenarios of a group in turn.
func group(t *testing.T, apiServerFlags ...string) *lab.Cluster {
	t.Parallel()
	seats <- struct{}{}
	t.Cleanup(func() { <-seats })
	return lab.Private(t, apiServerFlags...)
}

// refused expects a manager to exit by itself with an error status.
func refused(t *testing.T, m *lab.Manager) {
	t.Helper()
	if code, exited := m.Wait(lab.Patience); !exited || code <= 0 {
		t.Fatalf("want an exit with an error status, saw exited=%v and status %d", exited, code)
	}
}

func running(t *testing.T, m *lab.Manager) {
	t.Helper()
	if code, exited := m.Wait(10 * time.Millisecond); exited {
		t.Fatalf("the manager exited with status %d", code)
	}
}

// atWork waits for a manager to serve a new namespace and a ReplicaSet "web" of one pod in it.
func atWork(t *testing.T, c *lab.Cluster) scene.Scene {
	t.Helper()
	s := scene.Fresh(t, c)
	s.Create("rs/web", replicaSet("web", 1))
	lab.Within(t, lab.Startup, "the manager is at work", s.HasPods("web", 1))
	return s
}

// replicaSet is the body of a ReplicaSet whose pods have no node yet.
func replicaSet(app string, replicas int32) string {
	return fmt.Sprintf("spec: {replicas: %d, selector: {matchLabels: {app: %s}}, template: {%s}}", replicas, app,
		scene.PodBody{App: app, Node: "-"})
}

// work lists the writes since a moment, leaving out leader election and credentials.
func work(c *lab.Cluster, since time.Time) []lab.Request {
	return slices.DeleteFunc(c.Requests(since), func(r lab.Request) bool {
		o := r.ObjectRef
		return !r.IsWrite() || strings.HasSuffix(o.Resource, "reviews") ||
			o.Namespace == "kube-system" && (o.Resource == "leases" || o.Resource == "serviceaccounts")
	})
}
