package kubelet

import (
	"fmt"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/internal/simulation/rules"
	"github.com/minikcm/minikcm/loop/looptest"
)

// The scenario suite simulation compares whole histories with a real kubelet's. These tests cover what that record does not reach.

func onePod(spec corev1.PodSpec) *corev1.Pod {
	spec.Containers = []corev1.Container{{Name: "app", Image: "app:1"}}
	return &corev1.Pod{Spec: spec, Status: corev1.PodStatus{Phase: corev1.PodPending}}
}

func under(rule string) surroundings {
	return surroundings{
		now: looptest.Epoch, hostIP: "192.0.2.1", newPodIP: func() string { return "192.0.2.100" },
		rules: rules.Of(rules.Pod, map[string]string{rules.Prefix + "test": rule}),
	}
}

// settle takes steps until one changes nothing, and returns that one.
func settle(t *testing.T, pod *corev1.Pod, s surroundings) step {
	t.Helper()
	for range 10 {
		next := advance(pod, s)
		if reflect.DeepEqual(next.status, pod.Status) {
			return next
		}
		pod.Status = next.status
	}
	t.Fatalf("the status does not settle: %+v", pod.Status)
	return step{}
}

func expectContainer(t *testing.T, pod *corev1.Pod, want string) {
	t.Helper()
	c := &pod.Status.ContainerStatuses[0]
	if got := fmt.Sprintf("%s waiting=%q ready=%t restarts=%d", c.Image, waitingReason(c), c.Ready, c.RestartCount); got != want {
		t.Errorf("the container is %s, want %s", got, want)
	}
}

func TestTheBackOffDoublesUpToFiveMinutes(t *testing.T) {
	pod, s := onePod(corev1.PodSpec{}), under("effect: CrashLoop")
	for i, seconds := range []float64{10, 20, 40, 80, 160, 300, 300} {
		wakeAt := settle(t, pod, s).wakeAt
		expectContainer(t, pod, fmt.Sprintf(`app:1 waiting="CrashLoopBackOff" ready=false restarts=%d`, i+1))
		if pause := wakeAt.Sub(s.now); pause.Seconds() != seconds {
			t.Fatalf("pause %d is %v, want %v s", i+1, pause, seconds)
		}
		s.now = wakeAt
	}
}

func TestAPodOnTheHostsNetworkWaitsForItsVolumes(t *testing.T) {
	pod, s := onePod(corev1.PodSpec{HostNetwork: true}), under("{image: other, effect: CannotPull}")
	s.lacks.volume = "a Secret is missing"
	settle(t, pod, s)
	expectContainer(t, pod, `app:1 waiting="ContainerCreating" ready=false restarts=0`)
	if pod.Status.PodIP != s.hostIP {
		t.Errorf("the pod's address is %q, want the host's", pod.Status.PodIP)
	}
	s.lacks.volume = ""
	settle(t, pod, s)
	expectContainer(t, pod, `app:1 waiting="" ready=true restarts=0`)
}

func TestAContainerRecoversFromAnImageThatCannotBePulled(t *testing.T) {
	pod, s := onePod(corev1.PodSpec{}), under(`{image: "app:2", effect: CannotPull}`)
	for _, change := range []struct{ image, want string }{
		{"app:2", `app:2 waiting="ImagePullBackOff" ready=false restarts=0`},
		{"app:1", `app:1 waiting="" ready=true restarts=0`},
		{"app:2", `app:1 waiting="ImagePullBackOff" ready=false restarts=0`},
		{"app:3", `app:3 waiting="" ready=true restarts=1`},
	} {
		pod.Spec.Containers[0].Image = change.image
		settle(t, pod, s)
		expectContainer(t, pod, change.want)
	}
}
