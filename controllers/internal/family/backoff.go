package family

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/minikcm/minikcm/controllers/internal/pod"
	"github.com/minikcm/minikcm/internal/timing"
)

// Pacer slows the replacement of pods that keep failing in one place, such as a node or an ordinal.
// Such a pod must be deleted to make room, so the record of failures can only be kept in memory.
type Pacer struct {
	longest time.Duration
	streaks *lru.Cache // streak by place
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

// NewPacer makes a pacer whose pauses grow from a second to longest.
func NewPacer(longest time.Duration) *Pacer {
	const places = 1 << 14
	return &Pacer{longest, lru.New(places)}
}

// Admit reports whether a failed pod may be replaced now, and counts it if so. If not, it tells when.
func (pc *Pacer) Admit(owner types.UID, where string, failed *pod.Pod, now time.Time) (ok bool, at time.Time) {
	known, _ := pc.streaks.Get(place{owner, where})
	s, _ := known.(streak)
	if s.last == failed.UID {
		return true, time.Time{}
	}
	if at = s.replaced.Add(timing.Pause(s.failures, time.Second, pc.longest)); now.Before(at) {
		return false, at
	}
	if now.Sub(s.replaced) > 2*pc.longest {
		s.failures = 0
	}
	pc.streaks.Add(place{owner, where}, streak{s.failures + 1, failed.UID, now})
	return true, time.Time{}
}
