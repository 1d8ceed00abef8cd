package lab

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
)

var shared struct {
	once    sync.Once
	cluster *Cluster
	manager *Manager
}

// SharedFlags are added to those of a suite's common cluster. Set them before calling [Main].
var SharedFlags struct{ APIServer, Manager []string }

// Main is the body of a scenario package's TestMain.
func Main(m *testing.M) {
	flag.Parse()
	klog.SetLogger(klog.New(nil))
	Subject() // Builds it before any scenario's clock runs.
	code := m.Run()
	if shared.cluster != nil {
		if err := shared.cluster.CheckRights(); err != nil && !OnUpstream() {
			fmt.Fprintln(os.Stderr, "FAIL: the shared manager has exceeded its stock rights:\n"+err.Error())
			code = 1
		}
		if code != 0 {
			fmt.Fprintln(os.Stderr, "the shared manager's log ends:\n"+shared.manager.LogTail(30))
		}
		shared.cluster.Stop()
	}
	os.Exit(code)
}

// Shared marks t parallel and gives it a fresh namespace in the package's common cluster:
// the manager under test on default flags, the real scheduler, and the nodes node-0 to node-2
// in the zones zone-0 to zone-2.
func Shared(t *testing.T) (*Cluster, string) {
	t.Parallel()
	shared.once.Do(func() {
		c := boot(SharedFlags.APIServer...)
		c.StartScheduler()
		c.Nodes.AddThree()
		shared.cluster, shared.manager = c, c.StartManager(Subject(), SharedFlags.Manager...)
	})
	return shared.cluster, shared.cluster.Namespace(t)
}

// Private gives t a cluster of its own, with no manager, scheduler or nodes yet.
func Private(t *testing.T, apiServerFlags ...string) *Cluster {
	c := boot(apiServerFlags...)
	t.Cleanup(c.Stop)
	return c
}

var booting sync.Mutex

// boot starts clusters one at a time, so as not to starve the scenarios that are under way.
func boot(apiServerFlags ...string) *Cluster {
	booting.Lock()
	defer booting.Unlock()
	return Start(apiServerFlags...)
}

// Manage runs the manager under test until t ends, and shows the end of its log if t fails.
func (c *Cluster) Manage(t *testing.T, flags ...string) *Manager {
	return c.ManageWith(t, Subject(), flags...)
}

// ManageWith is Manage for any binary.
func (c *Cluster) ManageWith(t *testing.T, bin string, flags ...string) *Manager {
	m := c.StartManager(bin, flags...)
	t.Cleanup(func() {
		m.Kill()
		if t.Failed() {
			t.Logf("%s ends:\n%s", filepath.Base(m.LogFile), m.LogTail(20))
		}
	})
	return m
}

// BareNamespace creates a namespace without waiting for any manager.
func (c *Cluster) BareNamespace(t *testing.T) string {
	t.Helper()
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "t-"}}
	return OK(c.Client.CoreV1().Namespaces().Create(t.Context(), ns, metav1.CreateOptions{}))(t).Name
}

// Namespace creates a namespace and waits for the manager to give it its default service account.
func (c *Cluster) Namespace(t *testing.T) string {
	t.Helper()
	ns := c.BareNamespace(t)
	Within(t, Startup, "the default service account exists", func() error {
		_, err := c.Client.CoreV1().ServiceAccounts(ns).Get(t.Context(), "default", metav1.GetOptions{})
		return err
	})
	return ns
}

// Apply runs kubectl apply on YAML in a namespace.
func (c *Cluster) Apply(t *testing.T, ns, yaml string) {
	t.Helper()
	if out, err := c.Kubectl(yaml, "apply", "-n", ns, "-f", "-"); err != nil {
		t.Fatalf("kubectl apply: %v\n%s", err, out)
	}
}

// Do runs kubectl in a namespace and fails the test if it fails.
func (c *Cluster) Do(t *testing.T, ns string, args ...string) string {
	t.Helper()
	out, err := c.Kubectl("", append([]string{"-n", ns}, args...)...)
	if err != nil {
		t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return out
}
