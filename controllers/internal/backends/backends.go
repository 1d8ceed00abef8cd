// Package backends holds what the Endpoints, EndpointSlice and mirroring loops share: which pods a Service selects,
// which Services a pod's change concerns, where a pod takes a Service's traffic, and how Endpoints are read.
package backends

import (
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/minikcm/minikcm/controllers/internal/selectors"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// Backends ties Services to pods.
type Backends struct {
	Services *loop.Kind[*corev1.Service]
	Pods     *pod.Kind

	byLabel    loop.Labels[*pod.Pod]
	bySelector *selectors.Follower[*corev1.Service]
}

// Watch declares the caches. Call it in Setup.
func Watch(l *loop.Loop) *Backends {
	b := &Backends{Services: loop.Watch(l, kinds.Services), Pods: loop.Watch(l, pod.Resource)}
	b.byLabel, b.bySelector = loop.ByLabel(b.Pods), selectors.Follow(b.Services, selectorOf)
	return b
}

func selectorOf(s *corev1.Service) *metav1.LabelSelector {
	if !Selects(s) {
		return nil
	}
	return &metav1.LabelSelector{MatchLabels: s.Spec.Selector}
}

// Edited reports whether a Service was changed in a way that may mend a failed write. Services have no generation to tell that.
func Edited(old, current *corev1.Service) bool {
	return old != nil && current != nil &&
		(!maps.Equal(old.Labels, current.Labels) || !maps.Equal(old.Annotations, current.Annotations) || !reflect.DeepEqual(old.Spec, current.Spec))
}

// WakeFor wakes each Service that selects one of the pods, and perhaps others.
func (b *Backends) WakeFor(queue *loop.Queue[loop.Key], pods []*pod.Pod) {
	for namespace, sets := range pod.LabelsByNamespace(pods) {
		for _, key := range b.bySelector.Candidates(namespace, sets) {
			queue.Add(key)
		}
	}
}

// idleBatch is how long the coming or going of a pod that takes no traffic may wait for a change that matters more.
const idleBatch = time.Second

// Wake wakes each Service whose endpoints a pod's change may alter, after the batch period. Call it in Setup.
func (b *Backends) Wake(queue *loop.Queue[loop.Key], batch time.Duration) {
	wake := func(p *pod.Pod, urgent bool) {
		for _, key := range b.bySelector.Selecting(p.Namespace, p.Labels) {
			if s, ok := b.Services.Get(key.Namespace, key.Name); urgent || ok && s.Spec.PublishNotReadyAddresses {
				queue.AddAfter(key, batch)
			} else {
				queue.AddAfter(key, max(batch, idleBatch))
			}
		}
	}
	b.Pods.OnLaterChange(func(old, current *pod.Pod) {
		was, is := listable(old), listable(current)
		relabelled := was && is && old.Meta != current.Meta && !maps.Equal(old.Labels, current.Labels)
		if was && is && !relabelled && sameEndpoint(old, current) {
			return
		}
		urgent := was && old.Ready() && !old.Terminating() || is && current.Ready() && !current.Terminating()
		if was && (relabelled || !is) {
			wake(old, urgent)
		}
		if is {
			wake(current, urgent)
		}
	})
}

// Rest is the pause after a write for a Service with so many pods. Both the pass and
// each proxy's work grow with their number, so a large Service gathers changes for longer.
func Rest(pods int) time.Duration { return min(time.Duration(pods)*2*time.Millisecond, time.Second) }

// listable leaves out a finished pod even if it keeps its address, which may be another pod's by now.
func listable(p *pod.Pod) bool { return p != nil && len(p.IPs) > 0 && !p.Finished() }

func sameEndpoint(a, b *pod.Pod) bool {
	return a.Ready() == b.Ready() && a.Terminating() == b.Terminating() && slices.Equal(a.IPs, b.IPs) && a.NodeName == b.NodeName
}

// Selects reports whether a Service's endpoints come from pods.
func Selects(s *corev1.Service) bool {
	return len(s.Spec.Selector) > 0 && s.Spec.Type != corev1.ServiceTypeExternalName
}

// Of returns a Service's pods that have an address and have not finished, in no particular order. The Service must select.
func (b *Backends) Of(s *corev1.Service) []*pod.Pod {
	pods := b.byLabel.Select(s.Namespace, labels.SelectorFromValidatedSet(s.Spec.Selector))
	return slices.DeleteFunc(pods, func(p *pod.Pod) bool { return !listable(p) })
}
