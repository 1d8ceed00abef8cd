package contract

import (
	"bufio"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm"
	"github.com/minikcm/minikcm/examples/testbed"
)

func TestSimulation(t *testing.T) {
	c := testbed.Start(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *testbed.Cluster)
	}{
		{"it refuses a real cluster, and writes nothing", refusesRealClusters}, // It comes first, while there is no node.
		{"one node takes every pod", loneNode},
		{"it leaves other nodes and their pods alone", besideOtherNodes},
		{"it stands back for real components that come later", standsBack},
		{"the command", simulateCommand},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, c) })
	}
}

func heldLease(namespace, name string, renewed time.Time) string {
	return fmt.Sprintf(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: %s, name: %s},
  spec: {holderIdentity: somebody, leaseDurationSeconds: 600, renewTime: %q}}`, namespace, name, renewed.UTC().Format(metav1.RFC3339Micro))
}

func podManifest(namespace, name, spec string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: %s}, spec: {containers: [{name: a, image: a}], %s}}\n---\n",
		namespace, name, spec)
}

func expect(t *testing.T, c *testbed.Cluster, object, template, want string) {
	t.Helper()
	if got, err := c.Read(t.Context(), object, template); got != want || err != nil {
		t.Errorf("%s %s is %q, want %q (%v)", object, template, got, want, err)
	}
}

func refusesRealClusters(t *testing.T, c *testbed.Cluster) {
	c.Await(t, "namespaces//kube-node-lease", "{.status.phase}", "Active")
	for _, row := range []struct{ namespace, name, want string }{
		{"kube-node-lease", "worker-7", "the node worker-7 has a live kubelet"},
		{"kube-system", "kube-controller-manager", `another controller manager leads: "somebody"`},
	} {
		c.Apply(t, heldLease(row.namespace, row.name, time.Now()))
		_, err := minikcm.Start(t.Context(), c.Config, minikcm.SimulatedNode())
		wantError(t, err, row.want)
		expect(t, c, "nodes//minikcm", "", testbed.Gone)
		c.Apply(t, heldLease(row.namespace, row.name, time.Now().Add(-time.Hour)))
	}
	c.Manage(t, minikcm.SimulatedNode())
	_, err := minikcm.Start(t.Context(), c.Config, minikcm.SimulatedNode())
	wantError(t, err, "another simulation is running")
}

func loneNode(t *testing.T, c *testbed.Cluster) {
	c.Manage(t, minikcm.SimulatedNode())
	ns := newNamespace(t, c).Name
	c.Apply(t, podManifest(ns, "choosy", "nodeSelector: {disk: ssd}"))
	c.Await(t, "pods/"+ns+"/choosy", "{.status.phase} {.spec.nodeName}", "Running minikcm")
	testbed.Run(t, c.Kubectl("patch", "pod/choosy", "-n", ns, "--subresource=status", "--patch", `{"status": {"phase": "Succeeded"}}`))
	testbed.Run(t, c.Kubectl("delete", "pod/choosy", "-n", ns))
}

func besideOtherNodes(t *testing.T, c *testbed.Cluster) {
	ns := newNamespace(t, c).Name
	c.Apply(t, podManifest(ns, "pending", "nodeName: other")+podManifest(ns, "deleted", "nodeName: other")+
		"{apiVersion: v1, kind: Node, metadata: {name: other, labels: {kubernetes.io/os: linux}}}")
	testbed.Run(t, c.Kubectl("delete", "pod", "deleted", "-n", ns, "--wait=false"))
	versions := func() string {
		return testbed.Run(t, c.Kubectl("get", "node/other", "pod/pending", "pod/deleted", "-n", ns, "-o=jsonpath={.items[*].metadata.resourceVersion}"))
	}
	before := versions()
	m := c.Manage(t, minikcm.SimulatedNodes(2))
	testbed.Must(t, m.Skip(t.Context(), time.Hour))
	if after := versions(); after != before {
		t.Errorf("their resourceVersions have gone from %s to %s", before, after)
	}
}

func standsBack(t *testing.T, c *testbed.Cluster) {
	m := c.Manage(t, minikcm.SimulatedNodes(2))
	ns := newNamespace(t, c).Name
	staysUnbound := func(pod string) {
		testbed.Must(t, m.Skip(t.Context(), 0))
		c.Apply(t, podManifest(ns, pod, ""))
		testbed.Must(t, m.Skip(t.Context(), 0))
		expect(t, c, "pods/"+ns+"/"+pod, "{.spec.nodeName}{.status.conditions}", "")
	}
	for name, namespace := range map[string]string{"kube-scheduler": "kube-system", "worker-8": "kube-node-lease"} {
		c.Apply(t, heldLease(namespace, name, time.Now()))
		staysUnbound(name)
		testbed.Run(t, c.Kubectl("delete", "lease", name, "-n", namespace))
		c.Await(t, "pods/"+ns+"/"+name, "{.status.phase}", "Running")
	}
	c.Apply(t, fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {namespace: %s, name: bound}, reason: Scheduled,
  reportingComponent: default-scheduler, involvedObject: {kind: Pod, namespace: %[1]s, name: some}}`, ns))
	staysUnbound("last")
}

func simulateCommand(t *testing.T, c *testbed.Cluster) {
	kubeconfig := "--kubeconfig=" + c.Kubeconfig
	fails := func(want string, args ...string) {
		t.Helper()
		if out, err := testbed.Program(args...).CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("minikcm %s: got %v and %q, want a failure with %q", args, err, out, want)
		}
	}
	fails("--kubeconfig: name the file", "simulate")
	fails("from 1 to 250 nodes", "simulate", kubeconfig, "--nodes=0")
	fails("cronjob-controller needs job-controller", "simulate", kubeconfig, "--controllers=cronjob")
	fails("no simulation is running", "simulate", "skip", "1h", kubeconfig)
	fails("write a duration such as", "simulate", "skip", "tomorrow", kubeconfig)

	killed := testbed.Program("simulate", kubeconfig)
	awaitReady(t, killed, func() { testbed.Must(t, killed.Start()) })
	testbed.Must(t, killed.Process.Kill())
	_ = killed.Wait() // Its error only tells of the kill.
	next := testbed.Program("simulate", kubeconfig)
	awaitReady(t, next, func() { testbed.Spawn(t, next) })

	ns := newNamespace(t, c).Name
	testbed.Run(t, c.Kubectl("annotate", "namespace", ns, "simulate.minikcm.io/stuck={effect: NeverReady}"))
	testbed.Run(t, c.Kubectl("create", "deployment", "web", "--image=web", "-n", ns))
	testbed.Run(t, testbed.Program("simulate", "skip", "5m30s", kubeconfig))
	if why := testbed.Run(t, testbed.Program("explain", "deployment/web", "-n", ns, kubeconfig)); !strings.Contains(why, "timed out in 4m") &&
		!strings.Contains(why, "timed out in 3m") {
		t.Errorf("explain does not go by the simulation's clock:\n%s", why)
	}
}

func awaitReady(t *testing.T, cmd *exec.Cmd, start func()) {
	t.Helper()
	stdout, err := cmd.StdoutPipe()
	testbed.Must(t, err)
	start()
	if line, err := bufio.NewReader(stdout).ReadString('\n'); !strings.HasPrefix(line, "Ready:") {
		t.Fatalf("it printed %q (%v)", line, err)
	}
}
