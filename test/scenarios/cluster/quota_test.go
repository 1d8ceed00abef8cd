package cluster

import (
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// The API server charges a quota as it admits objects, so these scenarios create the objects first, or watch usage fall.

func TestPolicyQuotaAdmitsAgainOnceUsageFalls(t *testing.T) {
	s := shared(t)
	s.pod("a", pod{})
	s.pod("b", pod{image: lab.ImageManual})
	s.create("quota/q", `spec: {hard: {pods: "2", count/pods: "10"}}`)
	s.awaitUsed("q", `pods: "2", count/pods: "2"`)
	refused := func() {
		t.Helper()
		if err := s.tryCreate("pod/extra", pod{}.String()); !apierrors.IsForbidden(err) {
			t.Fatalf("a pod over the quota: %v", err)
		}
	}
	refused()
	s.finish("b", 0)
	s.awaitUsed("q", `pods: "1", count/pods: "2"`)
	lab.Eventually(t, "a third pod is admitted", func() error { return s.tryCreate("pod/c", pod{}.String()) })
	s.remove("pod/b")
	s.awaitUsed("q", `pods: "2", count/pods: "2"`)

	s.patch("quota/q", `spec: {hard: {pods: "1", count/pods: null, secrets: "3"}}`)
	s.await("quota/q", "{.status}", `{"hard":{"pods":"1","secrets":"3"},"used":{"pods":"2","secrets":"0"}}`)
	refused()
}

func TestPolicyQuotaChargesInitContainersAndSidecarsAtTheirPeak(t *testing.T) {
	s := shared(t)
	needs := func(cpu, memory string) string {
		return fmt.Sprintf("resources: {requests: {cpu: %s, memory: %s}, limits: {memory: %[2]s}}", cpu, memory)
	}
	s.pod("plain", pod{container: needs("1", "1Gi")})
	// CPU peaks while setup runs beside the first sidecar (450m), memory once everything runs (112Mi).
	s.pod("staged", pod{container: needs("100m", "64Mi"), spec: fmt.Sprintf(`initContainers: [{name: early, image: app, restartPolicy: Always, %s},
		{name: setup, image: app, %s}, {name: late, image: app, restartPolicy: Always, %s}]`, needs("50m", "16Mi"), needs("400m", "8Mi"), needs("25m", "32Mi"))})
	s.create("quota/q", `spec: {hard: {cpu: "9", requests.cpu: "9", requests.memory: 9Gi, limits.memory: 9Gi}}`)
	s.awaitUsed("q", "cpu: 1450m, requests.cpu: 1450m, requests.memory: 1136Mi, limits.memory: 1136Mi")
	s.remove("pod/plain")
	s.awaitUsed("q", "cpu: 450m, requests.cpu: 450m, requests.memory: 112Mi, limits.memory: 112Mi")
}

func TestPolicyQuotaCountsServicesAndTheirNodePorts(t *testing.T) {
	s := shared(t)
	const ports = "ports: [{name: a, port: 80}, {name: b, port: 81}]"
	s.create("svc/inner", "spec: {"+ports+"}")
	s.create("svc/node", "spec: {type: NodePort, "+ports+"}")
	s.create("svc/balanced", "spec: {type: LoadBalancer, "+ports+"}")
	s.create("svc/direct", "spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, "+ports+"}")
	s.create("quota/q", `spec: {hard: {services: "9", services.nodeports: "9", services.loadbalancers: "9"}}`)
	s.awaitUsed("q", `services: "4", services.nodeports: "4", services.loadbalancers: "2"`)
	s.patch("svc/node", "spec: {type: ClusterIP, "+ports+"}")
	s.awaitUsed("q", `services: "4", services.nodeports: "2", services.loadbalancers: "2"`)
	s.remove("svc/balanced")
	s.awaitUsed("q", `services: "3", services.nodeports: "0", services.loadbalancers: "1"`)
}

func TestPolicyQuotaChargesClaimsToTheirStorageClass(t *testing.T) {
	s := shared(t)
	for name, spec := range map[string][2]string{"a": {"gold", "1Gi"}, "b": {"gold", "2Gi"}, "c": {"tin", "4Gi"}} {
		s.create("pvc/"+name, fmt.Sprintf("spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}}", spec[0], spec[1]))
	}
	const fields = "persistentvolumeclaims: %q, requests.storage: %s, gold.storageclass.storage.k8s.io/persistentvolumeclaims: %q, gold.storageclass.storage.k8s.io/requests.storage: %s"
	s.create("quota/q", "spec: {hard: {"+fmt.Sprintf(fields, "9", "99Gi", "9", "99Gi")+"}}")
	s.awaitUsed("q", fmt.Sprintf(fields, "3", "7Gi", "2", "3Gi"))
	s.patch("pvc/b", "metadata: {finalizers: null}")
	s.remove("pvc/b")
	s.awaitUsed("q", fmt.Sprintf(fields, "2", "5Gi", "1", "1Gi"))
}

func TestPolicyQuotaCountsOnlyPodsInItsScopes(t *testing.T) {
	s := shared(t)
	const cpu = "resources: {requests: {cpu: 100m}}"
	s.create("priorityclass/$NS", "value: 10")
	s.pod("idle", pod{})
	s.pod("timed", pod{container: cpu, spec: "activeDeadlineSeconds: 3600"})
	s.pod("steady", pod{container: cpu})
	s.pod("steady-too", pod{container: cpu})
	lab.Eventually(t, "the class is usable", func() error {
		return s.tryCreate("pod/urgent", pod{container: cpu, spec: "priorityClassName: $NS"}.String())
	})
	for name, scope := range map[string]string{
		"besteffort": "scopes: [BestEffort]", "sized": "scopes: [NotBestEffort]", "timed": "scopes: [Terminating]", "both": "scopes: [NotBestEffort, NotTerminating]",
		"urgent": "scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [$NS]}]}",
	} {
		s.create("quota/"+name, `spec: {hard: {pods: "9"}, `+scope+"}")
	}
	const used = "{.metadata.name} {.status.used.pods}"
	s.awaitEach("quota", "", used, "besteffort 1", "sized 4", "timed 1", "both 3", "urgent 1")
	s.remove("pod/urgent")
	s.awaitEach("quota", "", used, "besteffort 1", "sized 3", "timed 1", "both 2", "urgent 0")
}

func TestPolicyQuotaCountsAKindDefinedAfterTheManagerStarted(t *testing.T) {
	s := shared(t)
	s.define("Widget")
	s.create("widget/a", "")
	s.create("widget/b", "")
	s.create("quota/q", "")
	s.nudging("quota/q", func(i int) string { return fmt.Sprintf(`spec: {hard: {count/widgets.lab.example: "%d"}}`, 10+i) },
		s.is("quota/q", "{.status.used}", `{"count/widgets.lab.example":"2"}`))
	s.remove("widget/a")
	s.awaitUsed("q", `count/widgets.lab.example: "1"`)
}

// A kind that cannot be listed must not keep the other kinds from being counted.
func TestPolicyQuotaWorksWhileOneKindCannotBeListedBeyondUpstream(t *testing.T) {
	s := private(t)
	crd := s.define("Gadget")
	s.create("gadget/stored", "")
	scene.MakeUnlistable(t, s.Cluster, crd)
	s.Manage(t)
	s = s.in(s.Namespace(t))
	s.pod("a", pod{})
	s.create("quota/q", `spec: {hard: {pods: "5"}}`)
	s.awaitUsed("q", `pods: "1"`)
	s.remove("pod/a")
	s.awaitUsed("q", `pods: "0"`)
}
