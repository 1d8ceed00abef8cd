package nodes

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func podHasFailed(t *testing.T, pod scene.Object, disruptionReason string) func() error {
	return func() error {
		p := scene.Read[corev1.Pod](t, pod)
		c := scene.PodCondition(p, corev1.DisruptionTarget)
		return lab.Want(p.Status.Phase == corev1.PodFailed && (disruptionReason == "" || c.Status == corev1.ConditionTrue && c.Reason == disruptionReason),
			"%s %s with %+v", p.Name, p.Status.Phase, c)
	}
}

func TestPodGCFailsAndRemovesPodsThatNoKubeletWillFinish(t *testing.T) {
	c, ns := lab.Shared(t)
	lost := scene.NewPod(t, c, ns, "lost", "web", "", "nodeName: no-such-node")
	lostAndPinned := scene.NewPod(t, c, ns, "lost-and-pinned", "web", scene.Pinned, "nodeName: no-such-node")
	unscheduled := scene.NewPod(t, c, ns, "unscheduled", "web", scene.Pinned, "schedulerName: nobody")
	unscheduled.Delete(t, scene.Background)
	waiting := scene.NewPod(t, c, ns, "waiting", "web", "", "schedulerName: nobody")
	finished := scene.NewPod(t, c, ns, "finished", "lab/exit:0", "", "nodeName: node-0")
	stopping := scene.NewPod(t, c, ns, "stopping", "web", scene.SlowToStop, "nodeName: node-0, terminationGracePeriodSeconds: 1")
	stopping.Delete(t, scene.Background)

	lab.Eventually(t, "the pod deleted before it was scheduled has failed", podHasFailed(t, unscheduled, ""))
	lab.Within(t, 2*lab.Patience, "the pods of the missing node are failed and deleted",
		lab.All(lost.Gone, lostAndPinned.Terminating, podHasFailed(t, lostAndPinned, "DeletionByPodGC")))
	lab.Stays(t, time.Second, "the others are left alone", lab.All(waiting.Intact, finished.Intact, stopping.Terminating))
}

func TestPodGC(t *testing.T) {
	c := scene.Private(t)
	healthy := scene.AddNode(t, c, "healthy", "a")
	_, ns := scene.Manage(t, c, "--terminated-pod-gc-threshold=3")

	t.Run("removes the oldest finished pods beyond the threshold", func(t *testing.T) {
		running, namespaces := podOn(t, c, ns, "running", healthy), []string{ns, c.Namespace(t)}
		var pods []scene.Object
		for i, name := range []string{"m", "z", "a", "x", "b"} {
			pod := scene.NewPod(t, c, namespaces[i%2], name, lab.ImageManual, "", "nodeName: healthy")
			scene.Exit(t, pod, int32(i%2))
			pods = append(pods, pod)
			scene.NextSecond()
		}
		lab.Eventually(t, "the two oldest are gone", lab.All(pods[0].Gone, pods[1].Gone))
		lab.Stays(t, 2*time.Second, "the rest remain", lab.All(running.Intact, pods[2].Intact, pods[3].Intact, pods[4].Intact))
	})

	t.Run("frees terminating pods only on a node that is down and out of service", func(t *testing.T) {
		stuckOn := func(name string, ready corev1.ConditionStatus, outOfService bool) scene.Object {
			node := scene.AddNode(t, c, name, "a")
			pod := scene.NewPod(t, c, ns, name, "web", scene.SlowToStop, "nodeName: "+name)
			c.Nodes.SetCondition(name, corev1.NodeReady, ready)
			if outOfService {
				taint(t, node, corev1.TaintNodeOutOfService)
			} else {
				pod.Delete(t, scene.Background)
			}
			return pod
		}
		up, down := stuckOn("up", corev1.ConditionTrue, true), stuckOn("down", corev1.ConditionFalse, false)
		lab.Eventually(t, "both are terminating", lab.All(up.Terminating, down.Terminating))
		freed := stuckOn("written-off", corev1.ConditionFalse, true)
		lab.Eventually(t, "the pod is gone", freed.Gone)
		lab.Stays(t, 2*time.Second, "the others wait for their kubelets", lab.All(up.Terminating, down.Terminating))
	})
}
