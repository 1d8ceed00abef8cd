// Package testbed is what the examples' tests share: envtest's API server, and a way to run an example as its pod would.
package testbed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/jsonpath"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/minikcm/minikcm"
)

// Gone is what [Cluster.Read] gives for an object that does not exist.
const Gone = "<gone>"

// patience is generous, because only a failing test waits that long.
const patience = time.Minute

// Cluster is a real etcd and kube-apiserver, with an administrator's credentials.
type Cluster struct {
	Config     *rest.Config
	Client     client.Client
	Kubeconfig string // a path
	env        *envtest.Environment
}

// Start starts the programs in KUBEBUILDER_ASSETS for the length of a test. Each flag is the API server's, as "name=value".
func Start(t testing.TB, flags ...string) *Cluster {
	t.Helper()
	log.SetLogger(klog.Background().V(1))
	c := &Cluster{env: &envtest.Environment{UseExistingCluster: new(false), ControlPlaneStartTimeout: 2 * patience, ControlPlaneStopTimeout: patience}}
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		c.env.ControlPlane.GetAPIServer().Configure().Set(name, value)
	}
	var err error
	c.Config, err = c.env.Start()
	Must(t, err)
	t.Cleanup(func() { Must(t, c.env.Stop()) })
	c.Client, err = client.New(c.Config, client.Options{})
	Must(t, err)
	c.Kubeconfig = File(t, c.env.KubeConfig)
	return c
}

// Manage runs loops for the length of a test.
func (c *Cluster) Manage(t testing.TB, options ...minikcm.Option) *minikcm.Manager {
	t.Helper()
	logger := textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(t.Output())))
	manager, err := minikcm.Start(klog.NewContext(t.Context(), logger), c.Config, options...)
	Must(t, err)
	t.Cleanup(func() { Must(t, manager.Stop()) })
	return manager
}

// Kubectl returns a kubectl command for the cluster.
func (c *Cluster) Kubectl(args ...string) *exec.Cmd {
	cmd := exec.Command(c.env.ControlPlane.KubectlPath, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+filepath.Dir(c.Kubeconfig))
	return cmd
}

// Apply creates or changes the objects of a manifest.
func (c *Cluster) Apply(t testing.TB, manifest string) {
	t.Helper()
	cmd := c.Kubectl("apply", "--server-side", "--force-conflicts", "--filename=-")
	// Without the marker, an older kubectl takes YAML with a leading brace for JSON.
	cmd.Stdin = strings.NewReader("---\n" + manifest)
	Run(t, cmd)
}

// Read fills a JSONPath template from an object, which is named as "resource/namespace/name", or "resource//name".
func (c *Cluster) Read(ctx context.Context, object, template string) (string, error) {
	resource, rest, _ := strings.Cut(object, "/")
	namespace, name, _ := strings.Cut(rest, "/")
	kind, err := c.Client.RESTMapper().KindFor(schema.ParseGroupResource(resource).WithVersion(""))
	if err != nil {
		return "", err
	}
	var u unstructured.Unstructured
	u.SetGroupVersionKind(kind)
	if err := c.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &u); err != nil {
		return Gone, client.IgnoreNotFound(err)
	}
	var text strings.Builder
	path := jsonpath.New(object).AllowMissingKeys(true)
	if err := path.Parse(template); err != nil {
		return "", err
	}
	err = path.Execute(&text, u.Object)
	return text.String(), err
}

// Await waits until [Cluster.Read] gives what is wanted.
func (c *Cluster) Await(t testing.TB, object, template, want string) {
	t.Helper()
	Eventually(t, func() error {
		got, err := c.Read(t.Context(), object, template)
		if err == nil && got != want {
			err = fmt.Errorf("%s %s is %q, want %q", object, template, got, want)
		}
		return err
	})
}

// Eventually waits until check returns nil.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// File writes a file that lasts as long as the test, and returns its path.
func File(t testing.TB, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	Must(t, os.WriteFile(path, content, 0o600))
	return path
}
