package family

import (
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// FailureBackoff slows the replacement of pods that keep failing in one place, such as a node or an ordinal.
// Such a pod must be deleted to make room, so the count of failures passes through memory to its
// replacement, where a new leader finds it.
type FailureBackoff struct {
	longest time.Duration
	streaks *lru.Cache // It holds a streak for each place.
}

type place struct {
	owner types.UID
	name  string
}

type streak struct {
	failures int
	last     types.UID
	replaced time.Time
}

// NewFailureBackoff makes a back-off whose pauses grow from a second to longest.
func NewFailureBackoff(longest time.Duration) *FailureBackoff {
	const places = 1 << 14
	return &FailureBackoff{longest, lru.New(places)}
}

// ReplaceAt returns the earliest time at which a failed pod may be replaced.
func (b *FailureBackoff) ReplaceAt(owner types.UID, where string, failed *pod.Pod) time.Time {
	s := b.streakOf(owner, where, failed)
	if s.last == failed.UID { // It has been admitted already, and its delete is being retried.
		return time.Time{}
	}
	return s.replaced.Add(timing.Pause(s.failures, time.Second, b.longest))
}

// Admit reports whether a failed pod may be replaced now, and counts it if so. If not, it tells when.
func (b *FailureBackoff) Admit(owner types.UID, where string, failed *pod.Pod, now time.Time) (ok bool, at time.Time) {
	at = b.ReplaceAt(owner, where, failed)
	if now.Before(at) {
		return false, at
	}
	s := b.streakOf(owner, where, failed)
	if s.last == failed.UID {
		return true, time.Time{}
	}
	if b.lapsed(s, now) {
		s.failures = 0
	}
	b.streaks.Add(place{owner, where}, streak{s.failures + 1, failed.UID, now})
	return true, time.Time{}
}

// Mark notes on a pod that is about to be created how many have failed in its place.
// A single failure is not noted, since its pause is over before another leader could begin.
func (b *FailureBackoff) Mark(fresh *corev1.Pod, owner types.UID, where string, now time.Time) {
	if s, _ := b.recall(owner, where); s.failures > 1 && !b.lapsed(s, now) {
		metav1.SetMetaDataAnnotation(&fresh.ObjectMeta, pod.FailuresAnnotation, strconv.Itoa(s.failures))
	}
}

func (b *FailureBackoff) streakOf(owner types.UID, where string, failed *pod.Pod) streak {
	if s, remembered := b.recall(owner, where); remembered {
		return s
	}
	return streakBefore(failed)
}

func (b *FailureBackoff) recall(owner types.UID, where string) (streak, bool) {
	known, _ := b.streaks.Get(place{owner, where})
	s, remembered := known.(streak)
	return s, remembered
}

func (b *FailureBackoff) lapsed(s streak, now time.Time) bool {
	return now.Sub(s.replaced) > 2*b.longest
}

// streakBefore reads what Mark noted on a pod. A value that is not a positive number counts as no failures.
func streakBefore(p *pod.Pod) streak {
	failures, err := strconv.ParseInt(p.Annotations[pod.FailuresAnnotation], 10, 32)
	if err != nil || failures <= 0 {
		return streak{}
	}
	// The time of creation was rounded down, so a second more keeps the pause from ending early.
	return streak{failures: int(failures), replaced: p.Created.Add(time.Second)}
}
