package kubelet

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/simulation/rules"
)

const (
	exitOnSIGKILL, exitOnSIGTERM = 137, 143
	// The first restart comes at once. The later ones wait, unless the container had run for forgivenAfter.
	firstBackOff, longestBackOff, forgivenAfter = 10 * time.Second, 5 * time.Minute, 10 * time.Minute

	crashLoopBackOff = "CrashLoopBackOff"
	errImagePull     = "ErrImagePull"
	imagePullBackOff = "ImagePullBackOff"
)

type role int

const (
	initContainer role = iota
	sidecar
	mainContainer
)

// A container is a spec together with its place in the status that is being made.
type container struct {
	*corev1.ContainerStatus
	spec   *corev1.Container
	role   role
	policy corev1.RestartPolicy
}

func (r *runner) containers() []container { return containersOf(r.pod, &r.status) }

// containersOf returns a pod's containers in the order in which they start. A status that a test has written may lack some.
func containersOf(pod *corev1.Pod, status *corev1.PodStatus) (all []container) {
	add := func(spec *corev1.Container, role role, statuses []corev1.ContainerStatus) {
		c := container{spec: spec, role: role, policy: pod.Spec.RestartPolicy}
		if spec.RestartPolicy != nil {
			c.policy = corev1.RestartPolicy(*spec.RestartPolicy)
		}
		if role == initContainer && ptr.Deref(spec.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			c.role = sidecar
		}
		if i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == spec.Name }); i >= 0 {
			c.ContainerStatus = &statuses[i]
			all = append(all, c)
		}
	}
	for i := range pod.Spec.InitContainers {
		add(&pod.Spec.InitContainers[i], initContainer, status.InitContainerStatuses)
	}
	for i := range pod.Spec.Containers {
		add(&pod.Spec.Containers[i], mainContainer, status.ContainerStatuses)
	}
	return all
}

func (c container) endedForGood() bool {
	switch {
	case c.State.Terminated == nil:
		return false
	case succeeded(c.ContainerStatus):
		return c.role == initContainer || c.policy == corev1.RestartPolicyOnFailure || c.policy == corev1.RestartPolicyNever
	default:
		return c.policy == corev1.RestartPolicyNever
	}
}

func (c container) letsNextStart() bool {
	if c.role == sidecar {
		return ptr.Deref(c.Started, false)
	}
	return succeeded(c.ContainerStatus)
}

func (c container) neverStarted() bool {
	return c.State.Waiting != nil && c.LastTerminationState.Terminated == nil
}

func succeeded(c *corev1.ContainerStatus) bool {
	return c.State.Terminated != nil && c.State.Terminated.ExitCode == 0
}

func waitingReason(c *corev1.ContainerStatus) string {
	if c.State.Waiting == nil {
		return ""
	}
	return c.State.Waiting.Reason
}

func (r *runner) advanceContainer(c container) {
	switch {
	case c.endedForGood():
	case c.State.Running != nil && c.Image != c.spec.Image:
		r.terminate(c, exitOnSIGTERM, "")
		c.LastTerminationState = c.State
		r.start(c)
	case c.State.Running != nil:
		r.run(c)
	case c.State.Terminated != nil:
		c.LastTerminationState = c.State
		r.restart(c)
	case waitingReason(c.ContainerStatus) == crashLoopBackOff:
		r.restart(c)
	default:
		r.start(c)
	}
}

// restart starts a container that has ended, or has it wait out its back-off.
func (r *runner) restart(c container) {
	last := ptr.Deref(c.LastTerminationState.Terminated, corev1.ContainerStateTerminated{})
	pause := timing.Pause(int(c.RestartCount), firstBackOff, longestBackOff)
	if last.FinishedAt.Sub(last.StartedAt.Time) > forgivenAfter || c.Image != c.spec.Image {
		pause = 0
	}
	if r.reached(last.FinishedAt.Add(pause)) {
		r.start(c)
		return
	}
	pod := fmt.Sprintf("%s_%s(%s)", r.pod.Name, r.pod.Namespace, r.pod.UID)
	if c.wait(crashLoopBackOff, fmt.Sprintf("back-off %v restarting failed container=%s pod=%s", pause, c.Name, pod)) {
		r.warn("BackOff", fmt.Sprintf("Back-off restarting failed container %s in pod %s", c.Name, pod))
	}
}

func (r *runner) start(c container) {
	// A container that has run keeps its old image in the status until the new one starts.
	if c.ContainerID == "" {
		c.Image = c.spec.Image
	}
	if rule, cannotPull := r.rules.ForContainer(r.pod, c.spec, rules.CannotPull); cannotPull {
		r.failPull(c, rule)
		return
	}
	if message := r.lacks.configuration[c.Name]; message != "" {
		if c.wait("CreateContainerConfigError", message) {
			r.warn("Failed", "Error: "+message)
		}
		return
	}
	if c.LastTerminationState.Terminated != nil {
		c.RestartCount++
	}
	c.Image = c.spec.Image
	c.ImageID = fmt.Sprintf("%s@sha256:%x", c.Image, sha256.Sum256([]byte(c.Image)))
	c.ContainerID = fmt.Sprintf("simulated://%x", sha256.Sum256(fmt.Append(nil, r.pod.UID, c.Name, c.RestartCount)))
	c.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(r.now)}}

	// A container that ends at once is never reported as running, or a rollout could take it for ready.
	if rule, ends := r.ending(c); ends && rule.After == 0 {
		r.end(c, rule)
		return
	}
	// A probe has its first answer only in the next status.
	c.Started = new(c.spec.StartupProbe == nil)
	c.Ready = *c.Started && c.spec.ReadinessProbe == nil && r.passesProbes(c)
}

// run looks after a container that is running.
func (r *runner) run(c container) {
	rule, ends := r.ending(c)
	switch {
	case ends && r.reached(c.State.Running.StartedAt.Add(rule.After)):
		r.end(c, rule)
	case !ends && c.role == initContainer:
		r.terminate(c, 0, "")
	case !ptr.Deref(c.Started, false):
		c.Started = new(true)
	default:
		r.probeReadiness(c)
	}
}

func (r *runner) probeReadiness(c container) {
	c.Ready = r.passesProbes(c)
	if rule, fails := r.rules.ForContainer(r.pod, c.spec, rules.NeverReady); fails && c.spec.ReadinessProbe != nil {
		r.warn("Unhealthy", fmt.Sprintf("Readiness probe failed: the rule %s says so", rule.Name))
	}
}

func (r *runner) ending(c container) (rules.Rule, bool) {
	return r.rules.ForContainer(r.pod, c.spec, rules.Exit, rules.CrashLoop, rules.OOMKill)
}

func (r *runner) passesProbes(c container) bool {
	_, neverReady := r.rules.ForContainer(r.pod, c.spec, rules.NeverReady)
	return c.role != initContainer && !neverReady
}

func (r *runner) end(c container, rule rules.Rule) {
	reason := ""
	if rule.Effect == rules.OOMKill {
		reason = "OOMKilled"
	}
	r.terminate(c, rule.ExitCode, reason)
}

// terminate ends a running container. Without a reason, it gives the one that goes with the exit code.
func (r *runner) terminate(c container, exitCode int32, reason string) {
	switch {
	case reason != "":
	case exitCode == 0:
		reason = "Completed"
	default:
		reason = "Error"
	}
	c.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: exitCode, Reason: reason, ContainerID: c.ContainerID, StartedAt: c.State.Running.StartedAt, FinishedAt: metav1.NewTime(r.now),
	}}
	c.Started, c.Ready = new(false), c.role == initContainer && exitCode == 0
}

// failPull ends in ImagePullBackOff. A real kubelet goes back and forth between that and ErrImagePull, which a test could not wait for.
func (r *runner) failPull(c container, rule rules.Rule) {
	image := c.spec.Image
	failure := fmt.Sprintf("failed to pull image %q: the rule %s forbids it", image, rule.Name)
	switch reason := waitingReason(c.ContainerStatus); {
	case c.spec.ImagePullPolicy == corev1.PullNever:
		message := fmt.Sprintf("Container image %q is not present with pull policy of Never", image)
		if c.wait("ErrImageNeverPull", message) {
			r.warn("ErrImageNeverPull", message)
			r.warn("Failed", "Error: ErrImageNeverPull")
		}
	case reason == errImagePull, reason == imagePullBackOff:
		if c.wait(imagePullBackOff, fmt.Sprintf("Back-off pulling image %q: %s: %s", image, errImagePull, failure)) {
			r.warn("Failed", "Error: "+imagePullBackOff)
		}
	default:
		c.wait(errImagePull, failure)
		r.warn("Failed", fmt.Sprintf("Failed to pull image %q: %s", image, failure))
		r.warn("Failed", "Error: "+errImagePull)
	}
}

// wait makes a container wait, and reports whether that is news.
func (c container) wait(reason, message string) bool {
	waiting := corev1.ContainerStateWaiting{Reason: reason, Message: message}
	changed := c.State.Waiting == nil || *c.State.Waiting != waiting
	c.State = corev1.ContainerState{Waiting: &waiting}
	c.Started, c.Ready = new(false), false
	return changed
}
