package torture

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
	"github.com/minikcm/minikcm/test/torture/witness"
)

const (
	podQuota = 10
	// perPod is the autoscaler's target, in millicores.
	perPod = 100
)

// TestLoopsTogether puts a Deployment under an autoscaler, a budget and a quota. Its load then rises
// while it is rolled out, one of its nodes fails and another is drained, in an order that the seed decides.
func TestLoopsTogether(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var loads sync.Map // namespace -> millicores, which its serving pods share
	scene.Aggregate(t, r.Cluster, "metrics.k8s.io/v1beta1", "pods", "pods", "PodMetricsList", func(request *http.Request) (items []podMetrics) {
		ns := request.PathValue("ns")
		load, _ := loads.Load(ns)
		sharers := pods(r.witness.View(ns), serving)
		for _, p := range sharers {
			usage := map[string]string{"cpu": fmt.Sprint(load.(int)/len(sharers), "m")}
			items = append(items, podMetrics{metav1.ObjectMeta{Namespace: ns, Name: p.Name}, metav1.Now(), "0s", []containerMetrics{{"app", usage}}})
		}
		return items
	})
	r.start(lab.Subject(), "--horizontal-pod-autoscaler-sync-period=1s", "--horizontal-pod-autoscaler-downscale-stabilization=10s",
		"--horizontal-pod-autoscaler-cpu-initialization-period=0s", "--horizontal-pod-autoscaler-initial-readiness-delay=0s")
	var all sync.WaitGroup
	for i := range 6 {
		all.Go(func() {
			t.Run(fmt.Sprint("storm-", i), func(t *testing.T) {
				tr := r.newTrial(t, &script{})
				together(tr, func(pods int) { loads.Store(tr.name, pods*perPod) })
			})
		})
	}
	all.Wait()
	r.conclude()
}

type podMetrics struct {
	Metadata   metav1.ObjectMeta  `json:"metadata"`
	Timestamp  metav1.Time        `json:"timestamp"`
	Window     string             `json:"window"`
	Containers []containerMetrics `json:"containers"`
}

type containerMetrics struct {
	Name  string            `json:"name"`
	Usage map[string]string `json:"usage"`
}

func together(tr *trial, setLoad func(pods int)) {
	t, d := tr.t, dice(tr.t.Name())
	failing, drained, _ := tr.addNode("a"), tr.addNode("b"), tr.addNode("c")
	setLoad(4)
	tr.create(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: pods}, spec: {hard: {pods: "%d"}}}`, podQuota)
	web := tr.workload("Deployment", "web", template("web", "v1", "", "nodeSelector: {topology.kubernetes.io/zone: $T}, "+impatient), "replicas: 4")
	tr.create("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}}")
	tr.create(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web},
		minReplicas: 2, maxReplicas: 20, metrics: [{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: %dm}}}]}}`, perPod)
	tr.awaitPods(4)
	tr.awaitStill(lull)
	turns := countTurns(tr)
	tr.require(func(v view) error {
		return lab.Want(len(pods(v, living, witness.Running)) <= podQuota, "more pods than the quota allows")
	})

	high := 6 + d.IntN(3)
	events := []func(){
		func() { setLoad(high) },
		func() { setImage(t, web, "v2") },
		func() { tr.Nodes.Silence(failing.GetName()) },
		func() { drained.Patch(t, "spec: {unschedulable: true}") },
	}
	for _, i := range d.Perm(len(events)) {
		events[i]()
		time.Sleep(time.Duration(d.Int64N(int64(3 * time.Second))))
	}
	tr.await("the drain ends, and the failed node's pods are evicted", func(v view) bool {
		for _, pod := range pods(v, living, on(drained.GetName())) {
			_ = tr.evict(pod.Name) // The budget refuses most.
		}
		failed := witness.Find[*corev1.Node](v, failing.GetName())
		return len(failed.Spec.Taints) == 2 && len(pods(v, living, on(drained.GetName()))) == 0 && len(pods(v, living, on(failed.Name))) == 0
	})
	// Until the node is back its pods count against the quota, which may leave no room for the rollout.
	tr.Nodes.Revive(failing.GetName())
	settleAt := func(n int) {
		tr.await(fmt.Sprint("about ", n, " new pods serve"), func(v view) bool {
			size := int(*witness.Find[*appsv1.Deployment](v, "web").Spec.Replicas)
			return size >= n && size <= n+1 && len(pods(v)) == size && len(pods(v, serving, of("v2"))) == size
		})
		tr.awaitStill(12 * time.Second)
	}
	settleAt(high)
	setLoad(3)
	settleAt(3)
	tr.requireNoBreach()
	if n := turns.Load(); n != 1 {
		t.Errorf("the load rose once and fell once, and the size changed its direction %d times", n)
	}
}

func countTurns(tr *trial) *atomic.Int32 {
	var turns atomic.Int32
	falling := false
	tr.witness.Observe(tr.name, func(_ view, c witness.Change) {
		old, _ := c.Old.(*appsv1.Deployment)
		current, _ := c.New.(*appsv1.Deployment)
		if old != nil && current != nil && *old.Spec.Replicas != *current.Spec.Replicas {
			tr.t.Logf("the size goes from %d to %d", *old.Spec.Replicas, *current.Spec.Replicas)
			if falls := *current.Spec.Replicas < *old.Spec.Replicas; falls != falling {
				falling = falls
				turns.Add(1)
			}
		}
	})
	return &turns
}
