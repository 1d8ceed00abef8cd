package job

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// plan is what one pass does to the pods of a Job whose outcome is open. It either deletes or creates.
type plan struct {
	delete []*pod.Pod
	// create has the completion index of each new pod, or zeros if the Job is not Indexed.
	create []int
	// retryAt is when a back-off lets the next pod start, or the zero time.
	retryAt time.Time
}

func planPods(j *progress, failures streak) plan {
	if surplus := j.surplus(); len(surplus) > 0 {
		return plan{delete: batch(surplus)}
	}
	create, retryAt := j.missingPods(failures)
	return plan{create: create, retryAt: retryAt}
}

func (next plan) action() action {
	switch {
	case len(next.delete) > 0:
		return actionDeleted
	case len(next.create) > 0:
		return actionCreated
	default:
		return actionTracking
	}
}

// wanted is how many pods should be active.
func (j *progress) wanted() int {
	parallelism := int(ptr.Deref(j.Spec.Parallelism, 1))
	switch {
	case j.suspended():
		return 0
	case j.Spec.Completions != nil:
		return min(parallelism, max(j.completions()-j.succeeded, 0))
	case j.succeeded > 0: // A success shows that the shared work queue is empty. The other pods may finish, but no more start.
		return len(j.active)
	default:
		return parallelism
	}
}

// surplus returns the active pods that must go: those whose index needs no pod or has a better one, and any beyond those wanted.
func (j *progress) surplus() (unwanted []*pod.Pod) {
	useful := slices.Clone(j.active)
	if indexed(j.Job) {
		useful, unwanted = j.onePerIndex()
	}
	excess := len(useful) - j.wanted()
	if excess <= 0 {
		return unwanted
	}
	family.SortByProgress(useful)
	return append(unwanted, useful[:excess]...)
}

func (j *progress) onePerIndex() (kept, spare []*pod.Pod) {
	byIndex := make(map[int][]*pod.Pod, len(j.active))
	for _, p := range j.active {
		if index, hasIndex := j.indexOf(p); hasIndex && !j.finished(index) {
			byIndex[index] = append(byIndex[index], p)
		} else {
			spare = append(spare, p)
		}
	}
	for _, pods := range byIndex {
		best := len(pods) - 1
		if best > 0 {
			family.SortByProgress(pods)
		}
		kept = append(kept, pods[best])
		spare = append(spare, pods[:best]...)
	}
	return kept, spare
}

// missingPods returns the pods to create now, each as its index if the Job has those, and when back-off lets the next start.
func (j *progress) missingPods(failures streak) (create []int, retryAt time.Time) {
	occupants := j.active
	if j.awaitsTermination() {
		occupants = slices.DeleteFunc(slices.Clone(j.pods), (*pod.Pod).Finished)
	}
	room := min(j.wanted()-len(occupants), family.MaxPerPass)
	switch {
	case room <= 0:
		return nil, time.Time{}
	case j.Spec.BackoffLimitPerIndex == nil && j.now.Before(failures.retryAt()):
		return nil, failures.retryAt()
	case !indexed(j.Job):
		return make([]int, room), time.Time{}
	}
	var busy []int
	for _, p := range occupants {
		if index, hasIndex := j.indexOf(p); hasIndex {
			busy = append(busy, index)
		}
	}
	taken := slices.Concat(j.completedIndexes, j.failedIndexes).with(busy)
	for index := taken.skip(0); index < j.completions() && room > 0; index = taken.skip(index + 1) {
		room-- // An index that is backing off keeps its place.
		if at := j.indexRetryAt(index); !j.now.Before(at) {
			create = append(create, index)
		} else {
			retryAt = timing.Earliest(retryAt, at)
		}
	}
	return create, retryAt
}

func (j *progress) indexRetryAt(index int) time.Time {
	if last := j.lastFailedPod[index]; last != nil {
		return streak{tries(last), endOf(last)}.retryAt()
	}
	return time.Time{}
}
