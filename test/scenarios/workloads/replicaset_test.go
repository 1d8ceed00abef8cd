package workloads

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestANewOwnerMakesNoTwinsOfOrphansThatItsCacheShowsOwned(t *testing.T) {
	lab.BeyondUpstream(t)
	c := scene.Private(t)
	proxy := c.NewProxy()
	scene.Manage(t, c, proxy.Flag())
	ns := c.Namespace(t)
	create := func() scene.Object {
		return scene.Create(t, c, ns, `{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web}, spec: {replicas: 2,
  selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: app}]}}}}`)
	}
	old := create()
	lab.Eventually(t, "it has its pods", old.Shows("{.status.replicas}", "2"))
	resume := scene.Stall(t, proxy, "pods")
	old.Delete(t, scene.Orphan)
	lab.Eventually(t, "it is gone", old.Gone)
	heir := create()
	lab.Stays(t, 2*time.Second, "no pod is added", func() error {
		n := len(scene.ListPods(t, c, ns, "app=web"))
		return lab.Want(n == 2, "%d pods", n)
	})
	resume()
	lab.Eventually(t, "its heir adopts them", heir.Shows("{.status.replicas}", "2"))
}

func TestReplicaSetScalesBothWays(t *testing.T) {
	c, ns := lab.Shared(t)
	for _, n := range []int32{3, 7, 1, 0} {
		c.Apply(t, ns, scene.ReplicaSet("web", int(n), "web"))
		lab.Eventually(t, fmt.Sprintf("%d pods are available", n), func() error {
			rs := lab.OK(c.Client.AppsV1().ReplicaSets(ns).Get(t.Context(), "web", metav1.GetOptions{}))(t)
			pods := lab.OK(c.Client.CoreV1().Pods(ns).List(t.Context(), metav1.ListOptions{}))(t).Items
			s := rs.Status
			return lab.Want(len(pods) == int(n) && s.ObservedGeneration == rs.Generation &&
				s.Replicas == n && s.FullyLabeledReplicas == n && s.ReadyReplicas == n && s.AvailableReplicas == n,
				"%d pods and status %+v", len(pods), s)
		})
	}
}

// controls checks that exactly n live pods carry the owner's app label, and that it controls them all.
func controls(t *testing.T, c *lab.Cluster, owner scene.Object, n int) func() error {
	return func() error {
		live, owned := 0, 0
		for _, p := range scene.ListPods(t, c, owner.GetNamespace(), "app="+owner.GetName()) {
			if p.DeletionTimestamp == nil && p.Status.Phase != corev1.PodFailed {
				live++
				if metav1.IsControlledBy(&p, owner) {
					owned++
				}
			}
		}
		return lab.Want(live == n && owned == n, "%d live pods, %d of them owned", live, owned)
	}
}

func TestReplicaSetAdoptsAndReleasesPodsByLabel(t *testing.T) {
	c, ns := lab.Shared(t)
	other := scene.ConfigMap(t, c, ns, "other")
	stray := scene.NewPod(t, c, ns, "stray", "web", "labels: {app: web}, "+scene.OwnedBy(other.Ref()), "")
	taken := scene.NewPod(t, c, ns, "taken", "web", "labels: {app: web}, "+scene.OwnedBy(other.Ref("controller: true")), "")
	canary := scene.NewPod(t, c, ns, "canary", "web", "labels: {app: web, track: canary}", "")
	rs := scene.Create(t, c, ns, `
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}, matchExpressions: [{key: track, operator: NotIn, values: [canary]}]}
  template:
    metadata: {labels: {app: web, made: here}, annotations: {note: kept}}
    spec: {containers: [{name: app, image: web}]}
`)
	status := func(fullyLabeled int32) func() error {
		return func() error {
			s, made := scene.Read[appsv1.ReplicaSet](t, rs).Status, len(scene.ListPods(t, c, ns, "made=here"))
			return lab.Want(s.Replicas == 2 && s.FullyLabeledReplicas == fullyLabeled && made == int(fullyLabeled),
				"%d new pods and status %+v", made, s)
		}
	}
	untouched := lab.All(scene.HasOwners(t, taken, other), scene.HasOwners(t, canary), taken.Intact, canary.Intact, stray.Intact)
	lab.Eventually(t, "the stray is adopted and one pod is added",
		lab.All(scene.HasOwners(t, stray, other, rs), status(1), untouched, scene.HasEvent(t, c, rs, "SuccessfulCreate")))

	want := &metav1.OwnerReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", UID: rs.GetUID(), Controller: ptr.To(true),
		BlockOwnerDeletion: ptr.To(true)}
	made := scene.ListPods(t, c, ns, "made=here")[0]
	if !reflect.DeepEqual(metav1.GetControllerOf(&made), want) || made.GenerateName != "web-" || made.Annotations["note"] != "kept" {
		t.Errorf("the new pod has %+v", made.ObjectMeta)
	}
	if got := metav1.GetControllerOf(scene.Read[corev1.Pod](t, stray)); !reflect.DeepEqual(got, want) {
		t.Errorf("the adopted pod has the controller %+v", got)
	}

	stray.Patch(t, "metadata: {labels: {app: debug}}")
	lab.Eventually(t, "the relabelled pod is released and replaced", lab.All(scene.HasOwners(t, stray, other), status(2), untouched))
}

func TestReplicaSetRemovesTheLeastUsefulPodFirst(t *testing.T) {
	c, ns := lab.Shared(t)
	pod := func(name, image string, cost int, spec string) scene.Object {
		return scene.NewPod(t, c, ns, name, image,
			fmt.Sprintf("labels: {app: web}, annotations: {controller.kubernetes.io/pod-deletion-cost: '%d'}", cost), spec)
	}
	unready := pod("unready", lab.ImageNeverReady, 500, "nodeName: node-0")
	dear := pod("dear", "web", 100, "nodeName: node-0")
	unscheduled := pod("unscheduled", "web", 900, "schedulerName: nobody")
	cheap := pod("cheap", "web", -5, "nodeName: node-0")
	pending := pod("pending", lab.ImageManual, 700, "nodeName: node-0")
	fair := pod("fair", "web", 20, "nodeName: node-0")
	rs := scene.Create(t, c, ns, "%s", scene.ReplicaSet("web", 6, "web"))
	lab.Eventually(t, "all six are adopted", lab.All(controls(t, c, rs, 6), scene.PodIsReady(t, unready, false), func() error {
		s := scene.Read[appsv1.ReplicaSet](t, rs).Status
		return lab.Want(s.ReadyReplicas == 3, "%+v", s)
	}))
	for i, next := range []scene.Object{unscheduled, pending, unready, cheap, fair} {
		rs.Patch(t, "spec: {replicas: %d}", 5-i)
		lab.Eventually(t, next.GetName()+" is the next to go", lab.All(next.Gone, dear.Intact, controls(t, c, rs, 5-i)))
	}
}

func TestReplicaSetCountsPodsAsAvailableAfterMinReadySeconds(t *testing.T) {
	c, ns := lab.Shared(t)
	start := time.Now()
	rs := scene.Create(t, c, ns, "%s", scene.Workload("ReplicaSet", "web", "web", "replicas: 2, minReadySeconds: 3"))
	lab.Eventually(t, "both pods become available with no further event", func() error {
		s := scene.Read[appsv1.ReplicaSet](t, rs).Status
		if s.AvailableReplicas > 0 && time.Since(start) < 2*time.Second {
			t.Fatalf("after only %v the status is %+v", time.Since(start), s)
		}
		return lab.Want(s.ReadyReplicas == 2 && s.AvailableReplicas == 2, "%+v", s)
	})
}

func TestReplicaSetReportsRefusedCreatesWithoutFloodingTheServer(t *testing.T) {
	c, ns := lab.Shared(t)
	namespace := scene.Lookup(t, c, "", "namespaces", ns)
	namespace.Patch(t, "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
	lab.Eventually(t, "pods are refused", func() error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "web"}}}}
		_, err := c.Client.CoreV1().Pods(ns).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return lab.Want(err != nil, "a pod admitted")
	})
	rs := scene.Create(t, c, ns, "%s", scene.ReplicaSet("web", 300, "web"))
	lab.Eventually(t, "the failure is reported", lab.All(scene.HasEvent(t, c, rs, "FailedCreate"), func() error {
		cs := scene.Read[appsv1.ReplicaSet](t, rs).Status.Conditions
		return lab.Want(len(cs) == 1 && cs[0].Type == appsv1.ReplicaSetReplicaFailure && cs[0].Status == corev1.ConditionTrue && cs[0].Reason == "FailedCreate", "%+v", cs)
	}))
	lab.Stays(t, lab.Quiet, "the doomed creates are few", createsAtMost(c, ns, 60))

	rs.Patch(t, "spec: {replicas: 3}")
	namespace.Patch(t, "metadata: {labels: {pod-security.kubernetes.io/enforce: null}}")
	lab.Within(t, 2*lab.Patience, "the pods exist and the condition is removed", lab.All(controls(t, c, rs, 3), func() error {
		cs := scene.Read[appsv1.ReplicaSet](t, rs).Status.Conditions
		return lab.Want(len(cs) == 0, "%+v", cs)
	}))
}

func TestReplicaSetReplacesAFailedOrTerminatingPod(t *testing.T) {
	c, ns := lab.Shared(t)
	rs := scene.Create(t, c, ns, "%s", scene.ReplicaSet("web", 2, "web"))
	lab.Eventually(t, "two pods exist", controls(t, c, rs, 2))
	pods := scene.ListPods(t, c, ns, "")
	failed, stopping := scene.Lookup(t, c, ns, "pods", pods[0].Name), scene.Lookup(t, c, ns, "pods", pods[1].Name)
	lab.Eventually(t, "they are ready", lab.All(scene.PodIsReady(t, failed, true), scene.PodIsReady(t, stopping, true)))

	scene.Exit(t, failed, 1)
	lab.Eventually(t, "the failed pod is replaced but kept", lab.All(controls(t, c, rs, 2), failed.Intact))
	stopping.Patch(t, "metadata: {%s}", scene.SlowToStop)
	stopping.Delete(t, scene.Background)
	lab.Eventually(t, "the terminating pod is replaced", lab.All(controls(t, c, rs, 2), stopping.Terminating))
}

func TestReplicaSetOnAStaleCache(t *testing.T) {
	c := scene.Private(t)
	proxy := c.NewProxy()
	_, ns := scene.Manage(t, c, proxy.Flag())
	lab.Eventually(t, "the manager is at work", controls(t, c, scene.Create(t, c, ns, "%s", scene.ReplicaSet("warm-up", 1, "web")), 1))

	t.Run("does not overshoot", func(t *testing.T) {
		resume := scene.Stall(t, proxy, "pods")
		rs := scene.Create(t, c, ns, "%s", scene.ReplicaSet("web", 5, "web"))
		lab.Eventually(t, "five pods exist", controls(t, c, rs, 5))
		for i := range 3 {
			rs.Patch(t, "metadata: {annotations: {poke: '%d'}}", i)
			lab.Stays(t, time.Second, "five pods exist", controls(t, c, rs, 5))
		}
		resume()
		rs.Patch(t, "spec: {replicas: 6}")
		lab.Eventually(t, "six pods exist", controls(t, c, rs, 6))
	})

	t.Run("starts afresh when recreated under the same name", func(t *testing.T) {
		resume := scene.Stall(t, proxy, "pods")
		first := scene.Create(t, c, ns, "%s", scene.ReplicaSet("again", 3, "web"))
		lab.Eventually(t, "the first has its pods", controls(t, c, first, 3))
		first.Delete(t, scene.Background)
		second := scene.Create(t, c, ns, "%s", scene.ReplicaSet("again", 2, "web"))
		_ = lab.Poll(2*time.Second, controls(t, c, second, 2)) // It may act on the stale cache, or wait.
		resume()
		lab.Eventually(t, "only the pods of the second remain", controls(t, c, second, 2))
		lab.Stays(t, 2*time.Second, "only the pods of the second remain", controls(t, c, second, 2))
	})
}

func createsAtMost(c *lab.Cluster, ns string, most int) func() error {
	return func() error {
		n := podCreates(c, ns)
		return lab.Want(n <= most, "%d creates", n)
	}
}

// podCreates counts the manager's attempts to create a pod in a namespace.
func podCreates(c *lab.Cluster, ns string) (n int) {
	for _, r := range c.Requests(time.Time{}) {
		if r.Verb == "create" && r.ObjectRef.Resource == "pods" && r.ObjectRef.Namespace == ns {
			n++
		}
	}
	return n
}
