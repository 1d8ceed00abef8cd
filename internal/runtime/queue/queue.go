// Package queue decides when each key is synced. It knows keys, their tenants and how their syncs ended, and nothing of what a sync does.
//
// It differs from client-go's workqueue in that tenants are served in turn, that a sync which waits for something slow
// holds no worker, that the keys of the first list give way to real changes, and that it has no goroutine while it is idle.
package queue

import (
	"iter"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Queue holds the keys of one type that are due for a sync. A key is never synced twice at once.
// If K has a method Tenant that returns a string, keys with different tenants are served in turn.
type Queue[K comparable] struct {
	pool    *Pool
	metrics *Metrics
	sync    func(K, *Turn) Result
	items   map[K]*item[K] // The pool's lock guards it.
}

// Metrics is the series of one queue.
type Metrics struct {
	Name           string
	Adds, Retries  prometheus.Counter
	Depth          prometheus.Gauge
	Waited, Worked prometheus.Observer
}

// item is an entry together with its key. The pool, which serves queues of several types, sees only the entry.
type item[K comparable] struct {
	entry
	key   K
	queue *Queue[K]
}

func (it *item[K]) sync(t *Turn) Result { return it.queue.sync(it.key, t) }

func (it *item[K]) forget() { delete(it.queue.items, it.key) }

func (it *item[K]) waker() Waker { return keyWaker[K]{it.queue, it.key} }

// A Waker gets a key synced without waiting out the pause after a failure. Those of one key are equal.
type Waker interface{ Wake() }

type keyWaker[K comparable] struct {
	queue *Queue[K]
	key   K
}

func (w keyWaker[K]) Wake() {
	p := w.queue.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hurry(w.queue.entry(w.key))
}

// New adds a queue to a pool, whose workers then call sync. Metrics may be nil.
func New[K comparable](pool *Pool, metrics *Metrics, sync func(K, *Turn) Result) *Queue[K] {
	if metrics == nil {
		count, times := prometheus.NewGauge(prometheus.GaugeOpts{Name: "unused"}), prometheus.ObserverFunc(func(float64) {})
		metrics = &Metrics{Adds: count, Retries: count, Depth: count, Waited: times, Worked: times}
	}
	q := &Queue[K]{pool: pool, metrics: metrics, sync: sync, items: map[K]*item[K]{}}
	pool.queues = append(pool.queues, q)
	return q
}

func (q *Queue[K]) entry(key K) *entry {
	it := q.items[key]
	if it == nil {
		it = &item[K]{key: key, queue: q}
		it.owner, it.lane.queue = it, q.metrics
		if tenanted, ok := any(key).(interface{ Tenant() string }); ok {
			it.lane.tenant = tenanted.Tenant()
		}
		q.items[key] = it
	}
	return &it.entry
}

// Add asks for a sync of key.
func (q *Queue[K]) Add(key K) {
	p := q.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.replaying {
		p.enqueue(q.entry(key), initial)
	} else {
		p.enqueue(q.entry(key), changed)
	}
}

// AddAfter makes sure that a sync of key begins within d, on the real clock. One that begins sooner for another reason counts.
func (q *Queue[K]) AddAfter(key K, d time.Duration) {
	q.pool.mu.Lock()
	defer q.pool.mu.Unlock()
	q.pool.enqueueWithin(q.entry(key), d)
}

// Reset forgets a key's failures and syncs it at once, because their cause may have been mended.
func (q *Queue[K]) Reset(key K) {
	p := q.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	e := q.entry(key)
	e.endTrouble()
	p.hurry(e)
}

// Load is the state of a queue at one moment.
type Load struct {
	Name                string
	Waiting             int
	Failing, Refused    int           // the keys whose last sync ended so
	Unfinished, Longest time.Duration // of the syncs that are running
	LongestWait         time.Duration // for the caches, after a sync
}

func (q *Queue[K]) load() Load {
	load := Load{Name: q.metrics.Name}
	for _, it := range q.items {
		if it.priority != idle && it.phase == ready {
			load.Waiting++
		}
		switch {
		case it.trouble == nil:
		case it.trouble.outcome == Failed:
			load.Failing++
		case it.trouble.outcome == Refused:
			load.Refused++
		}
		switch it.phase {
		case running:
			load.Unfinished += time.Since(it.since)
			load.Longest = max(load.Longest, time.Since(it.since))
		case settling:
			load.LongestWait = max(load.LongestWait, time.Since(it.since))
		default:
		}
	}
	return load
}

func (q *Queue[K]) entries() iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for _, it := range q.items {
			if !yield(&it.entry) {
				return
			}
		}
	}
}
