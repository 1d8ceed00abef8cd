package workloads

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/lab"
)

func TestDaemonSetFollowsTheNodes(t *testing.T) {
	c := private(t)
	c.Manage(t)

	t.Run("BySelectorAndAffinityAsLabelsChange", func(t *testing.T) {
		s := in(t, c)
		s.kubectl("label", "node", "node-0", "node-1", "disk=ssd")
		s.kubectl("label", "node", "node-1", "gpu=yes")
		s.apply(daemonSet("picky", "v1", "", "nodeSelector: {disk: ssd}",
			"affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: gpu, operator: DoesNotExist}]}]}}}"))
		s.settles("the nodes", "node-0", s.nodes("picky"))
		s.kubectl("label", "node", "node-2", "disk=ssd")
		s.reaches("the nodes", "node-0 node-2", s.nodes("picky"))
		s.kubectl("label", "node", "node-0", "disk-")
		s.reaches("the nodes", "node-2", s.nodes("picky"))
		s.reaches("the status", "desired=1 current=1 updated=1 ready=1 available=1 unavailable=0 misscheduled=0", s.daemonSetCounts("picky"))
	})

	t.Run("NoScheduleKeepsNewPodsOffButLeavesRunningOnes", func(t *testing.T) {
		s := in(t, c)
		s.apply(daemonSet("early", "v1", ""))
		s.reaches("the status", "desired=3 current=3 updated=3 ready=3 available=3 unavailable=0 misscheduled=0", s.daemonSetCounts("early"))
		before := identities(s.pods("early"))
		s.kubectl("taint", "node", "node-0", "reserved=db:NoSchedule")
		s.kubectl("taint", "node", "node-1", "busy:PreferNoSchedule")
		time.Sleep(lab.Quiet) // Nothing shows when the manager has seen the taints.
		s.apply(daemonSet("late", "v1", ""), daemonSet("tolerant", "v1", "", "tolerations: [{key: reserved, value: db}]"))
		s.reaches("the nodes of tolerant", "node-0 node-1 node-2", s.nodes("tolerant"))
		s.settles("the nodes of late", "node-1 node-2", s.nodes("late"))
		s.reconciled("ds/early")
		s.reaches("the status", "desired=2 current=2 updated=2 ready=2 available=2 unavailable=0 misscheduled=1", s.daemonSetCounts("early"))
		s.is("the pods of early", before, identities(s.pods("early")))

		s.kubectl("taint", "node", "node-0", "reserved-")
		s.reaches("the nodes of late", "node-0 node-1 node-2", s.nodes("late"))
		s.kubectl("taint", "node", "node-2", "broken:NoExecute")
		defer s.kubectl("taint", "node", "node-2", "broken-")
		s.settles("the nodes of late", "node-0 node-1", s.nodes("late"))
	})

	t.Run("OntoNewAndCordonedNodesAndOffDeletedOnes", func(t *testing.T) {
		s := in(t, c)
		s.kubectl("cordon", "node-0")
		s.apply(daemonSet("agent", "v1", ""))
		s.reaches("the nodes", "node-0 node-1 node-2", s.nodes("agent"))
		c.Nodes.Add("node-3", nil)
		s.reaches("the status", "desired=4 current=4 updated=4 ready=4 available=4 unavailable=0 misscheduled=0", s.daemonSetCounts("agent"))
		s.kubectl("delete", "node", "node-3")
		// Upstream may notice only when the pod collector removes the node's pod, a minute later.
		lab.Within(t, 2*lab.Patience, "the status counts three nodes", func() error {
			return same(s.daemonSetCounts("agent")(), "desired=3 current=3 updated=3 ready=3 available=3 unavailable=0 misscheduled=0")
		})
	})
}

func TestDaemonSetPodsArePinnedLabelledAndTolerant(t *testing.T) {
	s := shared(t)
	s.apply(daemonSet("agent", "v1", ""), daemonSet("network", "v1", "", "hostNetwork: true"))
	s.rolledOut("ds/agent", "ds/network")
	s.reaches("the nodes", "node-0 node-1 node-2", s.nodes("agent"))
	ds, revision := s.daemonSet("agent"), s.revisions("agent")[0]
	s.controlledBy(&revision, "DaemonSet", ds)
	for _, pod := range s.pods("agent") {
		s.controlledBy(&pod, "DaemonSet", ds)
		s.is("the revision's name", "agent-"+pod.Labels["controller-revision-hash"], revision.Name)
		s.is("the revision's hash label", pod.Labels["controller-revision-hash"], revision.Labels["controller-revision-hash"])
		s.is("pod-template-generation", 1, pod.Labels["pod-template-generation"])
		s.is("PodScheduled, which shows that the scheduler placed it", "True/", conditions(pod.Status.Conditions)["PodScheduled"])
		node := pod.Spec.NodeName
		pod.Spec.NodeName = ""
		s.is("the node in its affinity", node, nodeOf(pod))
	}
	forever := func(app string) string {
		return words(s.pods(app)[0].Spec.Tolerations, func(t corev1.Toleration) string {
			if t.TolerationSeconds != nil || t.Operator != corev1.TolerationOpExists {
				return ""
			}
			return strings.TrimPrefix(t.Key, "node.kubernetes.io/") + ":" + string(t.Effect)
		})
	}
	const pressure, rest = "disk-pressure:NoSchedule memory-pressure:NoSchedule ", "not-ready:NoExecute pid-pressure:NoSchedule unreachable:NoExecute unschedulable:NoSchedule"
	s.is("the tolerations", pressure+rest, forever("agent"))
	s.is("the tolerations with hostNetwork", pressure+"network-unavailable:NoSchedule "+rest, forever("network"))
}

func TestDaemonSetRollsOneNodeAtATime(t *testing.T) {
	s := shared(t)
	s.apply(daemonSet("agent", "v1", ""))
	s.reaches("the status", "desired=3 current=3 updated=3 ready=3 available=3 unavailable=0 misscheduled=0", s.daemonSetCounts("agent"))
	pods := s.alwaysServing("agent", 2)
	s.alwaysPods("agent", "no node runs two pods", func(pods []corev1.Pod) error {
		nodes := strings.Fields(words(where(pods, func(p corev1.Pod) bool { return p.Status.Phase != corev1.PodFailed }), nodeOf))
		return lab.Want(len(slices.Compact(slices.Clone(nodes))) == len(nodes), "%v", nodes)
	})
	s.release("ds/agent", "v2")
	s.reaches("the images", "v2 v2 v2", s.images("agent"))
	s.reaches("the number of pods there have been", 6, pods)
	s.is("the history", "1=v1 2=v2", s.history("agent")())
}

func TestDaemonSetWithMaxSurgeKeepsEveryNodeServed(t *testing.T) {
	s := shared(t)
	s.apply(daemonSet("agent", "v1", "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"))
	s.reaches("the status", "desired=3 current=3 updated=3 ready=3 available=3 unavailable=0 misscheduled=0", s.daemonSetCounts("agent"))
	s.alwaysPods("agent", "every node has a ready pod", func(pods []corev1.Pod) error {
		return same(slices.Compact(strings.Fields(words(where(pods, isServing), nodeOf))), "[node-0 node-1 node-2]")
	})
	s.setImage("ds/agent", lab.ImageManual)
	for _, want := range []string{"lab/manual v1 v1 v1", "lab/manual lab/manual v1 v1", "lab/manual lab/manual lab/manual v1"} {
		s.settles("the images", want, s.images("agent"))
		for _, pod := range where(s.pods("agent"), runs(lab.ImageManual)) {
			s.ready(pod.Name, true)
		}
	}
	s.rolledOut("ds/agent")
	s.reaches("the number of pods", 3, s.podCount("agent"))
}

func TestDaemonSetLosesOneNodeToRepeatedBadUpdatesAndUndoRestartsOnlyThat(t *testing.T) {
	s := shared(t)
	s.apply(daemonSet("agent", "v1", ""))
	s.reaches("the status", "desired=3 current=3 updated=3 ready=3 available=3 unavailable=0 misscheduled=0", s.daemonSetCounts("agent"))
	s.alwaysServing("agent", 2)
	s.setImage("ds/agent", lab.ImageNeverReady)
	s.reaches("the images", "lab/never-ready v1 v1", s.images("agent"))
	healthy := identities(where(s.pods("agent"), runs("v1")))
	for _, attempt := range []string{"2", "3"} {
		s.kubectl("set", "env", "ds/agent", "ATTEMPT="+attempt)
		s.observed("ds/agent")
		s.settles("the status", "desired=3 current=3 updated=1 ready=2 available=2 unavailable=1 misscheduled=0", s.daemonSetCounts("agent"))
	}
	s.kubectl("rollout", "undo", "ds/agent", "--to-revision=1")
	s.rolledOut("ds/agent")
	s.settles("the images", "v1 v1 v1", s.images("agent"))
	s.is("the history", "2=lab/never-ready 3=lab/never-ready 4=lab/never-ready 5=v1", s.history("agent")())
	s.is("the pods that were never updated", healthy, identities(where(s.pods("agent"), func(p corev1.Pod) bool { return strings.Contains(healthy, p.Name) })))
}
