package replicaset

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// The pause doubles with each round of rejected pods. A single rejected pod is replaced at once.
const firstPause, maxPause = time.Second, 5 * time.Minute

// backoff is a pause in the creation of pods.
type backoff struct {
	until        time.Time
	lastRejected *pod.Pod
}

// backoffAfterRejections returns the pause that follows when kubelets have rejected the latest pods, or the zero value.
// Without it, a template that no node admits leaves thousands of failed pods within minutes.
// It is worked out from the failed pods alone, so it holds across restarts.
func backoffAfterRejections(pods []*pod.Pod) backoff {
	var lastAdmitted time.Time
	for _, p := range pods {
		if ran(p) && p.Created.After(lastAdmitted) {
			lastAdmitted = p.Created
		}
	}
	// Pods created in one second make one round, so a single burst that meets a full node costs only the first pause.
	var rounds []int64
	var last *pod.Pod
	for _, p := range pods {
		if p.Phase != corev1.PodFailed || ran(p) || p.Created.Before(lastAdmitted) {
			continue
		}
		rounds = append(rounds, p.Created.Unix())
		if last == nil || p.Created.After(last.Created) {
			last = p
		}
	}
	if len(rounds) <= 1 {
		return backoff{}
	}
	slices.Sort(rounds)
	pause := timing.Pause(len(slices.Compact(rounds)), firstPause, maxPause)
	return backoff{until: last.Created.Add(pause), lastRejected: last}
}

// ran reports whether a node has admitted the pod: it is running, or one of its containers has.
func ran(p *pod.Pod) bool {
	return p.Phase == corev1.PodRunning || p.Phase == corev1.PodSucceeded ||
		slices.ContainsFunc(p.States, func(s pod.ContainerState) bool { return s.Running || s.Exit != nil })
}
