package neighbours

import (
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/programs"
	"github.com/minikcm/minikcm/test/scene"
)

const (
	// A detector with this heartbeat writes only its own changes, so it cannot mend what the manager has spoilt.
	noHeartbeat = time.Hour

	taints      = "{range .spec.taints[*]}{.key}:{.effect} {end}"
	unreachable = corev1.TaintNodeUnreachable + ":NoSchedule " + corev1.TaintNodeUnreachable + ":NoExecute"
)

// A watchedNode is the node $NS-a with its detector, in a cluster whose manager goes through a proxy.
type watchedNode struct {
	*detector
	proxy *lab.Proxy
}

func startWatchedNode(t *testing.T, heartbeat time.Duration) watchedNode {
	bin := find(t, programs.NodeProblemDetector)
	c := scene.Private(t)
	proxy := c.NewProxy()
	_, ns := scene.Manage(t, c, proxy.Flag(), "--node-monitor-period=1s", "--node-monitor-grace-period=15s")
	s := scene.At(t, c, ns)
	s.AddStorageNode("a")
	// The manager evicts from no node while all of them are silent, so this one stays healthy.
	s.AddStorageNode("b")
	s.Await("node/$NS-a", taints, "")
	return watchedNode{detector: startDetector(s, bin, "$NS-a", heartbeat), proxy: proxy}
}

// overtake has the detector change its condition while the manager's next write to the node's status is on its way.
// That write was made from a Node without the change. It returns the condition as the detector wrote it.
func (n watchedNode) overtake(provokeWrite func(), change func() string) string {
	n.T.Helper()
	arrived, release := scene.Hold(n.T, n.proxy, func(r *http.Request) bool {
		return r.Method != http.MethodGet && r.URL.Path == n.Expand("/api/v1/nodes/$NS-a/status")
	})
	defer release()
	provokeWrite()
	n.Eventually("the manager writes the node's status", arrived)
	return change()
}

func (n watchedNode) silence() { n.Nodes.Silence(n.Expand("$NS-a")) }

func (n watchedNode) awaitUnreachable() {
	n.T.Helper()
	n.Await(n.node, scene.Condition("Ready"), "Unknown NodeStatusUnknown")
	n.Eventually("the node is tainted as unreachable", func() error {
		return n.SameLines(strings.Fields(n.Read(n.node, taints)), strings.Fields(unreachable))
	})
}

func TestProblemDetectorConditionSurvivesTheManagersWrites(t *testing.T) {
	n := startWatchedNode(t, noHeartbeat)
	reported := n.breakDisk()

	n.AwaitNodeSeen("$NS-a")
	n.Nodes.SetCondition(n.Expand("$NS-a"), corev1.NodeMemoryPressure, corev1.ConditionTrue)
	n.Await(n.node, taints, corev1.TaintNodeMemoryPressure+":NoSchedule")
	n.Expect(n.node, wholeProblem, reported)

	n.AddBoundPVC("data", scene.Disk{})
	n.AddPod("user", scene.PodBody{Node: "$NS-a", Spec: scene.Mounts("data")})
	attachment := n.Attachment("data", "a")
	n.Eventually("there is a VolumeAttachment", n.Exists(attachment))
	reported = n.overtake(func() { n.Patch(attachment, "status: {attached: true}", "status") }, n.mendDisk)
	n.Await(n.node, scene.AttachedVolumes, scene.UniqueName("data"))
	n.Expect(n.node, wholeProblem, reported)

	reported = n.overtake(func() { n.Delete("pod/user") }, n.breakDisk)
	n.Await(n.node, scene.AttachedVolumes, "")
	n.Keep(n.node, wholeProblem, reported)
	expectStockRights(n.Scene)
}

func TestProblemDetectorConditionSurvivesASilentNode(t *testing.T) {
	n := startWatchedNode(t, noHeartbeat)
	reported := n.overtake(n.silence, n.breakDisk)
	n.awaitUnreachable()
	n.Keep(n.node, wholeProblem, reported)

	n.Nodes.Revive(n.Expand("$NS-a"))
	n.Await(n.node, taints, "")
	n.Keep(n.node, wholeProblem, reported)
	expectStockRights(n.Scene)
}

func TestProblemDetectorDoesNotKeepASilentNodeAlive(t *testing.T) {
	n := startWatchedNode(t, time.Second)
	n.breakDisk()
	n.AddPod("resident", scene.PodBody{Node: "$NS-a",
		Spec: "tolerations: [{key: " + corev1.TaintNodeUnreachable + ", operator: Exists, effect: NoExecute, tolerationSeconds: 1}]"})
	n.Await("pod/resident", scene.Phase, "Running")

	n.silence()
	n.awaitUnreachable()
	n.Await("pod/resident", scene.Condition("DisruptionTarget"), "True DeletionByTaintManager")

	last := n.Read(n.node, problemHeartbeat)
	n.Eventually("the detector has written again", func() error {
		return lab.Want(n.Read(n.node, problemHeartbeat) != last, "the heartbeat %s", last)
	})
	n.Keep(n.node, scene.Condition("Ready")+" "+scene.Condition(diskProblem), "Unknown NodeStatusUnknown True DiskIsBroken")
	expectStockRights(n.Scene)
}
