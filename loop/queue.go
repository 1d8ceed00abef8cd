package loop

import (
	"sync"
	"time"

	"github.com/minikcm/minikcm/internal/kube"
)

const (
	firstRetry, maxRetry = 50 * time.Millisecond, 30 * time.Second
	// backlogShare is how often the first list gets a turn ahead of real changes, which would otherwise starve it.
	backlogShare   = 8
	defaultWorkers = 5
)

// Queue holds the keys that are due for a pass. A key never has two passes at once.
//
// It differs from client-go's in that it has no goroutine while it is idle, that the keys of the
// first list give way to real changes, and that a key waits for the caches without holding a worker.
type Queue[K comparable] struct {
	loop    *Loop
	sync    func(*Pass, K) error
	metrics queueMetrics

	mu      sync.Mutex
	items   map[K]*item[K]
	lines   [ranks][]*item[K]
	busy    map[*item[K]]struct{}
	workers int
	waiting int
	served  int
	open    bool
}

type rank uint8

const (
	unranked rank = iota
	backlog
	fresh
	ranks
)

type item[K comparable] struct {
	key      K
	rank     rank      // the line that it is in; while it is busy, the one that it will join
	since    time.Time // when it was queued, or its pass began
	running  bool
	failures int
	wake     alarm
	retry    alarm
	batch    alarm
}

func (it *item[K]) cancelAlarms() {
	it.wake.cancel()
	it.retry.cancel()
	it.batch.cancel()
}

// NewQueue makes a queue, named for its metrics, whose passes call sync. Call it in Setup.
func NewQueue[K comparable](l *Loop, name string, sync func(*Pass, K) error) *Queue[K] {
	q := &Queue[K]{loop: l, sync: sync, metrics: l.manager.metrics.forQueue(name), items: map[K]*item[K]{}, busy: map[*item[K]]struct{}{}}
	l.queues = append(l.queues, q)
	return q
}

// Add asks for a pass of key. It may be called at any time, in Setup too.
func (q *Queue[K]) Add(key K) {
	r := fresh
	if q.loop.replaying.Load() {
		r = backlog
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.raise(q.item(key), r)
}

// AddAfter makes sure that a pass of key begins within d. A pass that begins sooner for
// another reason counts, so this batches changes; for a deadline, use [Pass.WakeAt].
// It runs on the real clock, so that a test which holds time still does not hold changes back.
func (q *Queue[K]) AddAfter(key K, d time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch it := q.item(key); {
	case d <= 0, q.loop.manager.rehearsal != nil:
		q.raise(it, fresh)
	case q.loop.stopped.Load(), it.batch.set() && time.Until(it.batch.at) <= d:
	default:
		it.batch.start(realClock, d, &q.mu, func() { q.raise(it, fresh) })
	}
}

func (q *Queue[K]) item(key K) *item[K] {
	it := q.items[key]
	if it == nil {
		it = &item[K]{key: key}
		q.items[key] = it
	}
	return it
}

func (q *Queue[K]) raise(it *item[K], r rank) {
	if r <= it.rank {
		return
	}
	_, busy := q.busy[it]
	if it.rank == unranked {
		q.metrics.adds.Inc()
		q.metrics.depth.Inc()
		q.waiting++
		if !busy {
			it.since = time.Now()
		}
	}
	if it.rank = r; !busy {
		q.lines[r] = append(q.lines[r], it) // a place in a lower line is skipped when its turn comes
		q.hire()
	}
}

func (q *Queue[K]) hire() {
	if q.open && q.workers < q.loop.workers {
		q.workers++
		q.loop.manager.passes.add()
		go q.work()
	}
}

func (q *Queue[K]) start() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.open = true
	for range min(len(q.items), q.loop.workers) {
		q.hire()
	}
}

func (q *Queue[K]) stop() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.open = false
	for _, it := range q.items {
		it.cancelAlarms()
	}
}

func (q *Queue[K]) work() {
	defer q.loop.manager.passes.done()
	for {
		it := q.next(q.loop.awaitContact())
		if it == nil {
			return
		}
		q.pass(it)
	}
}

// next returns nil when the worker is to end.
func (q *Queue[K]) next(wanted bool) *item[K] {
	q.mu.Lock()
	defer q.mu.Unlock()
	order := [...]rank{fresh, backlog}
	if q.served++; q.served%backlogShare == 0 {
		order = [...]rank{backlog, fresh}
	}
	for _, r := range order {
		for len(q.lines[r]) > 0 && wanted && q.open {
			it := q.lines[r][0]
			q.lines[r][0], q.lines[r] = nil, q.lines[r][1:]
			if _, busy := q.busy[it]; busy || it.rank != r {
				continue
			}
			q.metrics.depth.Dec()
			q.waiting--
			q.metrics.waited.Observe(time.Since(it.since).Seconds())
			it.rank, it.since, it.running, q.busy[it] = unranked, time.Now(), true, struct{}{}
			it.cancelAlarms()
			return it
		}
		q.lines[r] = nil
	}
	q.workers--
	return nil
}

func (q *Queue[K]) pass(it *item[K]) {
	m := q.loop.manager
	if m.rehearsal != nil {
		p := &Pass{ctx: m.term.ctx, loop: q.loop, key: it.key}
		m.rehearsal.pass(q, p, func() error { return q.sync(p, it.key) })
		q.release(it)
		return
	}
	m.debts.add()
	var rested time.Time
	p := &Pass{ctx: m.term.ctx, loop: q.loop, key: it.key, debt: newDebt(func() {
		defer m.debts.done()
		if left := time.Until(rested); left > 0 {
			time.AfterFunc(left, func() { q.release(it) })
		} else {
			q.release(it)
		}
	})}
	err := protect(func() error { return q.sync(p, it.key) })
	if p.wrote.Load() {
		rested = time.Now().Add(p.rest)
	}
	again := q.loop.judge(p, err, it.failures)

	q.mu.Lock()
	q.metrics.worked.Observe(time.Since(it.since).Seconds())
	if it.running = false; again {
		it.failures++
		q.metrics.retries.Inc()
		q.retryAfter(it, kube.BackoffAfter(err, it.failures, firstRetry, maxRetry))
	} else {
		it.failures = 0
	}
	if !p.wakeAt.IsZero() {
		q.wakeAt(it, p.wakeAt)
	}
	q.mu.Unlock()
	p.debt.pay()
}

// release lets a key have its next pass, now that the caches show what the last one wrote.
func (q *Queue[K]) release(it *item[K]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.busy, it)
	switch {
	case it.rank != unranked:
		it.since = time.Now()
		q.lines[it.rank] = append(q.lines[it.rank], it)
		q.hire()
	case !it.wake.set() && !it.retry.set() && !it.batch.set():
		delete(q.items, it.key)
	}
}

func (q *Queue[K]) wakeAt(it *item[K], at time.Time) {
	clock := q.loop.manager.clock
	switch d := at.Sub(clock.Now()); {
	case d <= 0, q.loop.manager.rehearsal != nil:
		q.raise(it, fresh)
	case q.loop.stopped.Load(), it.wake.set() && !at.Before(it.wake.at):
	default:
		it.wake.start(clock, d, &q.mu, func() { q.raise(it, fresh) })
		if !clock.Now().Before(at) { // a test stepped its clock while the alarm was being set
			q.raise(it, fresh)
		}
	}
}

// retryAfter runs on the real clock, so that a test which holds time still does not hold retries.
func (q *Queue[K]) retryAfter(it *item[K], d time.Duration) {
	if !q.open {
		return
	}
	it.retry.start(realClock, d, &q.mu, func() {
		if wait := q.loop.retries.Reserve().Delay(); wait > 0 {
			it.retry.start(realClock, wait, &q.mu, func() { q.raise(it, backlog) })
		} else {
			q.raise(it, fresh)
		}
	})
}

// load tells how long keys have been busy.
func (q *Queue[K]) load() queueLoad {
	q.mu.Lock()
	defer q.mu.Unlock()
	load := queueLoad{name: q.metrics.name, waiting: q.waiting}
	for it := range q.busy {
		age := time.Since(it.since)
		if it.running {
			load.unfinished += age
			load.longest = max(load.longest, age)
		} else {
			load.longestWait = max(load.longestWait, age)
		}
	}
	return load
}
