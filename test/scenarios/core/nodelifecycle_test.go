package core

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// condemnedAt is the timeAdded of the node's NoExecute taint.
func condemnedAt(t *testing.T, node scene.Object) time.Time {
	t.Helper()
	for _, taint := range scene.Read[corev1.Node](t, node).Spec.Taints {
		if taint.Effect == corev1.TaintEffectNoExecute && taint.TimeAdded != nil {
			return taint.TimeAdded.Time
		}
	}
	t.Fatalf("%s has no NoExecute taint with a timeAdded", node.GetName())
	return time.Time{}
}

func TestNodeLifecycle(t *testing.T) {
	c := scene.Private(t)
	proxy := c.NewProxy()
	witness := addNode(t, c, "witness", "a")
	_, ns := watchNodes(t, c, proxy.Flag(), "--node-eviction-rate=10")

	t.Run("taints a node according to its conditions", func(t *testing.T) {
		node := addNode(t, c, "moody", "a")
		lab.Eventually(t, "the taint that a new node is born with is removed", isHealthy(t, node))
		scene.Edit(t, node, func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}
		})
		const own = "dedicated:NoSchedule"
		for condition, key := range map[corev1.NodeConditionType]string{
			corev1.NodeMemoryPressure:     corev1.TaintNodeMemoryPressure,
			corev1.NodeDiskPressure:       corev1.TaintNodeDiskPressure,
			corev1.NodePIDPressure:        corev1.TaintNodePIDPressure,
			corev1.NodeNetworkUnavailable: corev1.TaintNodeNetworkUnavailable,
		} {
			c.Nodes.SetCondition("moody", condition, corev1.ConditionTrue)
			lab.Eventually(t, key+" is added", hasTaints(t, node, own, key+":NoSchedule"))
			c.Nodes.SetCondition("moody", condition, corev1.ConditionFalse)
		}
		node.Patch(t, "spec: {unschedulable: true}")
		lab.Eventually(t, "the cordon shows", hasTaints(t, node, own, corev1.TaintNodeUnschedulable+":NoSchedule"))
		node.Patch(t, "spec: {unschedulable: false}")
		c.Nodes.SetCondition("moody", corev1.NodeReady, corev1.ConditionFalse)
		lab.Eventually(t, "the node is tainted not-ready", hasTaints(t, node, own, notReady+":NoSchedule", notReady+":NoExecute"))
		silence(c, node)
		lab.Eventually(t, "unreachable takes the place of not-ready", hasTaints(t, node, own, unreachable+":NoSchedule", unreachable+":NoExecute"))
		c.Nodes.Revive("moody")
		lab.Eventually(t, "only the administrator's taint is left", hasTaints(t, node, own))
	})

	t.Run("takes a silent node out of service and lets it come back", func(t *testing.T) {
		node := addNode(t, c, "silent", "a")
		hasty, patient := podOn(t, c, ns, "hasty", node, tolerate(unreachable, 5)), podOn(t, c, ns, "patient", node)
		elsewhere := podOn(t, c, ns, "elsewhere", witness, tolerate(unreachable, 0))
		silence(c, node)
		lab.Stays(t, grace/2, "the node has its grace period", nodeSays(t, node, corev1.NodeReady, corev1.ConditionTrue, "Kubelet"))
		for _, kind := range []corev1.NodeConditionType{corev1.NodeReady, corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
			lab.Eventually(t, string(kind)+" is unknown", nodeSays(t, node, kind, corev1.ConditionUnknown, "NodeStatusUnknown"))
		}
		lab.Eventually(t, "the node is tainted", isCondemned(t, node))
		evictedAfter(t, hasty, condemnedAt(t, node).Add(5*time.Second))
		lab.Eventually(t, "the pods are unready and wait for their kubelet", lab.All(scene.PodIsReady(t, patient, false), patient.Intact, hasty.Terminating, scene.HasEvent(t, c, node, "NodeNotReady")))

		c.Nodes.Revive("silent")
		recovered := lab.All(isHealthy(t, node), scene.PodIsReady(t, patient, true), patient.Intact, isHealthy(t, witness), elsewhere.Intact)
		lab.Eventually(t, "the node has recovered", recovered)
		lab.Stays(t, 2*time.Second, "the node has recovered", recovered)
	})

	// A Lease that looks expired in the cache is read from the API server before it is believed.
	t.Run("BeyondUpstream: is not fooled by a stalled Lease watch", func(t *testing.T) {
		nodes := addNodes(t, c, "a", 2)
		healthy := lab.All(isHealthy(t, witness), isHealthy(t, nodes[0]))
		lab.Eventually(t, "the nodes are healthy", lab.All(healthy, isHealthy(t, nodes[1])))
		scene.Stall(t, proxy, "leases")
		silence(c, nodes[1])
		lab.Stays(t, 2*grace, "the nodes that renew their Leases are healthy", healthy)
		lab.Eventually(t, "the silent node is caught", lab.All(isCondemned(t, nodes[1]), healthy))
	})
}

func TestNodeLifecycleEviction(t *testing.T) {
	c := scene.Private(t)

	t.Run("proceeds at one node every ten seconds", func(t *testing.T) {
		nodes := addNodes(t, c, "a", 7)[:3]
		silence(c, nodes...)
		watchNodes(t, c)
		var times []time.Time
		for _, node := range nodes {
			lab.Eventually(t, "each silent node has its turn", isCondemned(t, node))
			times = append(times, condemnedAt(t, node))
		}
		slices.SortFunc(times, time.Time.Compare)
		if times[1].Sub(times[0]) < 6*time.Second || times[2].Sub(times[1]) < 6*time.Second {
			t.Errorf("the nodes were tainted at %v", times)
		}
	})

	t.Run("stops while every node is silent", func(t *testing.T) {
		nodes := append(addNodes(t, c, "b", 1), addNodes(t, c, "c", 1)...)
		silence(c, nodes...)
		_, ns := watchNodes(t, c, "--node-eviction-rate=10")
		pod := scene.NewPod(t, c, ns, "web", "web", "", "nodeName: b-0, tolerations: ["+tolerate(unreachable, 3)+"]")
		spared := lab.All(isSpared(t, nodes[0]), isSpared(t, nodes[1]), pod.Intact)
		lab.Eventually(t, "both nodes are unreachable", spared)
		lab.Stays(t, 8*time.Second, "nothing is evicted", spared)
		c.Nodes.Revive(nodes[1].GetName())
		lab.Eventually(t, "eviction resumes once a node is back", lab.All(isCondemned(t, nodes[0]), pod.Evicted))
	})

	// The flag takes the place of the 300 seconds that the API server gives a pod for the two node taints.
	t.Run("BeyondUpstream: follows --pod-eviction-timeout", func(t *testing.T) {
		nodes := addNodes(t, c, "d", 2)
		_, ns := watchNodes(t, c, "--pod-eviction-timeout=6s")
		usual := podOn(t, c, ns, "usual", nodes[0])
		long, endless := podOn(t, c, ns, "long", nodes[0], tolerate(unreachable, 600)), podOn(t, c, ns, "endless", nodes[0], tolerate(unreachable, forever))
		silence(c, nodes[0])
		lab.Eventually(t, "the node is tainted", isCondemned(t, nodes[0]))
		evictedAfter(t, usual, condemnedAt(t, nodes[0]).Add(6*time.Second))
		lab.Stays(t, 4*time.Second, "pods with tolerations of their own remain", lab.All(long.Intact, endless.Intact))
	})
}

// Pods are marked from the state of their node, not only at the moment that state changes.
// Upstream gets this right only when it wins a race at start.
func TestNodeLifecycleMarksPodsOnANodeThatWasUnknownBeforeItStartedBeyondUpstream(t *testing.T) {
	c := scene.Private(t)
	nodes := addNodes(t, c, "a", 2)
	scene.Named(t, c, "default", "v1", "ServiceAccount", "default")
	checks := []func() error{isCondemned(t, nodes[0]), scene.PodIsReady(t, podOn(t, c, "default", "fine", nodes[1]), true)}
	for i := range 10 {
		checks = append(checks, scene.PodIsReady(t, podOn(t, c, "default", fmt.Sprint("stranded-", i), nodes[0]), false))
	}
	silence(c, nodes[0])
	c.Nodes.SetCondition(nodes[0].GetName(), corev1.NodeReady, corev1.ConditionUnknown)
	watchNodes(t, c)
	lab.Eventually(t, "the stranded pods are unready", lab.All(checks...))
}
