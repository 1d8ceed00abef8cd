package cluster

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/lab"
)

// Each part ends one manager and starts another, which knows only what is stored.
func TestANewLeaderIsNoHastierThanTheLastBeyondUpstream(t *testing.T) {
	s := private(t)
	m := serveMetrics(s)
	// succession runs a part in a fresh namespace. Its function replace ends the manager, makes a change, and waits for the next to work.
	succession := func(name string, flags []string, part func(s stage, replace func(meanwhile func()))) {
		t.Run(name, func(t *testing.T) {
			manager := s.Manage(t, flags...)
			part(stage{s.Cluster, t, s.Namespace(t)}, func(meanwhile func()) {
				manager.Kill()
				meanwhile()
				manager = s.Manage(t, flags...)
				s.Namespace(t)
			})
		})
	}
	const attached = "{.status.attached}"
	mounted := func(s stage, name string) {
		s.storageNode(name)
		s.bound(name, disk{})
		s.pod(name, pod{node: "$NS-" + name, spec: mounts(name)})
		s.attach(name, name)
	}
	removePod := func(s stage, name string) { s.Do(s.t, s.ns, "delete", "pod/"+name, "--force", "--grace-period=0") }

	succession("a disk stays on a deleted Node", nil, func(s stage, replace func(func())) {
		for _, name := range []string{"deleted", "control"} {
			mounted(s, name)
		}
		s.Nodes.Silence(s.ns + "-deleted")
		s.remove("node/$NS-deleted")
		removePod(s, "deleted")
		replace(func() {
			removePod(s, "control")
			s.unmount("control")
		})
		s.awaitGone(s.attachment("control", "control"))
		s.keep(s.attachment("deleted", "deleted"), attached, "true")
	})

	succession("an attachment that has lost its volume goes once it is not mounted", nil, func(s stage, replace func(func())) {
		names := []string{"idle", "mounted", "needed"}
		for _, name := range names {
			mounted(s, name)
		}
		replace(func() {
			for _, name := range names {
				s.remove("pv/$NS-" + name)
				s.patch("pv/$NS-"+name, "metadata: {finalizers: null}")
				s.patch("node/$NS-"+name, "status: {volumesAttached: null}", "status") // as after a crash half way through a detach
			}
			removePod(s, "idle")
			removePod(s, "mounted")
			s.unmount("idle")
			s.unmount("needed")
		})
		s.awaitGone(s.attachment("idle", "idle"))
		lab.Stays(s.t, lab.Quiet, "the others remain", lab.All(
			s.is(s.attachment("mounted", "mounted"), attached, "true"), s.is(s.attachment("needed", "needed"), attached, "true")))
		s.unmount("mounted")
		s.awaitGone(s.attachment("mounted", "mounted"))
	})

	succession("an autoscaler keeps to its policy", []string{fastAutoscaling}, func(s stage, replace func(func())) {
		s.fleet(2)
		m.set(s, "cpu:app", "*", "500m")
		s.autoscale("sts/web", "maxReplicas: 9, metrics: ["+halfTheCPU+"], "+
			"behavior: {scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 600}]}}")
		s.await("hpa/web", "{.status.currentReplicas} "+condition("ScalingLimited"), "3 True ScaleUpLimit")
		replace(func() { m.set(s, "cpu:app", "*", "600m") })
		s.await("hpa/web", "{.status.currentMetrics[0].resource.current.averageUtilization}", "600")
		s.keep("sts/web", replicas, "3")
		s.patch("hpa/web", "spec: {behavior: {scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 1}]}}}")
		s.await("sts/web", replicas, "9")
	})

	succession("two autoscalers of one target stay out of it", []string{fastAutoscaling}, func(s stage, replace func(func())) {
		s.fleet(1)
		m.set(s, "cpu:app", "*", "50m")
		spec := "maxReplicas: 3, metrics: [" + halfTheCPU + "]"
		s.autoscale("sts/web", spec)
		s.create("hpa/rival", "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: web}, "+spec+"}")
		s.awaitEach("hpa", "", condition("ScalingActive"), "False AmbiguousSelector", "False AmbiguousSelector")
		replace(func() { m.set(s, "cpu:app", "*", "500m") })
		s.keep("sts/web", replicas, "1")
		s.remove("hpa/rival")
		s.await("sts/web", replicas, "3")
	})

	slowEviction := []string{"--node-eviction-rate=0.001", "--node-monitor-period=1s"}
	succession("the zone's ration of evictions goes on", slowEviction, func(s stage, replace func(func())) {
		const evicting = `{.spec.taints[?(@.effect=="NoExecute")].key}`
		for _, name := range []string{"first", "second"} {
			s.Nodes.Add(name, map[string]string{corev1.LabelTopologyZone: "rationed"})
		}
		s.Nodes.Add("elsewhere", map[string]string{corev1.LabelTopologyZone: "other"})
		s.Nodes.SetCondition("first", corev1.NodeReady, corev1.ConditionFalse)
		s.await("node/first", evicting, corev1.TaintNodeNotReady)
		replace(func() {
			s.Nodes.SetCondition("second", corev1.NodeReady, corev1.ConditionFalse)
			s.Nodes.SetCondition("elsewhere", corev1.NodeReady, corev1.ConditionFalse)
		})
		s.await("node/elsewhere", evicting, corev1.TaintNodeNotReady)
		s.keep("node/second", evicting, "")
	})

	// Node lifecycle is off, which stands for its being slower than the eviction.
	t.Run("a standby that is promoted spares a node that recovered while nobody led", func(t *testing.T) {
		flags := []string{"--controllers=taint-eviction-controller,serviceaccount", "--leader-elect=true"}
		s := stage{s.Cluster, t, "default"}
		lease := func(holder string) {
			s.Apply(t, "kube-system", fmt.Sprintf(`{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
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
			s.pod(name, pod{node: name, spec: "tolerations: [" + toleration + "]"})
			s.patch("node/"+name, fmt.Sprintf("spec: {taints: [{key: %s, effect: NoExecute, timeAdded: %q}]}", key, added))
		}
		lab.Stays(t, lab.Quiet, "the standby evicts nothing", s.is("pod/drained", "{.metadata.deletionTimestamp}", ""))
		lease("")
		s.awaitGone("pod/drained")
		s.keep("pod/recovered", "{.metadata.deletionTimestamp}", "")
	})
}
