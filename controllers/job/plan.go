package job

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// wanted is how many pods should be active.
func (r *run) wanted() int {
	parallelism := int(ptr.Deref(r.Spec.Parallelism, 1))
	switch {
	case r.suspended():
		return 0
	case r.Spec.Completions != nil:
		return min(parallelism, max(r.completions()-r.succeeded, 0))
	case r.succeeded > 0: // the shared queue of work is empty: the others may finish, but no more start
		return len(r.active)
	default:
		return parallelism
	}
}

// surplus returns the active pods that must go: those whose index needs no pod or has a better one, and then any too many.
func (r *run) surplus() (doomed []*pod.Pod) {
	useful := slices.Clone(r.active)
	if indexed(r.Job) {
		useful, doomed = r.onePerIndex()
	}
	excess := len(useful) - r.wanted()
	if excess <= 0 {
		return doomed
	}
	family.SortForDeletion(useful, nil, r.now)
	return append(doomed, useful[:excess]...)
}

func (r *run) onePerIndex() (kept, spare []*pod.Pod) {
	rivals := make(map[int][]*pod.Pod, len(r.active))
	for _, p := range r.active {
		if index, known := r.indexOf(p); known && !r.closed(index) {
			rivals[index] = append(rivals[index], p)
		} else {
			spare = append(spare, p)
		}
	}
	for _, pods := range rivals {
		best := len(pods) - 1
		if best > 0 {
			family.SortForDeletion(pods, nil, r.now)
		}
		kept, spare = append(kept, pods[best]), append(spare, pods[:best]...)
	}
	return kept, spare
}

// openings returns the pods to create now, each as its index if the Job has those, and when back-off lets the next start.
func (r *run) openings(failures streak) (open []int, retryAt time.Time) {
	occupants := r.active
	if r.awaitsTermination() {
		occupants = slices.DeleteFunc(slices.Clone(r.pods), (*pod.Pod).Finished)
	}
	room := min(r.wanted()-len(occupants), family.MaxPerPass)
	switch {
	case room <= 0:
		return nil, time.Time{}
	case r.Spec.BackoffLimitPerIndex == nil && r.now.Before(failures.retryAt()):
		return nil, failures.retryAt()
	case !indexed(r.Job):
		return make([]int, room), time.Time{}
	}
	var busy []int
	for _, p := range occupants {
		if index, known := r.indexOf(p); known {
			busy = append(busy, index)
		}
	}
	taken := slices.Concat(r.done, r.lost).with(busy)
	for index := taken.skip(0); index < r.completions() && room > 0; index, room = taken.skip(index+1), room-1 {
		if at := r.indexRetryAt(index); !r.now.Before(at) {
			open = append(open, index)
		} else {
			retryAt = timing.Earliest(retryAt, at)
		}
	}
	return open, retryAt
}

func (r *run) indexRetryAt(index int) time.Time {
	if last := r.lastTry[index]; last != nil {
		return streak{tries(last), endOf(last)}.retryAt()
	}
	return time.Time{}
}
