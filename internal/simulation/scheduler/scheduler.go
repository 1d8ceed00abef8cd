// Package scheduler places pods on the simulated nodes, and marks those that fit nowhere as Unschedulable.
//
// It applies what a pod requires, and ignores what it only prefers. Of the nodes that fit, it takes the one with the fewest pods.
// It stands back for a real scheduler, and for real kubelets.
package scheduler

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/minikcm/minikcm/internal/base/pinning"
	"github.com/minikcm/minikcm/internal/simulation/nodes"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// A Binding is unstructured here, because the answer to its creation is a Status.
var bindings = loop.Typed[*unstructured.Unstructured](loop.API{Version: "v1", Kind: "Binding", Resource: "bindings", Namespaced: true})

// Config holds the scheduler's settings.
type Config struct {
	// Lenient ignores a pod's selectors, affinities, ports and requests, so that one node can stand in for a whole cluster.
	Lenient bool
}

type scheduler struct {
	Config
	pods       *loop.Kind[*corev1.Pod]
	nodes      *loop.Kind[*corev1.Node]
	namespaces *loop.Kind[*corev1.Namespace]
	bindings   *loop.Client[*unstructured.Unstructured]
	storage    storage
	others     *others
	ledger     *ledger
	// verdicts holds the message with which this scheduler has last marked each pod.
	verdicts *loop.Memory[string]
	// bound holds the pods that it has bound. No pass waits for the informer to show a Binding.
	bound *loop.Memory[bool]
}

// Setup watches the pods that have no node, and all that could make room for them.
func (cfg Config) Setup(l *loop.Loop) {
	s := &scheduler{
		Config: cfg, pods: loop.Watch(l, nodes.Pods), nodes: loop.Watch(l, nodes.Resource), namespaces: loop.Watch(l, kinds.Namespaces),
		bindings: loop.Connect(l, bindings), ledger: newLedger(),
	}
	s.verdicts, s.bound = loop.NewMemory[string](s.pods), loop.NewMemory[bool](s.pods)
	queue := loop.NewQueue(l, "simulated_scheduler", s.sync)
	unbound := loop.NewIndex(s.pods, "unbound", func(p *corev1.Pod) []bool {
		if p.Spec.NodeName != "" {
			return nil
		}
		return []bool{verdictOn(p) != ""}
	})
	wake := func(unschedulable bool) {
		for _, pod := range unbound.Get(unschedulable) {
			queue.Add(loop.KeyOf(pod))
		}
	}
	wakeAll := func() {
		wake(true)
		wake(false)
	}
	s.pods.OnChange(func(old, current *corev1.Pod) {
		if s.ledger.follow(old, current) {
			wake(true)
		}
		if current != nil && current.Spec.NodeName == "" {
			queue.Add(loop.KeyOf(current))
		}
	})
	s.nodes.OnLaterChange(func(_, _ *corev1.Node) { wakeAll() })
	s.storage = watchStorage(l, func(namespace string) {
		for _, pod := range slices.Concat(unbound.Get(true), unbound.Get(false)) {
			if namespace == "" || pod.Namespace == namespace {
				queue.Add(loop.KeyOf(pod))
			}
		}
	})
	s.others = watchOthers(l, wakeAll)
}

func (s *scheduler) sync(p *loop.Pass, key loop.Key) error {
	pod, exists := s.pods.Get(key.Namespace, key.Name)
	if !exists || !s.isMine(p, pod) {
		return nil
	}
	volumes, obstacle := s.storage.volumesOf(pod)
	if obstacle != "" {
		return s.markUnschedulable(p, pod, fmt.Sprintf("0/%d nodes are available: %s.", s.nodes.Count(""), obstacle))
	}
	c := candidate{pod: pod, volumes: volumes, lenient: s.Lenient, namespaceLabels: s.labelsOf}
	node, verdict := s.ledger.place(c, s.nodes.List(""))
	if current, _ := s.pods.Get(key.Namespace, key.Name); current != pod {
		// The ledger may have heard of the pod's end before it was placed. If the pod still needs a node, its change has woken it.
		s.ledger.forget(pod)
		return nil
	}
	if node == nil {
		return s.markUnschedulable(p, pod, verdict)
	}
	if len(volumes.late) > 0 { // The pod keeps its place meanwhile, and its PVCs wake it when they are bound.
		return s.storage.bindLate(p, volumes, node)
	}
	return s.bind(p, pod, node)
}

func (s *scheduler) isMine(p *loop.Pass, pod *corev1.Pod) bool {
	byDefault := pod.Spec.SchedulerName == corev1.DefaultSchedulerName || pod.Spec.SchedulerName == ""
	bound, _ := s.bound.Get(pod)
	if bound || pod.Spec.NodeName != "" || loop.Terminating(pod) || len(pod.Spec.SchedulingGates) > 0 || !byDefault && !s.Lenient {
		return false
	}
	if s.others.schedulerIsThere(p) {
		return false
	}
	if name := pinning.Node(&pod.Spec); name != "" {
		_, simulated := s.nodes.Get("", name)
		return simulated
	}
	return !s.others.kubeletIsThere(p)
}

func (s *scheduler) labelsOf(namespace string) map[string]string {
	if n, exists := s.namespaces.Get("", namespace); exists {
		return n.Labels
	}
	return nil
}

func (s *scheduler) bind(p *loop.Pass, pod *corev1.Pod, node *corev1.Node) error {
	_, err := s.bindings.Create(p, &unstructured.Unstructured{Object: loop.Fields{
		"metadata": loop.Fields{"namespace": pod.Namespace, "name": pod.Name, "uid": string(pod.UID)},
		"target":   loop.Fields{"kind": "Node", "name": node.Name},
	}})
	if err != nil {
		return fmt.Errorf("binding it to %s: %w", node.Name, err)
	}
	s.bound.Set(pod, true)
	s.pods.Event(p, pod, "Scheduled", "Successfully assigned %s/%s to %s", pod.Namespace, pod.Name, node.Name)
	return nil
}

// markUnschedulable leaves another scheduler's verdict alone, or the two would overwrite each other for ever.
func (s *scheduler) markUnschedulable(p *loop.Pass, pod *corev1.Pod, verdict string) error {
	s.ledger.forget(pod)
	own, marked := s.verdicts.Get(pod)
	if stated := verdictOn(pod); stated == verdict || marked && stated != "" && stated != own {
		return nil
	}
	_, err := s.pods.UpdateStatus(p, pod, func(pod *corev1.Pod) {
		c := corev1.PodCondition{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: verdict,
			LastTransitionTime: metav1.NewTime(p.Now()), ObservedGeneration: pod.Generation,
		}
		i := slices.IndexFunc(pod.Status.Conditions, func(other corev1.PodCondition) bool { return other.Type == c.Type })
		if i < 0 {
			pod.Status.Conditions = append(pod.Status.Conditions, c)
			return
		}
		c.LastTransitionTime = pod.Status.Conditions[i].LastTransitionTime
		pod.Status.Conditions[i] = c
	})
	if err != nil {
		return fmt.Errorf("marking it as unschedulable: %w", err)
	}
	s.verdicts.Set(pod, verdict)
	s.pods.Warn(p, pod, "FailedScheduling", "%s", verdict)
	return nil
}

// verdictOn returns why a pod is marked as unschedulable, or "".
func verdictOn(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			return c.Message
		}
	}
	return ""
}
