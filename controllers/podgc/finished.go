package podgc

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// thresholdBatchPeriod is for how long changes are gathered, because choosing the surplus sorts all finished pods.
const thresholdBatchPeriod = 5 * time.Second

// finishedPods keeps the number of finished pods to a threshold.
// One pass chooses among all of them and sends no request. Each namespace's pass then deletes those that are its own.
type finishedPods struct {
	*collector
	keep           int
	finished       loop.Index[*pod.Pod, struct{}]
	namespaceQueue *loop.Queue[tenant.Namespace]
	chosen         atomic.Pointer[surplusByNamespace]
}

// A surplusByNamespace holds the pods to delete. It is replaced and never changed, so it needs no lock.
type surplusByNamespace map[tenant.Namespace][]*pod.Pod

func (c *collector) collectFinished(l *loop.Loop, keep int) {
	f := &finishedPods{collector: c, keep: keep}
	f.chosen.Store(&surplusByNamespace{})
	f.finished = loop.NewIndex(c.pods, "finished", func(p *pod.Pod) []struct{} {
		if !countsTowardsThreshold(p) {
			return nil
		}
		return []struct{}{{}}
	})
	f.namespaceQueue = loop.NewQueue(l, "podgc_finished", f.removeSurplus)
	threshold := loop.NewQueue(l, "podgc_threshold", f.choose)
	c.pods.OnChange(func(old, current *pod.Pod) {
		// A pod that goes may bring a chosen one, whose delete has been refused so far, back within the threshold.
		if (countsTowardsThreshold(old) || countsTowardsThreshold(current)) && (f.tooMany() || len(*f.chosen.Load()) > 0) {
			threshold.AddAfter(struct{}{}, thresholdBatchPeriod)
		}
	})
}

// countsTowardsThreshold reports whether a pod, which may be nil, counts towards the threshold.
func countsTowardsThreshold(p *pod.Pod) bool { return p != nil && p.Finished() && !p.Terminating() }

func (f *finishedPods) tooMany() bool { return f.finished.Count(struct{}{}) > f.keep }

func (f *finishedPods) choose(*loop.Pass, struct{}) error {
	chosen := surplusByNamespace{}
	for _, target := range surplus(f.finished.Get(struct{}{}), f.keep) {
		namespace := tenant.Namespace(target.Namespace)
		chosen[namespace] = append(chosen[namespace], target)
	}
	f.chosen.Store(&chosen)
	for namespace := range chosen {
		f.namespaceQueue.Add(namespace)
	}
	return nil
}

// surplus returns the finished pods beyond those to keep: evicted ones first, and then the oldest.
func surplus(pods []*pod.Pod, keep int) []*pod.Pod {
	rank := func(p *pod.Pod) int {
		if p.Phase == corev1.PodFailed && p.Reason == "Evicted" {
			return 0
		}
		return 1
	}
	slices.SortFunc(pods, func(a, b *pod.Pod) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID))
	})
	return pods[:max(len(pods)-keep, 0)]
}

func (f *finishedPods) removeSurplus(p *loop.Pass, namespace tenant.Namespace) error {
	return loop.Parallel((*f.chosen.Load())[namespace], func(chosen *pod.Pod) error {
		target, _ := f.pods.Get(chosen.Namespace, chosen.Name)
		if !countsTowardsThreshold(target) || target.UID != chosen.UID || !f.tooMany() {
			return nil
		}
		tooMany := p.Because("TooManyFinished", loop.Itself, "more pods have finished than --terminated-pod-gc-threshold keeps")
		return f.remove(tooMany, target, false)
	})
}
