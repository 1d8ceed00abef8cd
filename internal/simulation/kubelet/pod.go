package kubelet

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/simulation/rules"
)

// surroundings is all that a pod's next status depends on, besides the pod.
type surroundings struct {
	now      time.Time
	hostIP   string
	newPodIP func() string
	rules    rules.Rules
	lacks    lacks
}

// A step is a pod's next status. Writing it brings another pass, so a pod moves on until a step changes nothing.
type step struct {
	status   corev1.PodStatus
	warnings []warning
	wakeAt   time.Time
}

type warning struct{ reason, message string }

// A runner works out one step.
type runner struct {
	surroundings
	step
	pod *corev1.Pod
	// hasSandbox is set from the moment when the pod's volumes are mounted, even if the sandbox has been stopped since.
	hasSandbox bool
	// deletedWhilePending is set for a pod that fails only because it is deleted. A kubelet does not give its conditions the reason PodFailed.
	deletedWhilePending bool
}

func newRunner(pod *corev1.Pod, s surroundings) *runner {
	s.now = s.now.Truncate(time.Second) // The API server would round it, and the next pass must see what this one meant.
	return &runner{surroundings: s, pod: pod, hasSandbox: hasSandbox(pod), step: step{status: *pod.Status.DeepCopy()}}
}

// advance returns the next step of a pod that is neither finished nor being deleted.
func advance(pod *corev1.Pod, s surroundings) step {
	r := newRunner(pod, s)
	switch {
	case !admitted(pod):
		r.admit()
	case r.pastDeadline():
		r.killAll(exitOnSIGTERM)
		r.status.Phase, r.status.Reason = corev1.PodFailed, "DeadlineExceeded"
		r.status.Message = "Pod was active on the node longer than the specified deadline"
	case !r.hasSandbox && s.lacks.volume != "":
		r.warn("FailedMount", s.lacks.volume)
	default:
		r.hasSandbox = true
		r.giveAddress()
		r.runContainers()
	}
	r.setConditions()
	return r.step
}

// stop returns the next step of a pod that has been told to stop at some time.
func stop(pod *corev1.Pod, s surroundings, since time.Time) step {
	r := newRunner(pod, s)
	if !admitted(pod) {
		r.admit()
	}
	exitCode, takes := int32(exitOnSIGTERM), r.timeToStop()
	if takes > 0 && takes >= gracePeriod(pod) {
		exitCode, takes = exitOnSIGKILL, gracePeriod(pod)
	}
	if end := since.Add(takes); s.now.Before(end) {
		r.wakeAt = end
		return r.step
	}
	r.killAll(exitCode)
	r.deletedWhilePending = pod.Status.Phase == corev1.PodPending
	r.status.Phase = finalPhase(r.status.ContainerStatuses)
	r.setConditions()
	return r.step
}

// timeToStop is how long the slowest running container would take to end by itself.
func (r *runner) timeToStop() (longest time.Duration) {
	for _, c := range r.containers() {
		rule, slow := r.rules.ForContainer(r.pod, c.spec, rules.SlowToStop)
		switch {
		case !slow || c.State.Running == nil:
		case rule.After == 0:
			longest = max(longest, gracePeriod(r.pod))
		default:
			longest = max(longest, rule.After)
		}
	}
	return longest
}

// admit gives the first status, in which every container waits.
func (r *runner) admit() {
	reason := "ContainerCreating"
	if len(r.pod.Spec.InitContainers) > 0 {
		reason = "PodInitializing"
	}
	waiting := func(containers []corev1.Container) (statuses []corev1.ContainerStatus) {
		for _, c := range containers {
			state := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
			statuses = append(statuses, corev1.ContainerStatus{Name: c.Name, Image: c.Image, Started: new(false), State: state})
		}
		return statuses
	}
	r.status.StartTime = new(metav1.NewTime(r.now))
	if r.hostIP != "" {
		r.status.HostIP, r.status.HostIPs = r.hostIP, []corev1.HostIP{{IP: r.hostIP}}
	}
	if r.pod.Spec.HostNetwork {
		r.giveAddress()
	}
	r.status.InitContainerStatuses = waiting(r.pod.Spec.InitContainers)
	r.status.ContainerStatuses = waiting(r.pod.Spec.Containers)
}

func (r *runner) pastDeadline() bool {
	if r.pod.Spec.ActiveDeadlineSeconds == nil || r.status.StartTime == nil {
		return false
	}
	return r.reached(r.status.StartTime.Add(timing.Seconds(*r.pod.Spec.ActiveDeadlineSeconds)))
}

// reached reports whether a time has come. If not, it asks for a pass then.
func (r *runner) reached(t time.Time) bool {
	t = t.Add(time.Second - 1).Truncate(time.Second) // The runner's clock has whole seconds.
	if r.now.Before(t) {
		r.wakeAt = timing.Earliest(r.wakeAt, t)
		return false
	}
	return true
}

func (r *runner) giveAddress() {
	if r.status.PodIP != "" {
		return
	}
	r.status.PodIP = r.hostIP
	if !r.pod.Spec.HostNetwork || r.hostIP == "" {
		r.status.PodIP = r.newPodIP()
	}
	r.status.PodIPs = []corev1.PodIP{{IP: r.status.PodIP}}
}

// runContainers starts the init containers in order, and then the others together.
func (r *runner) runContainers() {
	initialized := isTrue(&r.status, corev1.PodInitialized)
	for _, c := range r.containers() {
		r.advanceContainer(c)
		switch {
		case c.role == initContainer && c.endedForGood() && !succeeded(c.ContainerStatus):
			r.endSidecars()
			r.status.Phase = corev1.PodFailed
			return
		case c.role != mainContainer && !initialized && !c.letsNextStart():
			return
		}
	}
	main := slices.DeleteFunc(r.containers(), func(c container) bool { return c.role != mainContainer })
	switch {
	case !slices.ContainsFunc(main, func(c container) bool { return !c.endedForGood() }):
		r.endSidecars()
		r.status.Phase = finalPhase(r.status.ContainerStatuses)
	case !slices.ContainsFunc(main, container.neverStarted):
		r.status.Phase = corev1.PodRunning
	}
}

func (r *runner) endSidecars() {
	for _, c := range r.containers() {
		if c.role == sidecar && c.State.Running != nil {
			r.terminate(c, exitOnSIGTERM, "")
		}
	}
}

// killAll ends every container. One that has never started counts as lost, unless it still waits for an init container.
func (r *runner) killAll(exitCode int32) {
	initializing := len(r.pod.Spec.InitContainers) > 0 && !isTrue(&r.status, corev1.PodInitialized)
	for _, c := range r.containers() {
		switch {
		case c.State.Running != nil:
			r.terminate(c, exitCode, "")
		case c.State.Terminated != nil:
		case c.LastTerminationState.Terminated != nil:
			c.State = c.LastTerminationState
		case initializing:
		default:
			c.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
				ExitCode: exitOnSIGKILL, Reason: "ContainerStatusUnknown", Message: "The container could not be located when the pod was terminated",
			}}
		}
	}
}

func (r *runner) warn(reason, message string) {
	r.warnings = append(r.warnings, warning{reason, message})
}

func finalPhase(statuses []corev1.ContainerStatus) corev1.PodPhase {
	if slices.ContainsFunc(statuses, func(c corev1.ContainerStatus) bool { return !succeeded(&c) }) {
		return corev1.PodFailed
	}
	return corev1.PodSucceeded
}

func admitted(pod *corev1.Pod) bool { return len(pod.Status.ContainerStatuses) > 0 }

// hasSandbox cannot go by the address alone, since a pod on the host's network has that from the start.
func hasSandbox(pod *corev1.Pod) bool {
	if pod.Spec.HostNetwork {
		return isTrue(&pod.Status, corev1.PodReadyToStartContainers)
	}
	return pod.Status.PodIP != ""
}

func finished(pod *corev1.Pod) bool { return isFinal(pod.Status.Phase) }

func isFinal(phase corev1.PodPhase) bool {
	return phase == corev1.PodSucceeded || phase == corev1.PodFailed
}

// allRunning reports whether no container is about to be started.
func allRunning(pod *corev1.Pod) bool {
	running := func(c container) bool {
		return c.State.Running != nil && c.Image == c.spec.Image || c.role == initContainer && succeeded(c.ContainerStatus)
	}
	return admitted(pod) && !slices.ContainsFunc(containersOf(pod, &pod.Status), func(c container) bool { return !running(c) })
}

func gracePeriod(pod *corev1.Pod) time.Duration {
	return timing.Seconds(ptr.Deref(pod.DeletionGracePeriodSeconds, 0))
}
