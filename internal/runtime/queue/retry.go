package queue

import (
	"maps"
	"time"

	"github.com/minikcm/minikcm/internal/base/fair"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/kube"
)

// An Outcome is how a sync ended.
type Outcome uint8

const (
	// Succeeded needs no retry.
	Succeeded Outcome = iota
	// Raced is a conflict or the like, which the next sync settles.
	Raced
	// Deferred could not send a request yet. The caller arranges for the key to be woken.
	Deferred
	// Refused is the fault of one tenant's objects or policies.
	Refused
	// Failed is any other error.
	Failed
)

// Result is what a sync tells its queue.
type Result struct {
	Outcome Outcome
	// Err is the sync's error. A Retry-After in it lengthens the back-off.
	Err error
	// Pauses, unless it is zero, replaces the queue's own back-off.
	Pauses Pauses
	// Refusals holds the errors of the writes that failed, by a name of the sync's choice.
	Refusals map[string]error
	// Wrote is set if some write succeeded.
	Wrote bool
	// WakeAt, unless it is zero, is when the key is to be synced again at the latest.
	WakeAt time.Time
	// Rest is how long the next sync has to wait at least.
	Rest time.Duration
	// Settle, unless it is nil, must call release when the key may be synced again. It holds no worker while it waits.
	Settle func(release func())
}

// Pauses is a back-off that doubles from First up to Longest, and is never shorter than First.
type Pauses struct{ First, Longest time.Duration }

const (
	// Retries come after a pause that doubles from the first to maxRetry. A refusal seldom ends within milliseconds.
	firstRetry, firstRetryOfRefusal, maxRetry = 50 * time.Millisecond, 500 * time.Millisecond, 30 * time.Second
	// A key that is backing off is still synced when it is woken, so that its status stays true. Its pause between
	// such syncs doubles too: up to maxQuiet, or up to maxFutileQuiet for as long as they write nothing.
	firstQuiet, maxQuiet, maxFutileQuiet = 25 * time.Millisecond, time.Second, 5 * time.Second
	// A loop's retries that fail again are held to this rate.
	retryRate, retryBurst = 10, 100
)

// trouble is the state of a key whose last sync did not succeed.
type trouble struct {
	outcome         Outcome // of the last try that failed
	failures, races int
	// backingOff is set until the retry is due. The refusals are remembered for that long.
	backingOff bool
	refusals   map[string]error
	retry      alarm
	charged    bool // its retry has been counted against the rate

	syncs, futileSyncs int
	quietUntil         time.Time
}

func (e *entry) endTrouble() {
	if e.trouble != nil {
		e.trouble.retry.cancel()
		e.trouble = nil
	}
}

func (p *Pool) noteOutcome(turn *Turn, result Result) {
	e := turn.entry
	if result.Outcome == Succeeded || p.stopped {
		if e.trouble != nil && e.trouble.charged {
			p.retries.refund()
			p.releaseRetries()
		}
		e.endTrouble()
		return
	}
	if e.trouble == nil {
		e.trouble = &trouble{}
	}
	t := e.trouble
	switch {
	case result.Outcome == Raced && !t.backingOff:
		t.races++
		e.lane.queue.Retries.Inc()
		p.enqueueWithin(e, timing.Backoff(t.races, firstRetry, maxRetry))
		return
	case result.Outcome == Deferred:
		p.enqueueWithin(e, maxRetry) // The promised wake may never come.
	case t.backingOff:
		if len(result.Refusals) > 0 {
			maps.Copy(result.Refusals, t.refusals)
			t.refusals = result.Refusals
		}
	case !turn.Early: // Otherwise the retry fell due during this sync, and has queued the key already.
		p.backOff(e, result)
	}
	t.syncs++
	t.futileSyncs++
	if result.Wrote {
		t.futileSyncs = 0
	}
	if e.priority == idle || t.backingOff || !turn.Early {
		quiet := max(timing.Pause(t.syncs, firstQuiet, maxQuiet), timing.Pause(t.futileSyncs, firstQuiet, maxFutileQuiet))
		t.quietUntil = time.Now().Add(quiet)
	}
}

func (p *Pool) backOff(e *entry, result Result) {
	t, first, longest := e.trouble, firstRetry, maxRetry
	var shortest time.Duration
	if result.Outcome == Refused {
		first, shortest, t.races = max(firstRetryOfRefusal, p.RefusalPause), p.RefusalPause, 0
	}
	if result.Pauses != (Pauses{}) {
		first, shortest, longest = result.Pauses.First, result.Pauses.First, result.Pauses.Longest
	}
	t.outcome, t.backingOff, t.refusals, t.charged = result.Outcome, true, result.Refusals, false
	t.failures++
	e.lane.queue.Retries.Inc()
	t.retry.start(realClock, max(shortest, kube.BackoffAfter(result.Err, t.failures, first, longest)), &p.mu, func() {
		p.retries.due.Push(e.lane.tenant, dueRetry{e, t})
		p.releaseRetries()
	})
}

// retries holds the keys whose back-off has ended, until the loop's rate allows them. Tenants get their retries in turn.
// A retry that succeeds costs nothing, so that the keys recover quickly once a cause is gone.
type retries struct {
	due     fair.Line[string, dueRetry]
	spent   float64 // of retryBurst
	spentAt time.Time
	alarm   alarm
}

type dueRetry struct {
	entry   *entry
	trouble *trouble
}

func (r *retries) refund() { r.spent = max(r.spent-1, 0) }

func (p *Pool) releaseRetries() {
	r := &p.retries
	r.spent, r.spentAt = max(r.spent-time.Since(r.spentAt).Seconds()*retryRate, 0), time.Now()
	for !r.due.Empty() && r.spent+1 <= retryBurst {
		next, _ := r.due.Pop(func(string) bool { return true })
		if t := next.trouble; next.entry.trouble == t {
			r.spent++
			t.backingOff, t.refusals, t.charged = false, nil, true
			p.hurry(next.entry)
		}
	}
	if !r.due.Empty() && !r.alarm.set() && !p.stopped {
		r.alarm.start(realClock, time.Second/retryRate, &p.mu, p.releaseRetries)
	}
}
