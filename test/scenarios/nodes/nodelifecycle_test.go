package nodes

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestANodeThatRegistersCountsAsHeard(t *testing.T) {
	lab.BeyondUpstream(t)
	c := scene.Private(t)
	sick := scene.AddNode(t, c, "sick", "a")
	c.Nodes.SetCondition("sick", corev1.NodeReady, corev1.ConditionFalse)
	c.Nodes.SetCondition("sick", corev1.NodeDiskPressure, corev1.ConditionTrue)
	c.Manage(t, "--controllers=nodelifecycle", "--node-monitor-period=1s", "--node-monitor-grace-period=1h")
	spared := []string{notReady + ":NoSchedule", corev1.TaintNodeDiskPressure + ":NoSchedule"}
	lab.Within(t, lab.Startup, "the only node is spared", hasTaints(t, sick, spared...))

	// It has no Lease, and never reports again.
	newcomer := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "newcomer"}, Status: lab.NodeStatus("newcomer")}
	lab.OK(c.Client.CoreV1().Nodes().Create(t.Context(), newcomer, metav1.CreateOptions{}))(t)
	lab.Eventually(t, "the sick node is condemned", hasTaints(t, sick, append(spared, notReady+":NoExecute")...))
}

func TestSeriesOfAZoneGoWithIt(t *testing.T) {
	lab.BeyondUpstream(t)
	c := scene.Private(t)
	m, _ := scene.Manage(t, c)
	mentioned := func(want bool) func() error {
		return func() error {
			page, err := c.Page(m, "/metrics")
			if err != nil {
				return err
			}
			series := slices.DeleteFunc(strings.Split(string(page), "\n"), func(line string) bool { return !strings.Contains(line, "passing") })
			return lab.Want(len(series) > 0 == want, "%q", series)
		}
	}
	c.Nodes.Add("only", map[string]string{"topology.kubernetes.io/zone": "passing"})
	lab.Eventually(t, "the zone has series", mentioned(true))
	scene.Lookup(t, c, "", "nodes", "only").Delete(t, scene.Background)
	lab.Eventually(t, "it has none", mentioned(false))
}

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
	witness := scene.AddNode(t, c, "witness", "a")
	_, ns := watchNodes(t, c, proxy.Flag(), "--node-eviction-rate=10")

	t.Run("taints a node according to its conditions", func(t *testing.T) {
		node := scene.AddNode(t, c, "moody", "a")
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
		lab.Eventually(t, "unreachable takes the place of not-ready",
			hasTaints(t, node, own, unreachable+":NoSchedule", unreachable+":NoExecute"))
		c.Nodes.Revive("moody")
		lab.Eventually(t, "only the administrator's taint is left", hasTaints(t, node, own))
	})

	t.Run("takes a silent node out of service and lets it come back", func(t *testing.T) {
		node := scene.AddNode(t, c, "silent", "a")
		hasty, patient := podOn(t, c, ns, "hasty", node, tolerate(unreachable, 5)), podOn(t, c, ns, "patient", node)
		elsewhere := podOn(t, c, ns, "elsewhere", witness, tolerate(unreachable, 0))
		silence(c, node)
		lab.Stays(t, grace/2, "the node has its grace period", nodeSays(t, node, corev1.NodeReady, corev1.ConditionTrue, "Kubelet"))
		for _, kind := range []corev1.NodeConditionType{corev1.NodeReady, corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
			lab.Eventually(t, string(kind)+" is unknown", nodeSays(t, node, kind, corev1.ConditionUnknown, "NodeStatusUnknown"))
		}
		lab.Eventually(t, "the node is tainted", isCondemned(t, node))
		evictedAfter(t, hasty, condemnedAt(t, node).Add(5*time.Second))
		lab.Eventually(t, "the pods are unready and wait for their kubelet", lab.All(scene.PodIsReady(t, patient, false), patient.Intact,
			hasty.Terminating, scene.HasEvent(t, c, node, "NodeNotReady")))

		c.Nodes.Revive("silent")
		recovered := lab.All(isHealthy(t, node), scene.PodIsReady(t, patient, true), patient.Intact, isHealthy(t, witness), elsewhere.Intact)
		lab.Eventually(t, "the node has recovered", recovered)
		lab.Stays(t, 2*time.Second, "the node has recovered", recovered)
	})

	// A Lease that looks expired in the cache is read from the API server before it is believed.
	t.Run("is not fooled by a stalled Lease watch", func(t *testing.T) {
		lab.BeyondUpstream(t)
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

	t.Run("stops while every node is silent", func(t *testing.T) {
		nodes := append(addNodes(t, c, "b", 1), addNodes(t, c, "c", 1)...)
		silence(c, nodes...)
		_, ns := watchNodes(t, c, "--node-eviction-rate=10")
		pod := scene.NewPod(t, c, ns, "web", "web", "", "nodeName: b-0, tolerations: ["+tolerate(unreachable, 0)+"]")
		spared := lab.All(isSpared(t, nodes[0]), isSpared(t, nodes[1]), pod.Intact)
		lab.Eventually(t, "both nodes are unreachable", spared)
		lab.Stays(t, lab.Quiet, "nothing is evicted", spared)
		c.Nodes.Revive(nodes[1].GetName())
		lab.Eventually(t, "eviction resumes once a node is back", lab.All(isCondemned(t, nodes[0]), pod.Evicted))
	})

	// The flag takes the place of the 300 seconds that the API server gives a pod for the two node taints.
	t.Run("follows --pod-eviction-timeout", func(t *testing.T) {
		lab.BeyondUpstream(t)
		nodes := addNodes(t, c, "d", 2)
		_, ns := watchNodes(t, c, "--pod-eviction-timeout=3s")
		usual := podOn(t, c, ns, "usual", nodes[0])
		long, endless := podOn(t, c, ns, "long", nodes[0], tolerate(unreachable, 600)), podOn(t, c, ns, "endless", nodes[0],
			tolerate(unreachable, forever))
		silence(c, nodes[0])
		lab.Eventually(t, "the node is tainted", isCondemned(t, nodes[0]))
		evictedAfter(t, usual, condemnedAt(t, nodes[0]).Add(3*time.Second))
		lab.Stays(t, lab.Quiet, "pods with tolerations of their own remain", lab.All(long.Intact, endless.Intact))
	})
}

// Pods are marked from the state of their node, not only at the moment that state changes.
// Upstream gets this right only when it wins a race at start.
func TestNodeLifecycleMarksPodsOnANodeThatWasUnknownBeforeItStarted(t *testing.T) {
	lab.BeyondUpstream(t)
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

// grace is how long a node may be silent under watchNodes.
const grace = 8 * time.Second

func nodeSays(t *testing.T, node scene.Object, kind corev1.NodeConditionType, status corev1.ConditionStatus, reason string) func() error {
	return func() error {
		conditions := scene.Read[corev1.Node](t, node).Status.Conditions
		return lab.Want(slices.ContainsFunc(conditions, func(c corev1.NodeCondition) bool {
			return c.Type == kind && c.Status == status && c.Reason == reason
		}), "%s with %+v", node.GetName(), conditions)
	}
}

// isCondemned holds for a silent node whose pods are being evicted.
func isCondemned(t *testing.T, node scene.Object) func() error {
	return hasTaints(t, node, unreachable+":NoSchedule", unreachable+":NoExecute")
}
