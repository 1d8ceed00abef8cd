package takeover

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// Each part ends one manager and starts another, which knows only what is stored.
func TestANewLeaderIsNoHastierThanTheLast(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.PrivateWithNode(t)
	m := scene.ServeMetrics(s)
	// succession runs a part in a fresh namespace. Its function replace ends the manager, makes a change, and waits for the next to work.
	succession := func(name string, flags []string, part func(s scene.Scene, replace func(meanwhile func()))) {
		t.Run(name, func(t *testing.T) {
			manager := s.Manage(t, flags...)
			part(scene.At(t, s.Cluster, s.Namespace(t)), func(meanwhile func()) {
				manager.Kill()
				meanwhile()
				manager = s.Manage(t, flags...)
				s.Namespace(t)
			})
		})
	}
	const attached = "{.status.attached}"
	mounted := func(s scene.Scene, name string) {
		s.AddStorageNode(name)
		s.AddBoundPVC(name, scene.Disk{})
		s.AddPod(name, scene.PodBody{Node: "$NS-" + name, Spec: scene.Mounts(name)})
		s.Attach(name, name)
	}
	removePod := func(s scene.Scene, name string) { s.Do("delete", "pod/"+name, "--force", "--grace-period=0") }

	succession("a disk stays on a deleted Node", nil, func(s scene.Scene, replace func(func())) {
		for _, name := range []string{"deleted", "control"} {
			mounted(s, name)
		}
		s.Nodes.Silence(s.NS + "-deleted")
		s.Delete("node/$NS-deleted")
		removePod(s, "deleted")
		replace(func() {
			removePod(s, "control")
			s.Unmount("control")
		})
		s.AwaitGone(s.Attachment("control", "control"))
		s.Keep(s.Attachment("deleted", "deleted"), attached, "true")
	})

	succession("an attachment that has lost its volume goes once it is not mounted", nil, func(s scene.Scene, replace func(func())) {
		names := []string{"idle", "mounted", "needed"}
		for _, name := range names {
			mounted(s, name)
		}
		replace(func() {
			for _, name := range names {
				s.Delete("pv/$NS-" + name)
				s.Patch("pv/$NS-"+name, "metadata: {finalizers: null}")
				s.Patch("node/$NS-"+name, "status: {volumesAttached: null}", "status") // as after a crash half way through a detach
			}
			removePod(s, "idle")
			removePod(s, "mounted")
			s.Unmount("idle")
			s.Unmount("needed")
		})
		s.AwaitGone(s.Attachment("idle", "idle"))
		lab.Stays(s.T, lab.Quiet, "the others remain", lab.All(
			s.Shows(s.Attachment("mounted", "mounted"), attached, "true"), s.Shows(s.Attachment("needed", "needed"), attached, "true")))
		s.Unmount("mounted")
		s.AwaitGone(s.Attachment("mounted", "mounted"))
	})

	succession("an autoscaler keeps to its policy", []string{scene.FastAutoscaling}, func(s scene.Scene, replace func(func())) {
		s.AddFleet(2)
		m.Set(s, "cpu:app", "*", "500m")
		s.AddHPA("sts/web", "maxReplicas: 9, metrics: ["+scene.HalfTheCPU+"], "+
			"behavior: {scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 600}]}}")
		s.Await("hpa/web", "{.status.currentReplicas} "+scene.Condition("ScalingLimited"), "3 True ScaleUpLimit")
		replace(func() { m.Set(s, "cpu:app", "*", "600m") })
		s.Await("hpa/web", "{.status.currentMetrics[0].resource.current.averageUtilization}", "600")
		s.Keep("sts/web", scene.Replicas, "3")
		s.Patch("hpa/web", "spec: {behavior: {scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 1}]}}}")
		s.Await("sts/web", scene.Replicas, "9")
	})

	succession("two autoscalers of one target stay out of it", []string{scene.FastAutoscaling}, func(s scene.Scene, replace func(func())) {
		s.AddFleet(1)
		m.Set(s, "cpu:app", "*", "50m")
		spec := "maxReplicas: 3, metrics: [" + scene.HalfTheCPU + "]"
		s.AddHPA("sts/web", spec)
		s.Create("hpa/rival", "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: web}, "+spec+"}")
		s.AwaitEach("hpa", "", scene.Condition("ScalingActive"), "False AmbiguousSelector", "False AmbiguousSelector")
		replace(func() { m.Set(s, "cpu:app", "*", "500m") })
		s.Keep("sts/web", scene.Replicas, "1")
		s.Delete("hpa/rival")
		s.Await("sts/web", scene.Replicas, "3")
	})

	slowEviction := []string{"--node-eviction-rate=0.001", "--node-monitor-period=1s"}
	succession("the zone's ration of evictions goes on", slowEviction, func(s scene.Scene, replace func(func())) {
		const evicting = `{.spec.taints[?(@.effect=="NoExecute")].key}`
		for _, name := range []string{"first", "second"} {
			s.Nodes.Add(name, map[string]string{corev1.LabelTopologyZone: "rationed"})
		}
		s.Nodes.Add("elsewhere", map[string]string{corev1.LabelTopologyZone: "other"})
		s.Nodes.SetCondition("first", corev1.NodeReady, corev1.ConditionFalse)
		s.Await("node/first", evicting, corev1.TaintNodeNotReady)
		replace(func() {
			s.Nodes.SetCondition("second", corev1.NodeReady, corev1.ConditionFalse)
			s.Nodes.SetCondition("elsewhere", corev1.NodeReady, corev1.ConditionFalse)
		})
		s.Await("node/elsewhere", evicting, corev1.TaintNodeNotReady)
		s.Keep("node/second", evicting, "")
	})

	// Node lifecycle is off, which stands for its being slower than the eviction.
	t.Run("a standby that is promoted spares a node that recovered while nobody led", func(t *testing.T) {
		flags := []string{"--controllers=taint-eviction-controller,serviceaccount", "--leader-elect=true"}
		s := scene.At(t, s.Cluster, "default")
		lease := func(holder string) {
			s.In("kube-system").Apply(fmt.Sprintf(`{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
				"metadata": {"name": "kube-controller-manager"}, "spec": {"holderIdentity": %q, "leaseDurationSeconds": 3600}}`, holder))
		}
		lease("the-last-leader")
		manager := s.Manage(t, flags...)
		lab.Within(t, lab.Startup, "the standby has filled its caches", func() error {
			_, err := s.Page(manager, "/readyz")
			return err
		})
		added := time.Now().Add(time.Second).UTC().Format(time.RFC3339) // after the standby made contact
		for name, key := range map[string]string{"recovered": corev1.TaintNodeUnreachable, "drained": "drain"} {
			s.Nodes.Add(name, nil)
			toleration := "{key: " + key + ", operator: Exists, effect: NoExecute, tolerationSeconds: 0}"
			s.AddPod(name, scene.PodBody{Node: name, Spec: "tolerations: [" + toleration + "]"})
			s.Patch("node/"+name, fmt.Sprintf("spec: {taints: [{key: %s, effect: NoExecute, timeAdded: %q}]}", key, added))
		}
		lab.Stays(t, lab.Quiet, "the standby evicts nothing", s.Shows("pod/drained", "{.metadata.deletionTimestamp}", ""))
		lease("")
		s.AwaitGone("pod/drained")
		s.Keep("pod/recovered", "{.metadata.deletionTimestamp}", "")
	})
}
