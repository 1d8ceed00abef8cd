package podrecord

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// A Status is a pod's status without what differs from run to run, such as times, IDs and addresses. It has a line for each fact.
// A line begins with its subject: "phase", "has", "condition", "container", "deleting" or "gone".
type Status string

func (s Status) holds(phrases []string) bool {
	return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(string(s), phrase) })
}

// reduce keeps the order of the conditions and the containers, since a client can see that too.
func reduce(pod *corev1.Pod) Status {
	lines := []string{explained("phase "+string(pod.Status.Phase), pod.Status.Reason, pod.Status.Message)}
	if pod.DeletionTimestamp != nil {
		lines = append(lines, "deleting")
	}
	lines = append(lines, "has"+present(
		field{"startTime", pod.Status.StartTime != nil},
		field{"hostIP", pod.Status.HostIP != ""},
		field{"hostIPs", len(pod.Status.HostIPs) > 0},
		field{"podIP", pod.Status.PodIP != ""},
		field{"podIPs", len(pod.Status.PodIPs) > 0},
		field{"qosClass", pod.Status.QOSClass != ""},
	))
	for _, condition := range pod.Status.Conditions {
		lines = append(lines, explained(fmt.Sprintf("condition %s=%s", condition.Type, condition.Status), condition.Reason, condition.Message))
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		lines = append(lines, reduceContainer(container)...)
	}
	return Status(anonymous(strings.Join(lines, "\n"), pod))
}

func reduceContainer(container corev1.ContainerStatus) []string {
	subject := "container " + container.Name
	lines := []string{
		fmt.Sprintf("%s %s, ready=%t started=%t restarts=%d",
			subject, state(container.State), container.Ready, ptr.Deref(container.Started, false), container.RestartCount),
		fmt.Sprintf("%s has image=%s%s", subject, container.Image,
			present(field{"imageID", container.ImageID != ""}, field{"containerID", container.ContainerID != ""})),
	}
	if waiting := container.State.Waiting; waiting != nil && waiting.Message != "" {
		lines = append(lines, subject+" says "+waiting.Message)
	}
	if terminated := container.State.Terminated; terminated != nil && terminated.Message != "" {
		lines = append(lines, subject+" says "+terminated.Message)
	}
	if container.LastTerminationState != (corev1.ContainerState{}) {
		lines = append(lines, subject+" was "+state(container.LastTerminationState))
	}
	return lines
}

func state(s corev1.ContainerState) string {
	switch {
	case s.Running != nil:
		return "running"
	case s.Terminated != nil:
		return fmt.Sprintf("terminated %s %d", s.Terminated.Reason, s.Terminated.ExitCode)
	case s.Waiting != nil:
		return "waiting " + s.Waiting.Reason
	default:
		return "stateless"
	}
}

func explained(fact, reason, message string) string {
	if reason != "" {
		fact += " " + reason
	}
	if message != "" {
		fact += " (" + message + ")"
	}
	return fact
}

type field struct {
	name string
	set  bool
}

// present names the fields that are set, each after a space.
func present(fields ...field) string {
	var names string
	for _, f := range fields {
		if f.set {
			names += " " + f.name
		}
	}
	return names
}

// anonymous takes the pod's UID and namespace out of a message.
func anonymous(message string, pod *corev1.Pod) string {
	return strings.NewReplacer(string(pod.UID), "UID", pod.Namespace, "NAMESPACE").Replace(message)
}
