package testbed

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const asProgram = "TESTBED_AS_PROGRAM"

// Main is a TestMain that lets the test binary double as the program under test, which saves linking that.
func Main(m *testing.M, program func()) {
	if os.Getenv(asProgram) != "" {
		program()
		return
	}
	m.Run()
}

// Program returns a command that runs the function which [Main] was given.
func Program(args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env = append(os.Environ(), asProgram+"=1")
	return cmd
}

// Run runs a command to its end, and returns its output.
func Run(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// Spawn starts a server, which must exit cleanly on SIGTERM. It gets that from stop, or when the test ends.
func Spawn(t testing.TB, cmd *exec.Cmd) (stop func()) {
	t.Helper()
	cmd.Stderr = t.Output()
	Must(t, cmd.Start())
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // Wait tells if it had died
		if err := cmd.Wait(); err != nil {
			t.Errorf("%s: %v", cmd, err)
		}
	})
	t.Cleanup(stop)
	return stop
}

// Address returns a free address on loopback.
func Address(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// Fetch returns the body of a page of a server that the test started, whose certificate may be self-signed.
func Fetch(url string) (string, error) {
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := (&http.Client{Transport: transport, Timeout: patience}).Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}

// AwaitPage waits until a page contains some text.
func AwaitPage(t testing.TB, url, want string) {
	t.Helper()
	Eventually(t, func() error {
		body, err := Fetch(url)
		if err == nil && !strings.Contains(body, want) {
			err = fmt.Errorf("%s lacks %q:\n%s", url, want, body)
		}
		return err
	})
}

// AwaitPods waits until a namespace has exactly n pods, and returns them.
func (c *Cluster) AwaitPods(t testing.TB, namespace string, n int) []corev1.Pod {
	t.Helper()
	var pods corev1.PodList
	Eventually(t, func() error {
		err := c.Client.List(t.Context(), &pods, client.InNamespace(namespace))
		if err == nil && len(pods.Items) != n {
			err = fmt.Errorf("%s has %d pods, want %d", namespace, len(pods.Items), n)
		}
		return err
	})
	return pods.Items
}

// KubeconfigOf returns the path of a kubeconfig with the identity of a service account.
func (c *Cluster) KubeconfigOf(t testing.TB, namespace, name string) string {
	t.Helper()
	account, err := c.env.AddUser(envtest.User{Name: "system:serviceaccount:" + namespace + ":" + name}, nil)
	Must(t, err)
	credentials, err := account.KubeConfig()
	Must(t, err)
	return File(t, credentials)
}

// RunPod runs the [Program] with a pod's arguments, variables and account, and waits until its readiness
// probe passes. That puts the shipped manifests and their RBAC to the test. Env overrides the pod's variables.
func (c *Cluster) RunPod(t testing.TB, pod corev1.Pod, env ...string) (stop func()) {
	t.Helper()
	kubeconfig := c.KubeconfigOf(t, pod.Namespace, pod.Spec.ServiceAccountName)
	address, container := Address(t), pod.Spec.Containers[0]
	host, port, _ := strings.Cut(address, ":")
	cmd := Program(slices.Concat(container.Args, []string{
		"--bind-address=" + host, "--secure-port=" + port,
		"--kubeconfig=" + kubeconfig, "--authentication-kubeconfig=" + kubeconfig, "--authorization-kubeconfig=" + kubeconfig,
	})...)
	for _, variable := range container.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	cmd.Env = append(cmd.Env, env...)
	stop = Spawn(t, cmd)
	AwaitPage(t, "https://"+address+container.ReadinessProbe.HTTPGet.Path, "ok")
	return stop
}
