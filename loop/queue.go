package loop

import (
	"time"

	"github.com/minikcm/minikcm/internal/base/panics"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/informer"
	"github.com/minikcm/minikcm/internal/runtime/queue"
)

// Queue holds the keys that are due for a pass. A key never has two passes at once.
//
// Namespaces are served in turn. A [Key] tells its namespace by its method Tenant, which a key of another type can have too.
// The keys of the first list give way to real changes.
type Queue[K comparable] struct {
	loop      *Loop
	reconcile func(*Pass, K) error
	keys      *queue.Queue[K]
}

// NewQueue makes a queue, named for its metrics, whose passes call reconcile. Call it in Setup.
func NewQueue[K comparable](l *Loop, name string, reconcile func(*Pass, K) error) *Queue[K] {
	q := &Queue[K]{loop: l, reconcile: reconcile}
	pass := q.livePass
	if l.manager.dryRun != nil {
		pass = q.dryPass
	}
	q.keys = queue.New(l.pool, l.manager.metrics.forQueue(name), pass)
	return q
}

// Add asks for a pass of key. It may be called at any time, in Setup too.
// If the key is backing off, the pass comes, but the writes that failed are not sent again before their time: they fail as they did.
func (q *Queue[K]) Add(key K) { q.keys.Add(key) }

// AddAfter makes sure that a pass of key begins within d. A pass that begins sooner for
// another reason counts, so this batches changes; for a deadline, use [Pass.WakeAt].
// It runs on the real clock, so that a test which holds time still does not hold changes back.
func (q *Queue[K]) AddAfter(key K, d time.Duration) { q.keys.AddAfter(key, d) }

// Reset is [Queue.Add] for a change that may have mended what failed, such as a user's edit. It ends the key's back-off.
func (q *Queue[K]) Reset(key K) { q.keys.Reset(key) }

func (q *Queue[K]) livePass(key K, turn *queue.Turn) queue.Result {
	m, caller := q.loop.manager, &kube.Caller{Yield: turn.Yield, Tenant: turn.Tenant()}
	var release func()
	m.unsettled.Add()
	p := &Pass{passState: &passState{ctx: kube.WithCaller(m.term, caller), loop: q.loop, key: key, began: time.Now(), turn: turn}}
	p.writer = liveWriter{p}
	p.pending = informer.NewPending(func() {
		defer m.unsettled.Done()
		release()
		if caller.TurnedAway() {
			caller.WakeWhenSeated(turn.Waker())
		}
	})
	err := panics.Catch(func() error { return q.reconcile(p, key) })

	result := queue.Result{
		Outcome: outcomeOf(p, err, caller.TurnedAway()), Err: err, Refusals: p.writes.failed, Wrote: p.writes.succeeded, WakeAt: p.wakeAt,
		Pauses: p.pauses,
		Settle: func(ready func()) {
			release = ready
			p.pending.Done()
		},
	}
	if p.writes.succeeded {
		result.Rest = max(p.rest, p.brake)
	}
	q.loop.report(p, result)
	return result
}
