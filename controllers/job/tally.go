package job

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// tally is how the Job stands, with every pod that has ended, whether the status has it yet or not.
type tally struct {
	succeeded, failed int
	// listed holds the pods that the stored status has as uncounted. fresh are the other tracked pods.
	listed map[types.UID]bool
	fresh  []*pod.Pod

	// For an Indexed Job, the indexes that have succeeded and those that have failed for good.
	done, lost indexes
	// lastTry holds, under backoffLimitPerIndex, the failed pod of each index that waits for another.
	// It keeps its finalizer until then, since it alone knows how often the index has failed.
	lastTry map[int]*pod.Pod
}

func (r *run) count() {
	uncounted := ptr.Deref(r.Status.UncountedTerminatedPods, batchv1.UncountedTerminatedPods{})
	r.succeeded, r.failed = int(r.Status.Succeeded)+len(uncounted.Succeeded), int(r.Status.Failed)+len(uncounted.Failed)
	r.listed = map[types.UID]bool{}
	for _, uid := range slices.Concat(uncounted.Succeeded, uncounted.Failed) {
		r.listed[uid] = true
	}
	for _, p := range r.pods {
		if !tracked(p) || r.listed[p.UID] {
			continue
		}
		r.fresh = append(r.fresh, p)
		if p.Phase == corev1.PodSucceeded {
			r.succeeded++
		} else if r.hasFailed(p) && r.countsAsFailure(p) {
			r.failed++
		}
	}
	if indexed(r.Job) {
		r.countIndexes()
	}
}

func (r *run) countsAsFailure(p *pod.Pod) bool {
	if _, known := r.indexOf(p); indexed(r.Job) && !known {
		return false
	}
	action, _ := r.ruleFor(p)
	return action != batchv1.PodFailurePolicyActionIgnore
}

func (r *run) countIndexes() {
	r.done = parseIndexes(r.Status.CompletedIndexes, r.completions())
	r.lost = parseIndexes(ptr.Deref(r.Status.FailedIndexes, ""), r.completions())
	var succeeded, exhausted []int
	r.lastTry = map[int]*pod.Pod{}
	for _, p := range r.fresh {
		switch index, known := r.indexOf(p); {
		case !known || r.closed(index):
		case p.Phase == corev1.PodSucceeded:
			succeeded = append(succeeded, index)
		case r.Spec.BackoffLimitPerIndex == nil || !r.hasFailed(p):
		case r.exhaustsIndex(p):
			exhausted = append(exhausted, index)
		case r.lastTry[index] == nil || tries(p) > tries(r.lastTry[index]):
			r.lastTry[index] = p
		}
	}
	r.done = r.done.with(succeeded)
	r.lost = r.lost.with(slices.DeleteFunc(exhausted, r.done.has))
	r.succeeded = r.done.count()
	for _, p := range r.active {
		if index, known := r.indexOf(p); known {
			delete(r.lastTry, index)
		}
	}
}

func (r *run) closed(index int) bool { return r.done.has(index) || r.lost.has(index) }

func (r *run) exhaustsIndex(p *pod.Pod) bool {
	action, _ := r.ruleFor(p)
	counted, _ := earlierFailures(p)
	return action == batchv1.PodFailurePolicyActionFailIndex ||
		action != batchv1.PodFailurePolicyActionIgnore && counted >= int(*r.Spec.BackoffLimitPerIndex)
}

// record takes each pod one step on its way into the status's counters.
func (r *run) record() {
	held := map[types.UID]bool{}
	for _, p := range r.pods {
		if tracked(p) && r.listed[p.UID] {
			held[p.UID] = true
			r.recorded = append(r.recorded, p)
		}
	}
	if r.status.UncountedTerminatedPods == nil {
		r.status.UncountedTerminatedPods = &batchv1.UncountedTerminatedPods{}
	}
	uncounted := r.status.UncountedTerminatedPods
	uncounted.Succeeded = countReleased(uncounted.Succeeded, held, &r.status.Succeeded)
	uncounted.Failed = countReleased(uncounted.Failed, held, &r.status.Failed)

	for _, p := range r.fresh {
		if len(r.recorded) >= family.MaxPerPass { // which also bounds the size of the status
			break
		}
		switch {
		case p.Phase == corev1.PodSucceeded && indexed(r.Job): // its index is its record
		case p.Phase == corev1.PodSucceeded:
			uncounted.Succeeded = append(uncounted.Succeeded, p.UID)
		case r.verdict == nil && (!r.hasFailed(p) || r.awaitsRetry(p)):
			continue
		case (r.hasFailed(p) || r.failing()) && r.countsAsFailure(p): // a Job that fails takes its running pods with it
			uncounted.Failed = append(uncounted.Failed, p.UID)
		}
		r.recorded = append(r.recorded, p)
	}
	if indexed(r.Job) {
		r.status.Succeeded, r.status.CompletedIndexes = int32(r.succeeded), r.done.String() // at most the completions
	}
	if r.Spec.BackoffLimitPerIndex != nil {
		r.status.FailedIndexes = new(r.lost.String())
	}
}

func (r *run) awaitsRetry(p *pod.Pod) bool {
	index, _ := r.indexOf(p)
	return r.lastTry[index] == p && !r.closed(index) && !r.namespaceEnding
}

// countReleased adds to counter the pods that the finalizer no longer holds, and returns the rest.
func countReleased(uids []types.UID, held map[types.UID]bool, counter *int32) (rest []types.UID) {
	for _, uid := range uids {
		if held[uid] {
			rest = append(rest, uid)
		} else {
			*counter++
		}
	}
	return rest
}
