package loop

import (
	"context"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/runtime/informer"
	"github.com/minikcm/minikcm/internal/runtime/queue"
)

// Pass is one reconciliation of one key. Its methods, and the writes that take it, may be used
// from several goroutines until the reconcile function returns.
type Pass struct {
	*passState
	why reason
}

// passState is what a pass shares with those that [Pass.Because] makes of it.
type passState struct {
	ctx    context.Context
	loop   *Loop
	key    any
	writer writer
	// The next three are used only on the way to the API server, so a dry run leaves them unset.
	began   time.Time // It is on the real clock.
	turn    *queue.Turn
	pending *informer.Pending
	// warnSubject sends a warning about the object that the pass is for, if that is known.
	warnSubject func(reason, message string)

	mu     sync.Mutex
	wakeAt time.Time
	rest   time.Duration
	brake  time.Duration
	writes writeLog
	pauses queue.Pauses
}

// Context ends when the loop is stopped.
func (p *Pass) Context() context.Context { return p.ctx }

// Logger names the loop and the key.
func (p *Pass) Logger() klog.Logger { return p.loop.logger.WithValues("key", p.key) }

// Now returns the time on the manager's clock, which a test may set.
func (p *Pass) Now() time.Time { return p.loop.Now() }

// WakeAt asks for another pass of this key at t, or sooner if the key is woken. Of several
// times the earliest counts, and the zero time is ignored. Each pass asks afresh.
func (p *Pass) WakeAt(t time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !t.IsZero() && (p.wakeAt.IsZero() || t.Before(p.wakeAt)) {
		p.wakeAt = t
	}
}

// WakeAfter is WakeAt for a time from now. With 0, the key goes to the back of the queue.
func (p *Pass) WakeAfter(d time.Duration) { p.WakeAt(p.Now().Add(d)) }

// BackOff sets the pause before a retry, should this pass fail. It doubles from first up to longest, in place of the
// runtime's own pauses, which suit the API server. It runs on the real clock.
func (p *Pass) BackOff(first, longest time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pauses = queue.Pauses{First: first, Longest: longest}
}

// Rest keeps the key's next pass from beginning sooner than d after this one, if this one writes. A first change
// is then acted on at once, and a stream of them in batches. It runs on the real clock.
func (p *Pass) Rest(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rest = d
}
