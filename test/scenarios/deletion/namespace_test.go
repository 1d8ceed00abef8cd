package deletion

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestNamespaceDeletionRemovesEveryKindOfContent(t *testing.T) {
	c, ns := lab.Shared(t)
	group := ns + ".example.com"
	scene.NewCRD(t, c, group, "Widget")
	fill := func(ns string) []scene.Object {
		return []scene.Object{
			scene.ConfigMap(t, c, ns, "settings"),
			scene.Named(t, c, ns, "v1", "Secret", "password"),
			scene.Named(t, c, ns, "rbac.authorization.k8s.io/v1", "Role", "reader"),
			scene.Named(t, c, ns, "coordination.k8s.io/v1", "Lease", "lock"),
			scene.Named(t, c, ns, group+"/v1", "Widget", "custom"),
			scene.NewService(t, c, ns, "web", scene.WebOnPort80),
			scene.NewPod(t, c, ns, "single", "web", "", "terminationGracePeriodSeconds: 2"),
			scene.Create(t, c, ns, "%s", scene.ReplicaSet("web", 2, "web")),
			scene.Lookup(t, c, ns, "serviceaccounts", "default"),
		}
	}
	doomed, neighbours := fill(ns), fill(c.Namespace(t))
	namespace := scene.Lookup(t, c, "", "namespaces", ns)
	namespace.Delete(t, scene.Background)
	lab.Within(t, 2*lab.Patience, "the namespace is gone", namespace.Gone)
	for i := range doomed {
		if err := lab.All(doomed[i].Gone, neighbours[i].Intact)(); err != nil {
			t.Error(err)
		}
	}
	if pods := scene.ListPods(t, c, ns, ""); len(pods) > 0 {
		t.Errorf("%d pods outlived their namespace", len(pods))
	}
}

func TestNamespaceDeletionRemovesPodsBeforeAnythingElse(t *testing.T) {
	c, ns := lab.Shared(t)
	pod := scene.NewPod(t, c, ns, "slow", "web", scene.SlowToStop, "nodeName: node-0, terminationGracePeriodSeconds: 1")
	policy := scene.Create(t, c, ns, "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}}}")
	settings := scene.ConfigMap(t, c, ns, "settings")
	namespace := scene.Lookup(t, c, "", "namespaces", ns)
	namespace.Delete(t, scene.Background)
	lab.Eventually(t, "the pod is asked to stop", pod.Terminating)
	lab.Stays(t, 2*lab.Quiet, "the rest waits for the pod", lab.All(pod.Terminating, policy.Intact, settings.Intact, namespace.Terminating))
	pod.Patch(t, "metadata: {annotations: null}")
	lab.Eventually(t, "everything is gone", lab.All(namespace.Gone, policy.Gone, settings.Gone))
}

func TestNamespaceConditionsNameTheContentThatRemains(t *testing.T) {
	c, ns := lab.Shared(t)
	stuck, free := scene.ConfigMap(t, c, ns, "stuck", scene.Pinned), scene.Named(t, c, ns, "v1", "Secret", "free")
	namespace := scene.Lookup(t, c, "", "namespaces", ns)
	namespace.Delete(t, scene.Background)
	lab.Eventually(t, "the conditions say what is in the way", lab.All(stuck.Terminating, free.Gone,
		scene.NamespaceSays(t, namespace, corev1.NamespaceContentRemaining, "SomeResourcesRemain", "configmaps"),
		scene.NamespaceSays(t, namespace, corev1.NamespaceFinalizersRemaining, "SomeFinalizersRemain", "example.com/pin")))
	lab.Stays(t, 2*time.Second, "the finalizer is respected", lab.All(stuck.Terminating, namespace.Terminating))
	stuck.Unpin(t)
	lab.Eventually(t, "the namespace is gone", namespace.Gone)
}

// While deletion waits for pods, the conditions say so.
func TestNamespaceConditionsNameThePodsThatRemain(t *testing.T) {
	lab.BeyondUpstream(t)
	c, ns := lab.Shared(t)
	pod := scene.NewPod(t, c, ns, "stuck", "web", scene.Pinned, "nodeName: node-0, terminationGracePeriodSeconds: 2")
	namespace := scene.Lookup(t, c, "", "namespaces", ns)
	namespace.Delete(t, scene.Background)
	lab.Eventually(t, "the conditions say what is in the way", lab.All(
		scene.NamespaceSays(t, namespace, corev1.NamespaceContentRemaining, "SomeResourcesRemain", "pods"),
		scene.NamespaceSays(t, namespace, corev1.NamespaceFinalizersRemaining, "SomeFinalizersRemain", "example.com/pin")))
	pod.Unpin(t)
	lab.Eventually(t, "the namespace is gone", namespace.Gone)
}

func TestNamespaceDeletionWaitsForABrokenAggregatedAPI(t *testing.T) {
	c := scene.Private(t)
	broken := scene.Create(t, c, "", `
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.broken.example.com}
spec: {group: broken.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 100, service: {namespace: default, name: missing}}
`)
	lab.Eventually(t, "discovery is incomplete", func() error {
		_, err := c.Client.Discovery().ServerPreferredResources()
		return lab.Want(err != nil, "no error")
	})
	_, ns := scene.Manage(t, c)
	settings := scene.ConfigMap(t, c, ns, "settings")
	namespace := scene.Lookup(t, c, "", "namespaces", ns)
	namespace.Delete(t, scene.Background)
	lab.Eventually(t, "what can be reached is deleted, and the broken group is named", lab.All(settings.Gone,
		scene.NamespaceSays(t, namespace, corev1.NamespaceDeletionDiscoveryFailure, "DiscoveryFailed", "broken.example.com")))
	lab.Stays(t, 3*time.Second, "the namespace waits", namespace.Terminating)
	broken.Delete(t, scene.Background)
	lab.Within(t, 2*lab.Patience, "the namespace is gone", namespace.Gone)
}
