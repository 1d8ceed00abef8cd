package workloads

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestDaemonSetFollowsTheNodes(t *testing.T) {
	c := scene.PrivateWithScheduler(t)
	c.Manage(t)

	t.Run("BySelectorAndAffinityAsLabelsChange", func(t *testing.T) {
		s := scene.Fresh(t, c)
		s.Do("label", "node", "node-0", "node-1", "disk=ssd")
		s.Do("label", "node", "node-1", "gpu=yes")
		s.Apply(scene.DaemonSet("picky", "v1", "", "nodeSelector: {disk: ssd}",
			"affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: gpu, operator: DoesNotExist}]}]}}}"))
		s.SettleValue("the nodes", "node-0", s.PodNodes("picky"))
		s.Do("label", "node", "node-2", "disk=ssd")
		s.AwaitValue("the nodes", "node-0 node-2", s.PodNodes("picky"))
		s.Do("label", "node", "node-0", "disk-")
		s.AwaitValue("the nodes", "node-2", s.PodNodes("picky"))
		s.AwaitValue("the status", "desired=1 current=1 updated=1 ready=1 available=1 unavailable=0 misscheduled=0", s.DaemonSetCounts("picky"))
	})

	t.Run("NoScheduleKeepsNewPodsOffButLeavesRunningOnes", func(t *testing.T) {
		s := scene.Fresh(t, c)
		s.Apply(scene.DaemonSet("early", "v1", ""))
		s.AwaitValue("the status", "desired=3 current=3 updated=3 ready=3 available=3 unavailable=0 misscheduled=0", s.DaemonSetCounts("early"))
		before := scene.Identities(s.Pods("early"))
		s.Do("taint", "node", "node-0", "reserved=db:NoSchedule")
		s.Do("taint", "node", "node-1", "busy:PreferNoSchedule")
		s.AwaitNodeSeen("node-1")
		s.Apply(scene.DaemonSet("late", "v1", ""), scene.DaemonSet("tolerant", "v1", "", "tolerations: [{key: reserved, value: db}]"))
		s.AwaitValue("the nodes of tolerant", "node-0 node-1 node-2", s.PodNodes("tolerant"))
		s.SettleValue("the nodes of late", "node-1 node-2", s.PodNodes("late"))
		s.AwaitReconcile("ds/early")
		s.AwaitValue("the status", "desired=2 current=2 updated=2 ready=2 available=2 unavailable=0 misscheduled=1", s.DaemonSetCounts("early"))
		s.ExpectValue("the pods of early", before, scene.Identities(s.Pods("early")))

		s.Do("taint", "node", "node-0", "reserved-")
		s.AwaitValue("the nodes of late", "node-0 node-1 node-2", s.PodNodes("late"))
		s.Do("taint", "node", "node-2", "broken:NoExecute")
		defer s.Do("taint", "node", "node-2", "broken-")
		s.SettleValue("the nodes of late", "node-0 node-1", s.PodNodes("late"))
	})

	t.Run("OntoNewAndCordonedNodesAndOffDeletedOnes", func(t *testing.T) {
		s := scene.Fresh(t, c)
		s.Do("cordon", "node-0")
		s.Apply(scene.DaemonSet("agent", "v1", ""))
		s.AwaitValue("the nodes", "node-0 node-1 node-2", s.PodNodes("agent"))
		c.Nodes.Add("node-3", nil)
		s.AwaitValue("the status", "desired=4 current=4 updated=4 ready=4 available=4 unavailable=0 misscheduled=0", s.DaemonSetCounts("agent"))
		s.Do("delete", "node", "node-3")
		// Upstream may notice only when the pod collector removes the node's pod, a minute later.
		lab.Within(t, 2*lab.Patience, "the status counts three nodes", func() error {
			return scene.Same(s.DaemonSetCounts("agent")(), "desired=3 current=3 updated=3 ready=3 available=3 unavailable=0 misscheduled=0")
		})
	})
}

func TestDaemonSetPodsArePinnedLabelledAndTolerant(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.DaemonSet("agent", "v1", ""), scene.DaemonSet("network", "v1", "", "hostNetwork: true"))
	s.AwaitRollout("ds/agent", "ds/network")
	s.AwaitValue("the nodes", "node-0 node-1 node-2", s.PodNodes("agent"))
	ds, revision := s.DaemonSet("agent"), s.Revisions("agent")[0]
	s.ExpectController(&revision, "DaemonSet", ds)
	for _, pod := range s.Pods("agent") {
		s.ExpectController(&pod, "DaemonSet", ds)
		s.ExpectValue("the revision's name", "agent-"+pod.Labels["controller-revision-hash"], revision.Name)
		s.ExpectValue("the revision's hash label", pod.Labels["controller-revision-hash"], revision.Labels["controller-revision-hash"])
		s.ExpectValue("pod-template-generation", 1, pod.Labels["pod-template-generation"])
		s.ExpectValue("PodScheduled, which shows that the scheduler placed it", "True/", scene.Conditions(pod.Status.Conditions)["PodScheduled"])
		node := pod.Spec.NodeName
		pod.Spec.NodeName = ""
		s.ExpectValue("the node in its affinity", node, scene.NodeOf(pod))
	}
	forever := func(app string) string {
		return scene.Words(s.Pods(app)[0].Spec.Tolerations, func(t corev1.Toleration) string {
			if t.TolerationSeconds != nil || t.Operator != corev1.TolerationOpExists {
				return ""
			}
			return strings.TrimPrefix(t.Key, "node.kubernetes.io/") + ":" + string(t.Effect)
		})
	}
	const pressure, rest = "disk-pressure:NoSchedule memory-pressure:NoSchedule ", "not-ready:NoExecute pid-pressure:NoSchedule unreachable:NoExecute unschedulable:NoSchedule"
	s.ExpectValue("the tolerations", pressure+rest, forever("agent"))
	s.ExpectValue("the tolerations with hostNetwork", pressure+"network-unavailable:NoSchedule "+rest, forever("network"))
}

func TestDaemonSetRollsOneNodeAtATime(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.DaemonSet("agent", "v1", ""))
	s.AwaitValue("the status", "desired=3 current=3 updated=3 ready=3 available=3 unavailable=0 misscheduled=0", s.DaemonSetCounts("agent"))
	pods := s.AlwaysServing("agent", 2)
	s.AlwaysPods("agent", "no node runs two pods", func(pods []corev1.Pod) error {
		nodes := strings.Fields(scene.Words(scene.Where(pods,
			func(p corev1.Pod) bool { return p.Status.Phase != corev1.PodFailed }), scene.NodeOf))
		return lab.Want(len(slices.Compact(slices.Clone(nodes))) == len(nodes), "%v", nodes)
	})
	s.RollOut("ds/agent", "v2")
	s.AwaitValue("the images", "v2 v2 v2", s.PodImages("agent"))
	s.AwaitValue("the number of pods there have been", 6, pods)
	s.ExpectValue("the history", "1=v1 2=v2", s.History("agent")())
}

func TestDaemonSetWithMaxSurgeKeepsEveryNodeServed(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.DaemonSet("agent", "v1", "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"))
	s.AwaitValue("the status", "desired=3 current=3 updated=3 ready=3 available=3 unavailable=0 misscheduled=0", s.DaemonSetCounts("agent"))
	s.AlwaysPods("agent", "every node has a ready pod", func(pods []corev1.Pod) error {
		return scene.Same(slices.Compact(strings.Fields(scene.Words(scene.Where(pods, scene.IsServing), scene.NodeOf))),
			"[node-0 node-1 node-2]")
	})
	s.SetImage("ds/agent", lab.ImageManual)
	for _, want := range []string{"lab/manual v1 v1 v1", "lab/manual lab/manual v1 v1", "lab/manual lab/manual lab/manual v1"} {
		s.SettleValue("the images", want, s.PodImages("agent"))
		for _, pod := range scene.Where(s.Pods("agent"), scene.Runs(lab.ImageManual)) {
			s.Report(pod.Name, true)
		}
	}
	s.AwaitRollout("ds/agent")
	s.AwaitValue("the number of pods", 3, s.PodCount("agent"))
}

func TestDaemonSetLosesOneNodeToRepeatedBadUpdatesAndUndoRestartsOnlyThat(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.DaemonSet("agent", "v1", ""))
	s.AwaitValue("the status", "desired=3 current=3 updated=3 ready=3 available=3 unavailable=0 misscheduled=0", s.DaemonSetCounts("agent"))
	s.AlwaysServing("agent", 2)
	s.SetImage("ds/agent", lab.ImageNeverReady)
	s.AwaitValue("the images", "lab/never-ready v1 v1", s.PodImages("agent"))
	healthy := scene.Identities(scene.Where(s.Pods("agent"), scene.Runs("v1")))
	for _, attempt := range []string{"2", "3"} {
		s.Do("set", "env", "ds/agent", "ATTEMPT="+attempt)
		s.AwaitObserved("ds/agent")
		s.SettleValue("the status", "desired=3 current=3 updated=1 ready=2 available=2 unavailable=1 misscheduled=0", s.DaemonSetCounts("agent"))
	}
	s.Do("rollout", "undo", "ds/agent", "--to-revision=1")
	s.AwaitRollout("ds/agent")
	s.SettleValue("the images", "v1 v1 v1", s.PodImages("agent"))
	s.ExpectValue("the history", "2=lab/never-ready 3=lab/never-ready 4=lab/never-ready 5=v1", s.History("agent")())
	s.ExpectValue("the pods that were never updated", healthy,
		scene.Identities(scene.Where(s.Pods("agent"), func(p corev1.Pod) bool { return strings.Contains(healthy, p.Name) })))
}
