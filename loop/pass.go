package loop

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
)

// Pass is one sync of one key. Its methods, and the writes that take it, may be used
// from several goroutines until the sync returns.
type Pass struct {
	ctx  context.Context
	loop *Loop
	key  any
	debt *debt

	mu     sync.Mutex
	wakeAt time.Time
	rest   time.Duration
	wrote  atomic.Bool
	record *record // nil outside a rehearsal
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

// Rest keeps the key's next pass from beginning sooner than d after this one, if this one writes. A first change
// is then acted on at once, and a stream of them in batches. It runs on the real clock.
func (p *Pass) Rest(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rest = d
}

// Parallel calls do for every item, several at a time, and joins the errors. A panic becomes an error.
func Parallel[T any](items []T, do func(T) error) error {
	const atOnce = 16
	if len(items) == 1 {
		return protect(func() error { return do(items[0]) })
	}
	errs := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, item := range items {
		group.Go(func() error {
			errs[i] = protect(func() error { return do(item) })
			return nil
		})
	}
	_ = group.Wait() // the errors are in errs
	return errors.Join(errs...)
}

// Routine reports whether err only shows a race that the next pass settles: a conflict, an object that has just come
// or gone, a namespace that is terminating, or a manager that is stopping or cut off. Such an error deserves no event.
func Routine(err error) bool {
	return every(err, func(err error) bool {
		return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) ||
			namespaceTerminating(err) || errors.Is(err, errCutOff) || errors.Is(err, context.Canceled)
	})
}

func namespaceTerminating(err error) bool {
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// every reports whether each of the errors that are joined in err passes the test.
func every(err error, test func(error) bool) bool {
	joined, ok := errors.AsType[interface {
		error
		Unwrap() []error
	}](err)
	if !ok {
		return err != nil && test(err)
	}
	for _, err := range joined.Unwrap() {
		if !every(err, test) {
			return false
		}
	}
	return true
}

var errPanic = errors.New("panic")

func protect(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v\n%s", errPanic, cause, debug.Stack())
		}
	}()
	return f()
}

// logPanic, when deferred, keeps one object from ending a cache that all loops share.
func logPanic(logger klog.Logger) {
	if cause := recover(); cause != nil {
		logger.Error(nil, "A loop panicked on a change", "cause", cause, "stack", string(debug.Stack()))
	}
}
