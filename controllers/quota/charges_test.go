package quota

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/minikcm/minikcm/loop/kinds/pod"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	object := new(T)
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func expect(t *testing.T, charge corev1.ResourceList, want string) {
	t.Helper()
	for pair := range strings.FieldsSeq(want) {
		name, amount, _ := strings.Cut(pair, "=")
		if got := charge[corev1.ResourceName(name)]; got.Cmp(resource.MustParse(amount)) != 0 {
			t.Errorf("%s is %s, not as in %q", name, &got, want)
		}
	}
}

func TestSourceOf(t *testing.T) {
	for source, names := range map[string]string{
		"pods":                           "pods count/pods cpu requests.memory limits.ephemeral-storage hugepages-2Mi requests.hugepages-1Gi requests.a.example/gpu",
		"services":                       "services count/services services.nodeports services.loadbalancers",
		"persistentvolumeclaims":         "requests.storage requests.storageclass.storage.k8s.io/requests.storage",
		"resourceclaims.resource.k8s.io": "gpu.deviceclass.resource.k8s.io/devices count/resourceclaims.resource.k8s.io",
		"secrets":                        "secrets count/secrets",
		"widgets.a.example":              "count/widgets.a.example",
		"":                               "limits.a.example/gpu a.example/gpu requests.kubernetes.io/x limits.hugepages-2Mi",
	} {
		for name := range strings.FieldsSeq(names) {
			if got := sourceOf(name).String(); got != source {
				t.Errorf("%s is charged to %q, not %q", name, got, source)
			}
		}
	}
}

func TestPodTotal(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 1, 0, 0, time.UTC)
	const oneCPU, leaving = "containers: [{name: a, resources: {requests: {cpu: 1}}}]", "metadata: {deletionTimestamp: 2030-01-01T00:00:00Z, "
	const hasTwo = "containerStatuses: [{name: a, resources: {requests: {cpu: 2}}}]"
	for text, want := range map[string]string{
		"spec: {overhead: {cpu: 100m}, " + oneCPU + "}":                         "cpu=2200m limits.cpu=0 pods=2",
		"spec: {resources: {requests: {cpu: 3}}, " + oneCPU + "}":               "requests.cpu=6",
		"spec: {" + oneCPU + "}, status: {" + hasTwo + "}":                      "requests.cpu=4",
		"spec: {" + oneCPU + "}, status: {phase: Failed}":                       "cpu=0 pods=0 count/pods=2",
		leaving + "deletionGracePeriodSeconds: 30}, spec: {" + oneCPU + "}":     "cpu=0 pods=0 count/pods=2",
		leaving + "deletionGracePeriodSeconds: 1e18}, spec: {" + oneCPU + "}":   "cpu=2 pods=2",
		"spec: {containers: [{resources: {requests: {memory: 7Ei, cpu: 1n}}}]}": "memory=16140901064495857664 cpu=2n",
		"spec: {containers: [{resources: {requests: {a.example/gpu: 2}}}]}":     "requests.a.example/gpu=4",
	} {
		p := pod.Project(parse[corev1.Pod](t, text))
		for range 2 { // the second would show a change to the cached pod
			total, _ := podTotal([]*pod.Pod{p, p}, now)
			expect(t, total, want)
		}
	}
}

func TestClaimCharges(t *testing.T) {
	expect(t, pvcCharge(parse[corev1.PersistentVolumeClaim](t,
		"spec: {storageClassName: gold, resources: {requests: {storage: 1}}}, status: {allocatedResources: {storage: 2500m}}")),
		"requests.storage=3 gold.storageclass.storage.k8s.io/requests.storage=3 gold.storageclass.storage.k8s.io/persistentvolumeclaims=1")
	expect(t, pvcCharge(parse[corev1.PersistentVolumeClaim](t,
		`metadata: {annotations: {volume.beta.kubernetes.io/storage-class: ""}}, spec: {storageClassName: gold, resources: {requests: {storage: 1}}}`)),
		"requests.storage=1 gold.storageclass.storage.k8s.io/requests.storage=0 gold.storageclass.storage.k8s.io/persistentvolumeclaims=0")
	expect(t, deviceCharge(parse[resourcev1.ResourceClaim](t, `spec: {devices: {requests: [{exactly: {deviceClassName: a, count: 2}},
		{firstAvailable: [{deviceClassName: a, count: 3}, {deviceClassName: a, count: 1}, {deviceClassName: b, allocationMode: All}]}]}}`)),
		"a.deviceclass.resource.k8s.io/devices=5 b.deviceclass.resource.k8s.io/devices=32 count/resourceclaims.resource.k8s.io=1")
}

func TestAVolumeIsInTheScopeOfEachClassThatItHasOrWants(t *testing.T) {
	moving := parse[corev1.PersistentVolumeClaim](t, "spec: {volumeAttributesClassName: fast}, status: {currentVolumeAttributesClassName: slow}")
	for text, want := range map[string][2]bool{
		"operator: In, values: [slow]":          {true, false},
		"operator: NotIn, values: [fast, slow]": {false, true},
		"operator: Exists":                      {true, false},
		"operator: DoesNotExist":                {false, true},
	} {
		s := *parse[scope](t, "scopeName: VolumeAttributesClass, "+text)
		if got := [2]bool{pvcInScope(moving, s), pvcInScope(&corev1.PersistentVolumeClaim{}, s)}; got != want {
			t.Errorf("%s: %v", text, got)
		}
	}
}
