package namespace

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop"
)

// Content that remains is looked at again after a quarter of the time that it has stayed, within these bounds.
const firstRecheck, maxRecheck = 250 * time.Millisecond, 15 * time.Second

// resweepPeriod is how often a namespace that stays has all its kinds looked at again.
// A create that was admitted before the deletion can land late, and may be what holds the rest.
const resweepPeriod = 5 * time.Minute

// podPatience is how long pods that have just been deleted get before the conditions mention them. They seldom take long.
const podPatience = 2 * time.Second

// deletion is what one namespace's passes tell each other. Losing it costs only time.
type deletion struct {
	// settledAt is when the other API servers are taken to have stopped admitting content.
	settledAt time.Time
	// sharesListsFrom is the same on the real clock. It is zero after the first look at all kinds,
	// since a later one must be the namespace's own.
	sharesListsFrom time.Time
	// remaining holds the kinds that had content at the last look, or could not be looked at.
	remaining []loop.Offer
	// swept is the catalog whose other kinds have been emptied, or nil. Their last look was at sweptAt.
	swept   *loop.Catalog
	sweptAt time.Time
	// seenEmpty is set if the last pass found nothing, so that only writing the namespace itself is left.
	seenEmpty bool
}

// nextSteps is what follows an attempt to empty a namespace.
type nextSteps struct {
	updateConditions, finalize bool
	// lookAgainAt is zero after a failure, since the back-off then sets the pace.
	lookAgainAt time.Time
}

func (config Config) plan(ns *corev1.Namespace, left *leftovers, d *deletion, now time.Time) nextSteps {
	if left.podsJustDeleted {
		return nextSteps{lookAgainAt: now.Add(podPatience)}
	}
	// A namespace that goes at the first attempt is spared the write of its conditions.
	next := nextSteps{updateConditions: left.conclusive() && (!left.nothing() || len(ns.Status.Conditions) > 0)}
	switch {
	case left.err() != nil:
	case len(left.content) > 0:
		next.lookAgainAt = now.Add(config.recheckAfter(now.Sub(d.settledAt)))
	case len(left.unavailable) > 0:
		// An API that comes back or is removed changes discovery, which wakes the namespace sooner.
		next.lookAgainAt = d.sweptAt.Add(resweepPeriod)
	default:
		next.finalize = true
	}
	return next
}

func (config Config) recheckAfter(waited time.Duration) time.Duration {
	pause := min(waited/4, maxRecheck)
	if config.SyncPeriod > 0 {
		pause = min(pause, config.SyncPeriod)
	}
	return max(pause, firstRecheck)
}
