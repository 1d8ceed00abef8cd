package queue

import (
	"iter"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/minikcm/minikcm/internal/base/fair"
	"github.com/minikcm/minikcm/internal/base/panics"
	"github.com/minikcm/minikcm/internal/base/signal"
	"github.com/minikcm/minikcm/internal/base/timing"
)

const (
	// initialShare is how often the first list gets a turn ahead of real changes, which would otherwise starve it.
	initialShare = 8
	// A sync that has run for longSync lets another tenant have its worker. While some sync waits for a slow request,
	// more are likely to, and the time is shortSync: a tenant with many namespaces would otherwise get a second from each.
	longSync, shortSync = time.Second, 50 * time.Millisecond
	// maxDetached bounds the syncs that run on without a worker.
	maxDetached = 512
)

// Options describes a pool.
type Options struct {
	// Workers is the most syncs that are at work at once, and the most that one tenant has. Those that wait for a slow request do not count.
	Workers int
	// Clock is the time of [Result.WakeAt]. Batches and retries keep to the real clock, so that a test which holds time still does not hold them.
	Clock clock.WithDelayedExecution
	// AwaitReady is called before each sync, and may block. If it returns false, the worker ends.
	AwaitReady func() bool
	// Busy counts the goroutines that sync.
	Busy *signal.Tally
	// RefusalPause, unless it is zero, is the first and the shortest pause after a refusal.
	RefusalPause time.Duration
	// Hasty makes [Queue.AddAfter] wait for nothing.
	Hasty bool
	// Fail is told of a worker's panic, after which the pool cannot be trusted.
	Fail func(error)
}

// Pool is the workers that the queues of one loop share.
type Pool struct {
	Options

	mu     sync.Mutex
	queues []interface {
		load() Load
		entries() iter.Seq[*entry]
	}
	byPriority                  [priorities]fair.Line[lane, *entry]
	started, stopped, replaying bool
	workers                     int
	detached, stalled           int // The stalled ones are among the detached.
	byTenant                    map[string]int
	served                      int
	retries                     retries
}

// NewPool returns a pool that syncs nothing until it is started.
func NewPool(o Options) *Pool { return &Pool{Options: o, byTenant: map[string]int{}} }

// Start calls replay, whose keys give way to later ones, and then sets the workers going.
func (p *Pool) Start(replay func()) {
	p.locked(func() { p.replaying = true })
	replay()
	p.locked(func() {
		p.replaying, p.started = false, true
		for range p.Workers {
			p.startWorker()
		}
	})
}

// Stop starts no further sync.
func (p *Pool) Stop() {
	p.locked(func() {
		p.stopped = true
		p.retries.alarm.cancel()
		for e := range p.entries() {
			e.deadline.cancel()
			e.batch.cancel()
			e.rest.cancel()
			e.endTrouble()
		}
	})
}

// Hasten ends the wait of each key that is being batched or is resting after a write. It also sets each
// deadline anew, since the clock may have been moved. The pauses that follow a failure stay.
func (p *Pool) Hasten() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for e := range p.entries() {
		if e.deadline.set() {
			e.deadline.cancel()
			p.enqueueAt(e, e.deadline.at)
		}
		if e.batch.set() {
			e.batch.cancel()
			p.enqueue(e, changed)
		}
		if e.phase == resting && e.trouble == nil {
			e.restUntil = time.Time{}
			p.release(e)
		}
	}
}

// NextDeadline returns the earliest time for which a sync has asked, or the zero time.
func (p *Pool) NextDeadline() (next time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for e := range p.entries() {
		if e.deadline.set() {
			next = timing.Earliest(next, e.deadline.at)
		}
	}
	return next
}

func (p *Pool) entries() iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for _, q := range p.queues {
			for e := range q.entries() {
				if !yield(e) {
					return
				}
			}
		}
	}
}

// Loads returns the state of each queue.
func (p *Pool) Loads() (loads []Load) {
	p.locked(func() {
		for _, q := range p.queues {
			loads = append(loads, q.load())
		}
	})
	return loads
}

func (p *Pool) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

func (p *Pool) startWorker() {
	hasWork := !p.byPriority[changed].Empty() || !p.byPriority[initial].Empty()
	if p.started && !p.stopped && p.workers < p.Workers && hasWork {
		p.workers++
		p.Busy.Add()
		go panics.Report(p.Fail, p.work)
	}
}

func (p *Pool) work() {
	defer p.Busy.Done()
	for {
		t := p.nextTurn(p.AwaitReady())
		if t == nil {
			return
		}
		result := t.entry.owner.sync(t)
		detached := p.finish(t, result)
		release := func() { p.locked(func() { p.release(t.entry) }) }
		if result.Settle == nil {
			release()
		} else {
			result.Settle(release)
		}
		if detached {
			return
		}
	}
}

// nextTurn returns nil when the worker is to end.
func (p *Pool) nextTurn(wanted bool) *Turn {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.served++
	order := [...]priority{changed, initial}
	if p.served%initialShare == 0 {
		order = [...]priority{initial, changed}
	}
	for _, line := range order {
		for wanted && !p.stopped {
			e, found := p.byPriority[line].Pop(func(l lane) bool { return p.byTenant[l.tenant] < p.Workers })
			if !found {
				break
			}
			if e.phase == ready && e.priority == line {
				return p.begin(e)
			}
		}
	}
	p.workers--
	return nil
}

// A Turn is one sync of a key.
type Turn struct {
	// Failures counts the tries that were refused or failed since the last success, and Races those that raced.
	Failures, Races int
	// LastFailure is how the last of those Failures ended.
	LastFailure Outcome
	// Early is set if the key was woken before its retry was due. Refusals is then what [Result.Refusals] has reported
	// since the last try, and must not be changed. The sync should not repeat those requests.
	Early    bool
	Refusals map[string]error

	pool                    *Pool
	entry                   *entry
	timer                   *time.Timer
	detached, stalled, over bool
}

func (p *Pool) begin(e *entry) *Turn {
	e.lane.queue.Depth.Dec()
	e.lane.queue.Waited.Observe(time.Since(e.since).Seconds())
	e.priority, e.phase, e.since = idle, running, time.Now()
	e.deadline.cancel()
	e.batch.cancel()
	p.byTenant[e.lane.tenant]++

	t := &Turn{pool: p, entry: e}
	if e.trouble != nil {
		t.Failures, t.Races, t.LastFailure = e.trouble.failures, e.trouble.races, e.trouble.outcome
		t.Early, t.Refusals = e.trouble.backingOff, e.trouble.refusals
	}
	patience := longSync
	if p.stalled > 0 {
		patience = shortSync
	}
	t.timer = time.AfterFunc(patience, func() { p.locked(t.detach) })
	return t
}

// detach gives back the worker, and lets the sync run on.
func (t *Turn) detach() {
	p := t.pool
	if t.detached || t.over || p.detached >= maxDetached {
		return
	}
	t.detached = true
	p.detached++
	p.workers--
	p.startWorker()
}

// Yield says that the sync waits for a slow request. Its worker goes to another key, which may be the same tenant's.
func (t *Turn) Yield() {
	p := t.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	t.detach()
	if t.detached && !t.stalled && !t.over {
		t.stalled = true
		p.stalled++
		p.leaveTenant(t.entry)
	}
}

// Tenant returns the key's tenant.
func (t *Turn) Tenant() string { return t.entry.lane.tenant }

// Waker returns a handle to the key, which stays valid after the sync.
func (t *Turn) Waker() Waker { return t.entry.owner.waker() }

func (p *Pool) leaveTenant(e *entry) {
	wasFull := p.byTenant[e.lane.tenant] == p.Workers
	p.byTenant[e.lane.tenant]--
	if p.byTenant[e.lane.tenant] == 0 {
		delete(p.byTenant, e.lane.tenant)
	}
	if wasFull || p.detached > 0 {
		p.startWorker()
	}
}

// finish records how a sync ended, and reports whether it had given back its worker.
func (p *Pool) finish(t *Turn, result Result) (detached bool) {
	t.timer.Stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	e := t.entry
	t.over = true
	if t.stalled {
		p.stalled--
	} else {
		p.leaveTenant(e)
	}
	if t.detached {
		p.detached--
	}
	e.lane.queue.Worked.Observe(time.Since(e.since).Seconds())
	e.phase, e.restUntil = settling, time.Now().Add(result.Rest)
	p.noteOutcome(t, result)
	if !result.WakeAt.IsZero() {
		p.enqueueAt(e, result.WakeAt)
	}
	return t.detached
}
