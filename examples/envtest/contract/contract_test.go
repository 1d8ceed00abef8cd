// Package contract tests what docs/embedding.md promises, on envtest's API server as that comes.
package contract

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/cmd/app"
	"github.com/minikcm/minikcm/examples/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m, func() { app.Main(greeter) }) }

// The cases share one API server and take turns, since each brings managers of its own.
func TestContract(t *testing.T) {
	c := testbed.Start(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *testbed.Cluster)
	}{
		{"defaults", defaults},
		{"new CRD", newCRD},
		{"simulated node", simulatedNode},
		{"usable namespace", usableNamespace},
		{"stepped clock", steppedClock},
		{"forced detach", forcedDetach},
		{"two managers", twoManagers},
		{"no goroutine is left", noLeak},
		{"loop with a key", loopWithKey},
		{"bad input", badInput},
		{"panic, logger and registry", panicking},
		{"custom resources", customResources},
		{"storage is cleaned up by default", storageCleanUp},
		{"projections harm nobody", projections},
		{"fields that a type lacks", unknownFields},
		{"one registry", oneRegistry},
		{"a standby takes over", standby},
		{"keys as bytes", keysAsBytes},
		{"bad keys", badKeys},
		{"nothing is left of a leader", leaderLeavesNothing},
		{"a panic ends one manager", panicEndsOneManager},
		{"readiness follows the API server", readiness},
		{"plug-in", plugIn},
		{"binary", binary},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, c) })
	}
}

func newNamespace(t testing.TB, c *testbed.Cluster) *corev1.Namespace {
	t.Helper()
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	testbed.Must(t, c.Client.Create(t.Context(), ns))
	return ns
}

func newConfigMap(t testing.TB, c *testbed.Cluster, namespace, name string, owners ...metav1.OwnerReference) *corev1.ConfigMap {
	t.Helper()
	m := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, OwnerReferences: owners}}
	testbed.Must(t, c.Client.Create(t.Context(), m))
	return m
}

func ownedBy(owner *corev1.ConfigMap) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID}
}

func endNamespace(t testing.TB, c *testbed.Cluster, ns *corev1.Namespace) {
	t.Helper()
	testbed.Must(t, c.Client.Delete(t.Context(), ns))
	c.Await(t, "namespaces//"+ns.Name, "", testbed.Gone)
}

// seeCleanUp shows that a garbage collector and a namespace loop are at work.
func seeCleanUp(t *testing.T, c *testbed.Cluster) {
	t.Helper()
	ns := newNamespace(t, c)
	owner := newConfigMap(t, c, ns.Name, "owner")
	newConfigMap(t, c, ns.Name, "dependent", ownedBy(owner))
	newConfigMap(t, c, ns.Name, "bystander")
	testbed.Must(t, c.Client.Delete(t.Context(), owner))
	c.Await(t, "configmaps/"+ns.Name+"/dependent", "", testbed.Gone)
	c.Await(t, "configmaps/"+ns.Name+"/bystander", "{.kind}", "ConfigMap")
	endNamespace(t, c, ns)
}

func defineKind(t *testing.T, c *testbed.Cluster, kind string) {
	t.Helper()
	plural := strings.ToLower(kind) + "s"
	c.Apply(t, fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: %[2]s, plural: %[1]s}
  versions:
    - {name: v1, served: true, storage: true, subresources: {status: {}},
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`, plural, kind))
	testbed.Eventually(t, func() error { return c.Kubectl("get", plural).Run() })
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}
