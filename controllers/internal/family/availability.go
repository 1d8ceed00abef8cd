package family

import (
	"time"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// NextAvailable returns the next time at which one of the pods will have been ready for minReadySeconds, or the zero time.
func NextAvailable(pods []*pod.Pod, minReadySeconds int32, now time.Time) (next time.Time) {
	for _, p := range pods {
		_, at := p.Available(minReadySeconds, now)
		next = timing.Earliest(next, at)
	}
	return next
}

// LifeChanged is a filter for Wake. It passes a change of a pod's metadata, phase or readiness, and the start of its deletion.
func LifeChanged(old, current *pod.Pod) bool {
	return old.Meta != current.Meta || old.Phase != current.Phase || old.Terminating() != current.Terminating() ||
		old.Ready() != current.Ready() || old.Ready() && !old.ReadyChanged.Equal(current.ReadyChanged)
}
