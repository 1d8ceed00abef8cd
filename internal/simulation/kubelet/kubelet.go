// Package kubelet takes the pods of the simulated nodes through the statuses that a real kubelet reports.
//
// It reads pods, the rules that apply to them, and whether the Secrets, ConfigMaps and PVCs that they name exist.
// It writes their status, one step a pass, and finishes their deletion. Nothing is ever run, and addresses lead nowhere.
package kubelet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/internal/simulation/addresses"
	"github.com/minikcm/minikcm/internal/simulation/nodes"
	"github.com/minikcm/minikcm/internal/simulation/rules"
	"github.com/minikcm/minikcm/loop"
)

type kubelet struct {
	pods      *loop.Kind[*corev1.Pod]
	nodes     *loop.Kind[*corev1.Node]
	rules     rules.Source
	needs     needs
	addresses *addresses.Pool
	memory    *loop.Memory[podMemory]
}

type podMemory struct {
	// reported and attempted are the last status that was seen to be the kubelet's, and the last that it sent.
	reported, attempted summary
	// wasOnSilentNode is set once the node lifecycle loop may have marked the pod as not ready.
	wasOnSilentNode bool
	// stoppingSince is when the kubelet saw the deletion. The deletionTimestamp is on the API server's clock, which cannot be skipped.
	stoppingSince time.Time
}

// Setup watches the pods of the simulated nodes, and all that they wait for.
func Setup(l *loop.Loop) { setup(l) }

// SetupWithoutConfiguration is [Setup] for a copy of a cluster that has no Secrets and no ConfigMaps. It takes all of them to exist.
func SetupWithoutConfiguration(l *loop.Loop) { setup(l).needs.assumed = true }

func setup(l *loop.Loop) *kubelet {
	l.ReportAs("kubelet")
	k := &kubelet{pods: loop.Watch(l, nodes.Pods), nodes: loop.Watch(l, nodes.Resource)}
	k.memory = loop.NewMemory[podMemory](k.pods)
	k.addresses = addresses.ForPods(k.pods)
	queue := loop.Reconcile(k.pods, "simulated_pods", k.sync)
	wake := func(pods []*corev1.Pod) {
		for _, pod := range pods {
			queue.Add(loop.KeyOf(pod))
		}
	}

	byNode := loop.NewIndex(k.pods, "node", func(p *corev1.Pod) []string { return []string{p.Spec.NodeName} })
	k.nodes.OnLaterChange(func(_, node *corev1.Node) {
		if node != nil {
			wake(byNode.Get(node.Name))
		}
	})
	k.rules = rules.Watch(l, func(namespace string) { wake(k.pods.List(namespace)) })
	waiting := loop.NewIndex(k.pods, "waiting", func(p *corev1.Pod) []string {
		if allRunning(p) || finished(p) {
			return nil
		}
		return []string{p.Namespace}
	})
	k.needs = watchNeeds(l, func(namespace string) { wake(waiting.Get(namespace)) })
	rules.WarnOfMalformed(l, k.pods)
	return k
}

func (k *kubelet) sync(p *loop.Pass, pod *corev1.Pod) error {
	node, simulated := k.nodes.Get("", pod.Spec.NodeName)
	switch {
	case !simulated:
		return nil
	case rules.IsSilent(node):
		k.memory.Update(pod, func(m podMemory) podMemory {
			m.wasOnSilentNode = true
			return m
		})
		return nil
	case loop.Terminating(pod):
		return k.stop(p, pod, node)
	case finished(pod), k.takenOver(pod, node):
		return nil
	}
	s, err := k.observe(p, pod, node)
	if err != nil {
		return err
	}
	_, err = k.apply(p, pod, advance(pod, s))
	return err
}

// observe sends no request for a pod whose containers all run.
func (k *kubelet) observe(p *loop.Pass, pod *corev1.Pod, node *corev1.Node) (s surroundings, err error) {
	s = surroundings{now: p.Now(), hostIP: nodes.Address(node), newPodIP: k.addresses.Next}
	inherited := k.rules.Cached(pod.Namespace)
	if admitted(pod) && !allRunning(pod) && !loop.Terminating(pod) {
		inherited, err = k.rules.Live(p, pod.Namespace)
		if err != nil {
			return s, err
		}
		s.lacks, err = k.needs.check(p, pod)
	}
	s.rules = append(rules.Of(rules.Pod, pod.Annotations), inherited...)
	return s, err
}

func (k *kubelet) apply(p *loop.Pass, pod *corev1.Pod, next step) (*corev1.Pod, error) {
	k.memory.Update(pod, func(m podMemory) podMemory {
		m.reported, m.attempted = summarize(&pod.Status), summarize(&next.status)
		return m
	})
	written, err := k.pods.UpdateStatus(p, pod, func(pod *corev1.Pod) { pod.Status = next.status })
	if err != nil {
		return pod, fmt.Errorf("reporting the status: %w", err)
	}
	k.memory.Update(pod, func(m podMemory) podMemory {
		m.reported = m.attempted
		return m
	})
	for _, w := range next.warnings {
		k.pods.Warn(p, pod, w.reason, "%s", w.message)
	}
	p.WakeAt(next.wakeAt)
	return written, nil
}

// stop ends a pod's containers, and then deletes it. It does so also for a pod whose status a test has taken over.
func (k *kubelet) stop(p *loop.Pass, pod *corev1.Pod, node *corev1.Node) error {
	memory := k.memory.Update(pod, func(m podMemory) podMemory {
		if m.stoppingSince.IsZero() {
			m.stoppingSince = p.Now()
		}
		return m
	})
	if !finished(pod) {
		s, err := k.observe(p, pod, node)
		if err != nil {
			return err
		}
		pod, err = k.apply(p, pod, stop(pod, s, memory.stoppingSince))
		if err != nil {
			return err
		}
	}
	if !finished(pod) || gracePeriod(pod) == 0 {
		return nil
	}
	if err := k.pods.Delete(p.Because("Stopped", loop.Itself, "its containers have stopped"), pod, loop.AtOnce()); err != nil {
		return fmt.Errorf("finishing the deletion: %w", err)
	}
	return nil
}

// takenOver reports whether a test has written the pod's status by hand. The kubelet then leaves it as it is.
func (k *kubelet) takenOver(pod *corev1.Pod, node *corev1.Node) bool {
	m, _ := k.memory.Get(pod)
	current := summarize(&pod.Status)
	if m.reported == (summary{}) {
		untouched := !admitted(pod) && pod.Status.Phase == corev1.PodPending
		return !untouched && pod.Status.HostIP != nodes.Address(node) // With that address, an earlier simulation has run it.
	}
	return !slices.ContainsFunc([]summary{m.reported, m.attempted}, func(own summary) bool {
		return own.containers == current.containers && (own.ready == current.ready || m.wasOnSilentNode)
	})
}

// A summary is the part of a status that a test would write to make a pod fail, complete or turn ready.
type summary struct {
	containers string
	ready      bool
}

func summarize(status *corev1.PodStatus) summary {
	var text strings.Builder
	text.WriteString(string(status.Phase))
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		fmt.Fprintln(&text, c.Name, c.Ready, c.RestartCount, c.State.Running != nil, waitingReason(&c))
	}
	return summary{text.String(), isTrue(status, corev1.PodReady)}
}
