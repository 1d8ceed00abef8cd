// Package simulation plays the scheduler and one kubelet, for tests that have neither.
//
// It binds pods to its Node, makes them ready, and finishes their deletion. Nothing is ever run,
// and the addresses that it hands out lead nowhere. It may be given a real cluster by mistake, so it leaves all other pods alone.
package simulation

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"sync/atomic"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/minikcm/minikcm/internal/base/pinning"
	"github.com/minikcm/minikcm/loop"
)

var (
	pods = loop.Typed[*corev1.Pod](loop.API{Version: "v1", Kind: "Pod", Resource: "pods", Namespaced: true})
	// Each real kubelet keeps a Lease of its node's name. The Nodes that a test makes by hand have none.
	heartbeats = loop.Metadata(loop.API{Group: coordinationv1.GroupName, Version: "v1", Kind: "Lease", Resource: "leases", Namespaced: true}).
			Where(corev1.NamespaceNodeLease, "")
	// Unstructured, because the answer to a Binding is a Status.
	bindings = loop.Typed[*unstructured.Unstructured](loop.API{Version: "v1", Kind: "Binding", Resource: "bindings", Namespaced: true})
)

type kubelet struct {
	pods       *loop.Kind[*corev1.Pod]
	bindings   *loop.Client[*unstructured.Unstructured]
	heartbeats *loop.Kind[*metav1.PartialObjectMetadata]
	byAddress  loop.Index[*corev1.Pod, string]
	addresses  atomic.Uint32
}

// Setup watches pods, and plays their scheduler and their kubelet.
func Setup(l *loop.Loop) {
	k := &kubelet{pods: loop.Watch(l, pods), bindings: loop.Connect(l, bindings), heartbeats: loop.Watch(l, heartbeats)}
	k.byAddress = loop.NewIndex(k.pods, "simulation/address", func(p *corev1.Pod) []string { return []string{p.Status.PodIP} })
	queue := loop.Reconcile(k.pods, "simulated_pods", k.sync)
	k.heartbeats.OnLaterChange(func(_, current *metav1.PartialObjectMetadata) {
		if current == nil && k.heartbeats.Count("") == 0 {
			for _, pod := range k.pods.List("") {
				queue.Add(loop.KeyOf(pod))
			}
		}
	})
	k.keepNode(l)
}

// nameIsTaken reports whether a real kubelet runs a node that has the simulated one's name.
func (k *kubelet) nameIsTaken() bool {
	_, taken := k.heartbeats.Get(corev1.NamespaceNodeLease, nodeName)
	return taken
}

// owns reports whether a pod is on the simulated node, or should go there.
func owns(pod *corev1.Pod, realKubelets bool) bool {
	if pod.Spec.NodeName != "" {
		return pod.Spec.NodeName == nodeName
	}
	if node := pinning.Node(&pod.Spec); node != "" {
		return node == nodeName
	}
	return !realKubelets
}

func (k *kubelet) sync(p *loop.Pass, pod *corev1.Pod) (err error) {
	switch {
	case k.nameIsTaken(), !owns(pod, k.heartbeats.Count("") > 0):
	case loop.Terminating(pod):
		pod, err = k.pods.UpdateStatus(p, pod, func(pod *corev1.Pod) { stop(pod, metav1.NewTime(p.Now())) })
		if err != nil {
			return err
		}
		if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace > 0 {
			return k.pods.Delete(p, pod, loop.AtOnce())
		}
	case len(pod.Spec.SchedulingGates) > 0:
	case pod.Spec.NodeName == "":
		_, err = k.bindings.Create(p, &unstructured.Unstructured{Object: loop.Fields{
			"metadata": loop.Fields{"namespace": pod.Namespace, "name": pod.Name, "uid": string(pod.UID)},
			"target":   loop.Fields{"kind": "Node", "name": nodeName},
		}})
	case pod.Status.Phase == corev1.PodPending:
		_, err = k.pods.UpdateStatus(p, pod, func(pod *corev1.Pod) { start(pod, k.freeAddress(), metav1.NewTime(p.Now())) })
	}
	return err
}

// freeAddress counts up through 198.18.0.0/15, which is set aside for tests.
func (k *kubelet) freeAddress() string {
	const first, size = 198<<24 | 18<<16, 1 << 17
	for {
		address := netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, first+k.addresses.Add(1)%size))).String()
		if k.byAddress.Count(address) == 0 || k.pods.Count("") >= size {
			return address
		}
	}
}

func start(pod *corev1.Pod, address string, now metav1.Time) {
	s := &pod.Status
	s.Phase, s.StartTime, s.PodIP, s.PodIPs = corev1.PodRunning, &now, address, []corev1.PodIP{{IP: address}}
	s.ContainerStatuses = nil
	for _, c := range pod.Spec.Containers {
		s.ContainerStatuses = append(s.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, Ready: true, Started: new(true), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
	setConditions(s, corev1.ConditionTrue, now, corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady)
}

// stop ends a pod as a signal would, which lets a Job count it.
func stop(pod *corev1.Pod, now metav1.Time) {
	const killedBySIGTERM = 143
	s := &pod.Status
	if s.Phase == corev1.PodSucceeded || s.Phase == corev1.PodFailed {
		return
	}
	s.Phase = corev1.PodFailed
	for i := range s.ContainerStatuses {
		c := &s.ContainerStatuses[i]
		c.Ready, c.State = false, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: killedBySIGTERM, FinishedAt: now}}
	}
	setConditions(s, corev1.ConditionFalse, now, corev1.ContainersReady, corev1.PodReady)
}

func setConditions(s *corev1.PodStatus, status corev1.ConditionStatus, now metav1.Time, kinds ...corev1.PodConditionType) {
	s.Conditions = slices.DeleteFunc(s.Conditions, func(c corev1.PodCondition) bool { return slices.Contains(kinds, c.Type) })
	for _, kind := range kinds {
		s.Conditions = append(s.Conditions, corev1.PodCondition{Type: kind, Status: status, LastTransitionTime: now})
	}
}
