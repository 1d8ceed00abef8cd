package inspect

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// podReasons words what the scheduler and the kubelet have put in a pod's status.
func podReasons(pod *corev1.Pod) (reasons []Reason) {
	describe := fmt.Sprintf("kubectl describe pod %s -n %s", pod.Name, pod.Namespace)
	ready := podCondition(pod, corev1.PodReady)
	switch {
	case pod.DeletionTimestamp != nil, pod.Status.Phase == corev1.PodSucceeded, ready.Status == corev1.ConditionTrue:
		return nil
	case pod.Spec.NodeName == "" && pod.Status.Phase != corev1.PodFailed:
		return []Reason{whyUnscheduled(pod)}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if reason, troubled := containerReason(pod, status); troubled {
			reasons = append(reasons, reason)
		}
	}
	switch failed := pod.Status.Phase == corev1.PodFailed; {
	case failed && (pod.Status.Reason != "" || len(reasons) == 0):
		return append([]Reason{stuckReason(describe, "it has failed", pod.Status.Reason, pod.Status.Message)}, reasons...)
	case len(reasons) == 0:
		return []Reason{stuckReason(describe, "it is not ready on the node "+pod.Spec.NodeName, ready.Reason, ready.Message)}
	}
	return reasons
}

func stuckReason(advice string, parts ...string) Reason {
	return Reason{Text: sentence(parts...), Advice: advice, Stuck: true}
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		return corev1.PodCondition{}
	}
	return pod.Status.Conditions[i]
}

func whyUnscheduled(pod *corev1.Pod) Reason {
	scheduled := podCondition(pod, corev1.PodScheduled)
	advice := "relax what the pod asks of a node, or add a node that suits it"
	switch message := strings.ToLower(scheduled.Message); {
	case len(pod.Spec.SchedulingGates) > 0:
		return stuckReason("check the controller that is to lift it", "the scheduling gate "+pod.Spec.SchedulingGates[0].Name+" holds it")
	case scheduled.Reason == "":
		return stuckReason("check that the scheduler "+pod.Spec.SchedulerName+" is running", "no scheduler has looked at it")
	case strings.Contains(message, "persistentvolumeclaim"), strings.Contains(message, "persistent volume"):
		advice = "get its PVCs bound"
	case strings.Contains(message, "insufficient"), strings.Contains(message, "too many pods"):
		advice = "make room on a node, or lower the pod's requests"
	}
	return stuckReason(advice, "it is not scheduled", scheduled.Reason, scheduled.Message)
}

// containerReason leaves out a termination message, which may be the end of the container's log.
func containerReason(pod *corev1.Pod, c corev1.ContainerStatus) (_ Reason, troubled bool) {
	subject, logs := "the container "+c.Name, fmt.Sprintf("kubectl logs %s -n %s -c %s", pod.Name, pod.Namespace, c.Name)
	waiting, ended, last := c.State.Waiting, c.State.Terminated, c.LastTerminationState.Terminated
	switch {
	case ended != nil && (ended.ExitCode != 0 || ended.Reason == outOfMemory):
		return stuckReason(adviceAfter(ended, logs), subject+" has failed", describeEnd(pod, c.Name, ended)), true
	case waiting != nil && waiting.Reason == "CrashLoopBackOff" && last != nil:
		return stuckReason(adviceAfter(last, logs+" --previous"), subject+" keeps ending", waiting.Reason, describeEnd(pod, c.Name, last)), true
	case waiting != nil && waiting.Reason != "PodInitializing":
		describe := fmt.Sprintf("kubectl describe pod %s -n %s", pod.Name, pod.Namespace)
		return stuckReason(describe, subject+" has not started", waiting.Reason, waiting.Message), true
	case c.State.Running == nil || c.Ready:
		return Reason{}, false
	case last != nil:
		text := subject + " runs but is not ready, after a restart"
		return stuckReason(adviceAfter(last, logs+" --previous"), text, describeEnd(pod, c.Name, last)), true
	case slices.ContainsFunc(pod.Spec.InitContainers, func(spec corev1.Container) bool { return spec.Name == c.Name && spec.RestartPolicy == nil }):
		return stuckReason(logs, "the init container "+c.Name+" has not finished"), true
	default:
		return stuckReason("check its readiness probe, and "+logs, subject+" runs but is not ready"), true
	}
}

const outOfMemory = "OOMKilled"

func describeEnd(pod *corev1.Pod, container string, end *corev1.ContainerStateTerminated) string {
	if end.Reason != outOfMemory {
		return fmt.Sprintf("it exited with the code %d", end.ExitCode)
	}
	for _, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if limit := spec.Resources.Limits.Memory(); spec.Name == container && !limit.IsZero() {
			return fmt.Sprintf("it ran out of memory (OOMKilled), with a limit of %s", limit)
		}
	}
	return "it ran out of memory (OOMKilled), with no limit of its own"
}

func adviceAfter(end *corev1.ContainerStateTerminated, logs string) string {
	if end.Reason == outOfMemory {
		return "give it more memory, or make it use less"
	}
	return logs
}
