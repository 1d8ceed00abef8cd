package policy

import (
	"fmt"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// awaitUsed waits for the whole of a quota's status.used, given as YAML fields.
func awaitUsed(s scene.Scene, quota, used string) {
	s.T.Helper()
	s.Await("quota/"+quota, "{.status.used}", string(s.ToJSON(used)))
}

func TestQuotaCountsTheRestOfAQuotaThatNamesAnUnlistableKind(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.PrivateWithNode(t)
	crd := s.DefineKind("Gadget")
	s.Create("gadget/stored", "")
	scene.MakeUnlistable(t, s.Cluster, crd)
	s.Create("quota/q", `spec: {hard: {secrets: "5", count/gadgets.lab.example: "5"}}`)
	s.Manage(t)
	awaitUsed(s, "q", `secrets: "0"`)
}

func TestQuotaAdmitsAgainOnceUsageFalls(t *testing.T) {
	s := scene.Shared(t)
	s.AddPod("a", scene.PodBody{})
	s.AddPod("b", scene.PodBody{Image: lab.ImageManual})
	s.Create("quota/q", `spec: {hard: {pods: "2", count/pods: "10"}}`)
	awaitUsed(s, "q", `pods: "2", count/pods: "2"`)
	refused := func() {
		t.Helper()
		if err := s.TryCreate("pod/extra", scene.PodBody{}.String()); !apierrors.IsForbidden(err) {
			t.Fatalf("a pod over the quota: %v", err)
		}
	}
	refused()
	s.Exit("b", 0)
	awaitUsed(s, "q", `pods: "1", count/pods: "2"`)
	lab.Eventually(t, "a third pod is admitted", func() error { return s.TryCreate("pod/c", scene.PodBody{}.String()) })
	s.Delete("pod/b")
	awaitUsed(s, "q", `pods: "2", count/pods: "2"`)

	s.Patch("quota/q", `spec: {hard: {pods: "1", count/pods: null, secrets: "3"}}`)
	s.Await("quota/q", "{.status}", `{"hard":{"pods":"1","secrets":"3"},"used":{"pods":"2","secrets":"0"}}`)
	refused()
}

func TestQuotaChargesInitContainersAndSidecarsAtTheirPeak(t *testing.T) {
	s := scene.Shared(t)
	needs := func(cpu, memory string) string {
		return fmt.Sprintf("resources: {requests: {cpu: %s, memory: %s}, limits: {memory: %[2]s}}", cpu, memory)
	}
	s.AddPod("plain", scene.PodBody{Container: needs("1", "1Gi")})
	// CPU peaks while setup runs beside the first sidecar (450m), memory once everything runs (112Mi).
	s.AddPod("staged", scene.PodBody{Container: needs("100m", "64Mi"), Spec: fmt.Sprintf(`initContainers: [{name: early, image: app, restartPolicy: Always, %s},
		{name: setup, image: app, %s}, {name: late, image: app, restartPolicy: Always, %s}]`, needs("50m", "16Mi"), needs("400m", "8Mi"), needs("25m", "32Mi"))})
	s.Create("quota/q", `spec: {hard: {cpu: "9", requests.cpu: "9", requests.memory: 9Gi, limits.memory: 9Gi}}`)
	awaitUsed(s, "q", "cpu: 1450m, requests.cpu: 1450m, requests.memory: 1136Mi, limits.memory: 1136Mi")
	s.Delete("pod/plain")
	awaitUsed(s, "q", "cpu: 450m, requests.cpu: 450m, requests.memory: 112Mi, limits.memory: 112Mi")
}

func TestQuotaCountsServicesAndTheirNodePorts(t *testing.T) {
	s := scene.Shared(t)
	const ports = "ports: [{name: a, port: 80}, {name: b, port: 81}]"
	s.Create("svc/inner", "spec: {"+ports+"}")
	s.Create("svc/node", "spec: {type: NodePort, "+ports+"}")
	s.Create("svc/balanced", "spec: {type: LoadBalancer, "+ports+"}")
	s.Create("svc/direct", "spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, "+ports+"}")
	s.Create("quota/q", `spec: {hard: {services: "9", services.nodeports: "9", services.loadbalancers: "9"}}`)
	awaitUsed(s, "q", `services: "4", services.nodeports: "4", services.loadbalancers: "2"`)
	s.Patch("svc/node", "spec: {type: ClusterIP, "+ports+"}")
	awaitUsed(s, "q", `services: "4", services.nodeports: "2", services.loadbalancers: "2"`)
	s.Delete("svc/balanced")
	awaitUsed(s, "q", `services: "3", services.nodeports: "0", services.loadbalancers: "1"`)
}

func TestQuotaChargesClaimsToTheirStorageClass(t *testing.T) {
	s := scene.Shared(t)
	for name, spec := range map[string][2]string{"a": {"gold", "1Gi"}, "b": {"gold", "2Gi"}, "c": {"tin", "4Gi"}} {
		s.Create("pvc/"+name, fmt.Sprintf("spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}}", spec[0], spec[1]))
	}
	const fields = "persistentvolumeclaims: %q, requests.storage: %s, gold.storageclass.storage.k8s.io/persistentvolumeclaims: %q, gold.storageclass.storage.k8s.io/requests.storage: %s"
	s.Create("quota/q", "spec: {hard: {"+fmt.Sprintf(fields, "9", "99Gi", "9", "99Gi")+"}}")
	awaitUsed(s, "q", fmt.Sprintf(fields, "3", "7Gi", "2", "3Gi"))
	s.Patch("pvc/b", "metadata: {finalizers: null}")
	s.Delete("pvc/b")
	awaitUsed(s, "q", fmt.Sprintf(fields, "2", "5Gi", "1", "1Gi"))
}

func TestQuotaCountsOnlyPodsInItsScopes(t *testing.T) {
	s := scene.Shared(t)
	const cpu = "resources: {requests: {cpu: 100m}}"
	s.Create("priorityclass/$NS", "value: 10")
	s.AddPod("idle", scene.PodBody{})
	s.AddPod("timed", scene.PodBody{Container: cpu, Spec: "activeDeadlineSeconds: 3600"})
	s.AddPod("steady", scene.PodBody{Container: cpu})
	s.AddPod("steady-too", scene.PodBody{Container: cpu})
	lab.Eventually(t, "the class is usable", func() error {
		return s.TryCreate("pod/urgent", scene.PodBody{Container: cpu, Spec: "priorityClassName: $NS"}.String())
	})
	for name, scope := range map[string]string{
		"besteffort": "scopes: [BestEffort]", "sized": "scopes: [NotBestEffort]", "timed": "scopes: [Terminating]", "both": "scopes: [NotBestEffort, NotTerminating]",
		"urgent": "scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [$NS]}]}",
	} {
		s.Create("quota/"+name, `spec: {hard: {pods: "9"}, `+scope+"}")
	}
	const used = "{.metadata.name} {.status.used.pods}"
	s.AwaitEach("quota", "", used, "besteffort 1", "sized 4", "timed 1", "both 3", "urgent 1")
	s.Delete("pod/urgent")
	s.AwaitEach("quota", "", used, "besteffort 1", "sized 3", "timed 1", "both 2", "urgent 0")
}

func TestQuotaCountsAKindDefinedAfterTheManagerStarted(t *testing.T) {
	s := scene.Shared(t)
	s.DefineKind("Widget")
	s.Create("widget/a", "")
	s.Create("widget/b", "")
	s.Create("quota/q", "")
	nudging(s, "quota/q", func(i int) string { return fmt.Sprintf(`spec: {hard: {count/widgets.lab.example: "%d"}}`, 10+i) },
		s.Shows("quota/q", "{.status.used}", `{"count/widgets.lab.example":"2"}`))
	s.Delete("widget/a")
	awaitUsed(s, "q", `count/widgets.lab.example: "1"`)
}

// A kind that cannot be listed must not keep the other kinds from being counted.
func TestQuotaWorksWhileOneKindCannotBeListed(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.PrivateWithNode(t)
	crd := s.DefineKind("Gadget")
	s.Create("gadget/stored", "")
	scene.MakeUnlistable(t, s.Cluster, crd)
	s.Manage(t)
	s = s.In(s.Namespace(t))
	s.AddPod("a", scene.PodBody{})
	s.Create("quota/q", `spec: {hard: {pods: "5"}}`)
	awaitUsed(s, "q", `pods: "1"`)
	s.Delete("pod/a")
	awaitUsed(s, "q", `pods: "0"`)
}

func TestQuotaRecountsDevicesAsExtendedResources(t *testing.T) {
	lab.BeyondUpstream(t)
	lab.Since(t, 34)
	s := scene.Shared(t)
	const implicit = `{.status.used.requests\.deviceclass\.resource\.kubernetes\.io/$NS}`
	const extended = `{.status.used.requests\.$NS\.example/card}`
	s.Create("claim/pair", "spec: {devices: {requests: [{name: cards, exactly: {deviceClassName: $NS, count: 2}}]}}")
	s.Create("claim/spare", "spec: {devices: {requests: [{name: cards, exactly: {deviceClassName: $NS}}]}}")
	s.Create("quota/q", `spec: {hard: {requests.$NS.example/card: "9", requests.deviceclass.resource.kubernetes.io/$NS: "9"}}`)
	s.Delete("claim/spare")
	s.Await("quota/q", implicit+" "+extended, "2 0")
	if lab.Minor() >= 36 { // Older servers drop the field.
		s.Create("deviceclass/$NS", "spec: {extendedResourceName: $NS.example/card}")
		s.Await("quota/q", implicit+" "+extended, "2 2")
	}
}

// nudging keeps editing an object until check passes, for the time a manager takes to discover a new kind.
func nudging(s scene.Scene, ref string, edit func(i int) string, check func() error) {
	s.T.Helper()
	i := 0
	lab.Within(s.T, 2*lab.Patience, "the new kind is understood", func() error {
		i++
		s.Patch(ref, edit(i))
		return lab.Poll(time.Second, check)
	})
}
