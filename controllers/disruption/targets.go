package disruption

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// clearStaleTargets withdraws the DisruptionTarget condition where whoever set it did not go on
// to delete the pod. A Job would otherwise take the pod's later failure for a disruption.
func clearStaleTargets(l *loop.Loop, pods *pod.Kind) {
	queue := loop.NewQueue(l, "stale_pod_disruption", func(p *loop.Pass, key loop.Key) error {
		target, _ := pods.Get(key.Namespace, key.Name)
		if !awaitsDeletion(target) {
			return nil
		}
		if due := target.DisruptionChanged.Add(patience); p.Now().Before(due) {
			p.WakeAt(due)
			return nil
		}
		patch := pod.ConditionPatch(target, pod.Condition{Type: corev1.DisruptionTarget, Status: corev1.ConditionFalse}, "", p.Now())
		patch.IfUnchanged = true
		_, err := pods.Patch(p, target, patch)
		return err
	})
	pods.OnChange(func(_, current *pod.Pod) {
		if awaitsDeletion(current) {
			queue.Add(loop.KeyOf(current))
		}
	})
}

// awaitsDeletion leaves out a pod that its kubelet is ending, which takes no deletion.
func awaitsDeletion(p *pod.Pod) bool {
	if p == nil || !p.Active() {
		return false
	}
	target := p.Condition(corev1.DisruptionTarget)
	return target.Status == corev1.ConditionTrue && target.Reason != corev1.PodReasonTerminationByKubelet
}
