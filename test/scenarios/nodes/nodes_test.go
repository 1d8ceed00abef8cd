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

// taint adds a NoExecute taint and returns its timeAdded.
func taint(t *testing.T, node scene.Object, key string) time.Time {
	t.Helper()
	now := metav1.Now().Rfc3339Copy()
	scene.Edit(t, node, func(n *corev1.Node) {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoExecute, TimeAdded: &now})
	})
	return now.Time
}

const forever = -1

// tolerate is a toleration of a NoExecute taint, as YAML.
func tolerate(key string, seconds int) string {
	if seconds == forever {
		return fmt.Sprintf("{key: %s, operator: Exists, effect: NoExecute}", key)
	}
	return fmt.Sprintf("{key: %s, operator: Exists, effect: NoExecute, tolerationSeconds: %d}", key, seconds)
}

// podOn runs a pod on a node and waits until it is ready.
func podOn(t *testing.T, c *lab.Cluster, ns, name string, node scene.Object, tolerations ...string) scene.Object {
	t.Helper()
	pod := scene.NewPod(t, c, ns, name, "web", "labels: {app: web}",
		fmt.Sprintf("nodeName: %s, tolerations: [%s]", node.GetName(), strings.Join(tolerations, ", ")))
	lab.Eventually(t, "the pod is ready", scene.PodIsReady(t, pod, true))
	return pod
}

const (
	unreachable = corev1.TaintNodeUnreachable
	notReady    = corev1.TaintNodeNotReady
)

// watchNodes is manage with node monitoring sped up.
func watchNodes(t *testing.T, c *lab.Cluster, flags ...string) (*lab.Manager, string) {
	t.Helper()
	return scene.Manage(t, c, append([]string{"--node-monitor-period=1s", fmt.Sprint("--node-monitor-grace-period=", grace)}, flags...)...)
}

// addNodes registers n nodes in a zone.
func addNodes(t *testing.T, c *lab.Cluster, zone string, n int) (nodes []scene.Object) {
	t.Helper()
	for i := range n {
		nodes = append(nodes, scene.AddNode(t, c, fmt.Sprint(zone, "-", i), zone))
	}
	return nodes
}

func silence(c *lab.Cluster, nodes ...scene.Object) {
	for _, node := range nodes {
		c.Nodes.Silence(node.GetName())
	}
}

// hasTaints checks all of a node's taints, given as key:effect.
func hasTaints(t *testing.T, node scene.Object, want ...string) func() error {
	slices.Sort(want)
	return func() error {
		var got []string
		for _, taint := range scene.Read[corev1.Node](t, node).Spec.Taints {
			got = append(got, taint.Key+":"+string(taint.Effect))
		}
		slices.Sort(got)
		return lab.Want(slices.Equal(got, want), "%s tainted %q", node.GetName(), got)
	}
}

// isHealthy holds for a ready node with no taints.
func isHealthy(t *testing.T, node scene.Object) func() error {
	return lab.All(nodeSays(t, node, corev1.NodeReady, corev1.ConditionTrue, "Kubelet"), hasTaints(t, node))
}

// isSpared holds for a silent node whose pods may stay.
func isSpared(t *testing.T, node scene.Object) func() error {
	return hasTaints(t, node, unreachable+":NoSchedule")
}

// evictedAfter waits for a pod's eviction and fails if it comes before a moment.
func evictedAfter(t *testing.T, pod scene.Object, earliest time.Time) {
	t.Helper()
	lab.Within(t, time.Until(earliest)+lab.Patience, pod.GetName()+" is evicted", pod.Evicted)
	if early := time.Until(earliest); early > time.Second {
		t.Fatalf("%s was evicted %v early", pod.GetName(), early)
	}
}
