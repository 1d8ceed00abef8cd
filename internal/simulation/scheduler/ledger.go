package scheduler

import (
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
)

// A ledger knows which pods take up room on each node. It counts a pod from the moment at which its node is chosen,
// because the next pod is placed before the informer shows that binding.
type ledger struct {
	mu sync.Mutex
	placements
}

type placements struct {
	byPod map[types.UID]placement
	// demanding holds those that have host ports or a required anti-affinity, and so can keep any other pod away.
	demanding map[types.UID]placement
	used      map[string]corev1.ResourceList // by node
}

type placement struct {
	pod      *corev1.Pod
	node     string
	requests corev1.ResourceList
}

func newLedger() *ledger {
	return &ledger{placements: placements{map[types.UID]placement{}, map[types.UID]placement{}, map[string]corev1.ResourceList{}}}
}

// follow takes in a change of a pod, and reports whether a pod that did not fit may fit now.
func (l *ledger) follow(old, current *corev1.Pod) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case current == nil:
		return l.remove(old)
	case current.Status.Phase == corev1.PodSucceeded, current.Status.Phase == corev1.PodFailed:
		return l.remove(current)
	case current.Spec.NodeName == "":
		return false
	case old != nil && old.Spec.NodeName != "" && old.Generation == current.Generation && maps.Equal(old.Labels, current.Labels):
		return false
	default:
		l.remove(current)
		l.add(current, current.Spec.NodeName)
		return true
	}
}

// place chooses a node while no other pod is placed, and keeps room for the pod there.
func (l *ledger) place(c candidate, nodes []*corev1.Node) (node *corev1.Node, verdict string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isBound(c.pod) {
		return nil, ""
	}
	l.remove(c.pod)
	node, verdict = choose(c, nodes, &l.placements)
	if node != nil {
		l.add(c.pod, node.Name)
	}
	return node, verdict
}

// forget gives up the room that was kept for a pod, unless that has been bound since.
func (l *ledger) forget(pod *corev1.Pod) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.isBound(pod) {
		l.remove(pod)
	}
}

func (p *placements) isBound(pod *corev1.Pod) bool {
	placed, found := p.byPod[pod.UID]
	return found && placed.pod.Spec.NodeName != ""
}

func (p *placements) add(pod *corev1.Pod, node string) {
	placed := placement{pod, node, requestsOf(pod)}
	p.byPod[pod.UID] = placed
	if len(hostPorts(pod)) > 0 || len(antiAffinityOf(pod)) > 0 {
		p.demanding[pod.UID] = placed
	}
	p.count(placed, (*resource.Quantity).Add)
}

func (p *placements) remove(pod *corev1.Pod) (found bool) {
	placed, found := p.byPod[pod.UID]
	if found {
		delete(p.byPod, pod.UID)
		delete(p.demanding, pod.UID)
		p.count(placed, (*resource.Quantity).Sub)
	}
	return found
}

func (p *placements) count(placed placement, change func(*resource.Quantity, resource.Quantity)) {
	if p.used[placed.node] == nil {
		p.used[placed.node] = corev1.ResourceList{}
	}
	for name, amount := range placed.requests {
		sum := p.used[placed.node][name]
		change(&sum, amount)
		p.used[placed.node][name] = sum
	}
}

func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return requests
}
