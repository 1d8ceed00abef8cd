package queue

import "time"

// An entry is what the pool knows of one key. It exists only while the key is due, busy, failing or waiting for a deadline.
type entry struct {
	owner interface {
		sync(*Turn) Result
		forget()
		waker() Waker
	}
	lane lane
	// priority is where the key is queued. If it is being synced, it is queued there when the sync ends.
	priority priority
	phase    phase
	since    time.Time // when it was queued, or when its sync began
	// restUntil is the end of the pause that the last sync asked for.
	restUntil             time.Time
	deadline, batch, rest alarm
	trouble               *trouble // nil unless the last sync failed
}

// A lane is the keys of one tenant in one queue.
type lane struct {
	queue  *Metrics
	tenant string
}

type priority uint8

const (
	idle    priority = iota
	initial          // from the first list
	changed
	priorities
)

type phase uint8

const (
	ready    phase = iota
	running        // its sync
	settling       // until the caches show what the sync wrote
	resting
)

func (p *Pool) enqueue(e *entry, to priority) {
	if to <= e.priority {
		return
	}
	if e.priority == idle {
		e.lane.queue.Adds.Inc()
		e.lane.queue.Depth.Inc()
		if e.phase == ready {
			e.since = time.Now()
		}
	}
	e.priority = to
	if e.phase == ready {
		p.byPriority[to].Push(e.lane, e) // A place that it has at a lower priority is skipped when its turn comes.
		p.startWorker()
	}
}

func (p *Pool) enqueueWithin(e *entry, d time.Duration) {
	switch {
	case d <= 0, p.Hasty:
		p.enqueue(e, changed)
	case p.stopped, e.batch.set() && time.Until(e.batch.at) <= d:
	default:
		e.batch.start(realClock, d, &p.mu, func() { p.enqueue(e, changed) })
	}
}

func (p *Pool) enqueueAt(e *entry, at time.Time) {
	if d := at.Sub(p.Clock.Now()); d > 0 && !p.stopped {
		e.deadline.start(p.Clock, d, &p.mu, func() { p.enqueue(e, changed) })
		e.deadline.at = at
	}
	if !p.Clock.Now().Before(at) { // A test may have stepped its clock while the alarm was being set.
		p.enqueue(e, changed)
	}
}

// hurry queues a key, and cuts short the pause that follows a failure.
func (p *Pool) hurry(e *entry) {
	if e.trouble != nil {
		e.trouble.quietUntil = time.Time{}
	}
	p.enqueue(e, changed)
	if e.phase == resting {
		p.release(e)
	}
}

// release lets a key be synced again, once it has rested.
func (p *Pool) release(e *entry) {
	e.rest.cancel()
	pause := time.Until(e.restUntil)
	if e.trouble != nil {
		pause = max(pause, time.Until(e.trouble.quietUntil))
	}
	if pause > 0 && !p.stopped {
		e.phase = resting
		e.rest.start(realClock, pause, &p.mu, func() { p.release(e) })
		return
	}
	e.phase = ready
	switch {
	case e.priority != idle:
		e.since = time.Now()
		p.byPriority[e.priority].Push(e.lane, e)
		p.startWorker()
	case !e.deadline.set() && !e.batch.set() && e.trouble == nil:
		e.owner.forget()
	}
}
