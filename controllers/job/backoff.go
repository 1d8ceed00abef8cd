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
	last     time.Time // It is the time of the latest failure, or of the success that ended them.
}

// updateStreak adds the pods that have newly finished to a Job's remembered streak, and returns that.
func (c *controller) updateStreak(j *progress) streak {
	before, _ := c.streaks.Get(j.Job)
	after := before.extend(j)
	if after.failures > 0 || before.failures > 0 {
		c.streaks.Set(j.Job, after)
	}
	return after
}

// extend takes in the pods that ended after the streak's last event, so none counts twice.
func (s streak) extend(j *progress) streak {
	for _, p := range j.pods {
		if p.Phase == corev1.PodSucceeded && endOf(p).After(s.last) {
			s = streak{0, endOf(p)}
		}
	}
	seen := s.last
	for _, p := range j.pods {
		// A terminating pod with no finalizer has been taken in already, or was removed by the Job itself.
		if !j.hasFailed(p) || p.Terminating() && !tracked(p) {
			continue
		}
		if end := endOf(p); end.After(seen) || end.Equal(seen) && s.failures == 0 {
			s.failures++
			if end.After(s.last) {
				s.last = end
			}
		}
	}
	if j.succeeded == 0 { // All failures are then in a row, including those whose pods are gone.
		s.failures = max(s.failures, j.failed)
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
