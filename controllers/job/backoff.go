package job

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

const firstPause, longestPause = 10 * time.Second, 10 * time.Minute

// streak is a Job's failures since its last success. It is remembered because failed pods
// may be deleted, and after a restart it is rebuilt from those that were not and from the Job's status.
type streak struct {
	failures int
	last     time.Time // of the latest failure, or of the success that ended them
}

// extend takes in the pods that ended after the streak's last event, so none counts twice.
func (s streak) extend(r *run) streak {
	for _, p := range r.pods {
		if p.Phase == corev1.PodSucceeded && endOf(p).After(s.last) {
			s = streak{0, endOf(p)}
		}
	}
	seen := s.last
	for _, p := range r.pods {
		// A terminating pod with no finalizer has been taken in already, or was removed by the Job itself.
		if !r.hasFailed(p) || p.Terminating() && !tracked(p) {
			continue
		}
		if end := endOf(p); end.After(seen) || end.Equal(seen) && s.failures == 0 {
			s.failures++
			if end.After(s.last) {
				s.last = end
			}
		}
	}
	if r.succeeded == 0 { // all failures are then in a row, also those whose pods are gone
		s.failures = max(s.failures, r.failed)
	}
	return s
}

// retryAt is when the next pod may be created.
func (s streak) retryAt() time.Time {
	if s.failures == 0 {
		return time.Time{}
	}
	return s.last.Add(timing.Pause(s.failures, firstPause, longestPause))
}

// endOf is the best evidence of when a pod stopped.
func endOf(p *pod.Pod) (end time.Time) {
	for _, state := range p.States {
		if state.Exit == nil && !state.Init {
			end = time.Time{}
			break
		}
		if state.Exit != nil && state.Exit.Finished.After(end) {
			end = state.Exit.Finished
		}
	}
	switch {
	case !end.IsZero():
		return end
	case p.Terminating() && !p.Finished():
		return p.Deletion.Deadline.Add(-time.Duration(ptr.Deref(p.Deletion.GracePeriodSeconds, 0)) * time.Second)
	default:
		return cmp.Or(p.ReadyChanged, p.Created)
	}
}

// earlierFailures returns how often a pod's index had failed before it: failures that count, and those that a rule ignored.
func earlierFailures(p *pod.Pod) (counted, ignored int) {
	return max(number(p.Annotations[failuresKey]), 0), max(number(p.Annotations[ignoredKey]), 0)
}

// tries is how many pods an index has had, up to this one.
func tries(p *pod.Pod) int {
	counted, ignored := earlierFailures(p)
	return counted + ignored + 1
}
