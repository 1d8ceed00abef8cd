package pod

import (
	"fmt"
	"net/http"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/randfill"

	"github.com/minikcm/minikcm/internal/base/protomask"
	"github.com/minikcm/minikcm/internal/runtime/host"
	"github.com/minikcm/minikcm/internal/runtime/stubserver"
	"github.com/minikcm/minikcm/loop"
)

// A field that Project reads but the mask drops would be silently empty in a running manager.
func TestMaskKeepsAllThatIsProjected(t *testing.T) {
	mask, err := protomask.New(reflect.TypeFor[corev1.Pod](), decoded, skipped)
	if err != nil {
		t.Fatal(err)
	}
	project := func(encoded []byte) *Pod {
		whole := &corev1.Pod{}
		if err := whole.Unmarshal(encoded); err != nil {
			t.Fatal(err)
		}
		return Project(whole)
	}
	for seed := range int64(200) {
		var whole corev1.Pod
		randfill.NewWithSeed(seed).NumElements(1, 2).Funcs(
			func(q *resource.Quantity, c randfill.Continue) {
				*q = *resource.NewQuantity(c.Int63n(100), resource.DecimalSI)
			},
			func(p *corev1.ContainerRestartPolicy, _ randfill.Continue) { *p = corev1.ContainerRestartPolicyAlways },
			func(k *corev1.PodConditionType, c randfill.Continue) {
				*k = []corev1.PodConditionType{corev1.PodReady, corev1.PodScheduled, corev1.DisruptionTarget}[c.Intn(3)]
			},
			func(r *corev1.NodeSelectorRequirement, c randfill.Continue) {
				*r = corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{c.String(0)}}
			},
		).Fill(&whole)
		whole.Annotations = map[string]string{corev1.PodDeletionCost: "1", "other": "x"}
		if seed%2 == 0 {
			whole.Spec.NodeName = ""
		}
		encoded, _ := whole.Marshal()
		masked, err := mask.Append(nil, encoded)
		if diff := cmp.Diff(project(encoded), project(masked), cmpopts.EquateEmpty(), cmpopts.IgnoreUnexported(Pod{})); err != nil || diff != "" {
			t.Fatalf("seed %d: error %v, difference:\n%s", seed, err, diff)
		}
		// The second time, the shared parts are remembered.
		for range 2 {
			want := project(masked)
			got, err := decode(encoded)
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreUnexported(Pod{})); err != nil || diff != "" {
				t.Fatalf("seed %d: decode has the error %v, and the difference:\n%s", seed, err, diff)
			}
			if got.Meta != want.Meta || got.Spec != want.Spec || got.Status != want.Status {
				t.Fatalf("seed %d: decode and Project do not share their parts", seed)
			}
		}
	}
}

func TestReplicasShareTheirParts(t *testing.T) {
	replica := func(name string, since int64) *Pod {
		at := metav1.Unix(since, 0)
		return Project(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": "web"}, Annotations: map[string]string{"cni": name}},
			Spec:       corev1.PodSpec{NodeName: name, Hostname: name, Containers: []corev1.Container{{Name: "app"}}},
			Status: corev1.PodStatus{
				PodIP:             name,
				Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: at}},
				ContainerStatuses: []corev1.ContainerStatus{{Name: "app", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: at}}}},
			},
		})
	}
	a, b := replica("a", 100), replica("b", 200)
	if a.Meta != b.Meta || a.Spec != b.Spec || a.Status != b.Status {
		t.Errorf("shared: meta %v, spec %v, status %v", a.Meta == b.Meta, a.Spec == b.Spec, a.Status == b.Status)
	}
	if available, at := b.Available(10, time.Unix(209, 0)); available || !at.Equal(time.Unix(210, 0)) {
		t.Errorf("a second early, the pod has the availability %v, due at %v", available, at)
	}
	if available, _ := b.Available(10, time.Unix(210, 0)); !available {
		t.Error("the pod is not available on time")
	}
}

func TestReplicasThatComeAsJSONShareTheirParts(t *testing.T) {
	const replica = `{"metadata": {"name": "%[1]s", "namespace": "ns", "resourceVersion": "1", "labels": {"app": "web"}},
		"spec": {"containers": [{"name": "app", "volumeMounts": [{"name": "kube-api-access-%[1]s"}]}]},
		"status": {"containerStatuses": [{"name": "app", "containerID": "%[1]s"}]}}`
	server := stubserver.Server(func(*http.Request) (*http.Response, error) {
		items := fmt.Sprintf(replica, "a") + "," + fmt.Sprintf(replica, "b")
		return stubserver.Reply(http.StatusOK, `{"metadata": {"resourceVersion": "1"}, "items": [`+items+`]}`)
	})
	var cache *Kind
	specs := []loop.Spec{{Name: "reader", Setup: func(l *loop.Loop) { cache = loop.Watch(l, Resource) }}}
	config := host.Config{Cluster: server.Connect(t), Clock: clock.RealClock{}, Metrics: prometheus.NewRegistry(), DryRun: &host.Scope{}}
	manager, err := loop.NewManager(t.Context(), specs, config)
	if err != nil {
		t.Fatal(err)
	}
	defer manager.Close()
	if _, err := manager.DryRun(t.Context()); err != nil {
		t.Fatal(err)
	}
	pods := cache.List("ns")
	if len(pods) != 2 || pods[0].Meta != pods[1].Meta || pods[0].Spec != pods[1].Spec || pods[0].Status != pods[1].Status {
		t.Errorf("the pods are %+v and %+v", pods[0], pods[len(pods)-1])
	}
}
