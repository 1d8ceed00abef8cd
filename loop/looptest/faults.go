package looptest

import (
	"context"
	"errors"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/memserver"
)

// A fault is what happens to some requests on their way.
type fault struct {
	call Call
	// left is the number of requests that it still applies to.
	left int
	// delay comes first. Then the request is answered with err, or else it is carried out.
	delay time.Duration
	err   error
	// loseReply breaks the connection once the request has been carried out.
	loseReply bool
	// mutation is a patch for the request's object, in JSON.
	mutation []byte
}

func (w *World) inject(c Call, f fault) {
	f.call, f.left = c, unlimited
	if c.counted {
		f.left = c.most
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.faults = append(w.faults, &f)
}

// Fail answers the calls with an error of package [k8s.io/apimachinery/pkg/api/errors], and does not carry them out.
// Like every fault, it lasts until [World.Heal], or for as many requests as [Call.Times] says.
func (w *World) Fail(c Call, err error) { w.inject(c, fault{err: err}) }

// Refuse makes an admission webhook deny the calls.
func (w *World) Refuse(c Call) {
	w.Fail(c, &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden,
		Message: `admission webhook "looptest" denied the request`,
	}})
}

// Hang puts the calls behind an admission webhook that is dead. They fail after 30 seconds.
func (w *World) Hang(c Call) {
	w.inject(c, fault{delay: 30 * time.Second, err: apierrors.NewInternalError(errors.New(`failed calling webhook "looptest"`))})
}

// Delay holds the calls for d, and then carries them out.
func (w *World) Delay(c Call, d time.Duration) { w.inject(c, fault{delay: d}) }

// LoseReply carries the calls out, and then breaks the connection, so the loop cannot know what became of them.
func (w *World) LoseReply(c Call) { w.inject(c, fault{loseReply: true}) }

// LoseRequest answers the calls with a timeout, and does not carry them out. The loop cannot tell that from a lost reply.
func (w *World) LoseRequest(c Call) { w.Fail(c, apierrors.NewTimeoutError("the request is lost", 0)) }

// Mutate makes an admission webhook apply a JSON merge patch, written in YAML, to the objects of creates and updates.
func (w *World) Mutate(c Call, patch string) {
	w.tester.Helper()
	w.inject(c, fault{mutation: w.toJSON(patch)})
}

// Heal ends all faults. Requests that are already being held still run their course.
func (w *World) Heal() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.faults = nil
}

// faultFor returns the first fault that applies to a request, or one that does nothing.
func (w *World) faultFor(r *record) fault {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range w.faults {
		if f.left > 0 && f.call.addresses(r) && len(w.fieldDifferences(f.call, r)) == 0 {
			f.left--
			return *f
		}
	}
	return fault{}
}

// BreakWatches cuts the connections of all open watches, as a proxy does. The informers are free to watch again.
func (w *World) BreakWatches() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, body := range w.watches {
		_ = body.Close() // Closing a pipe cannot fail.
	}
	w.watches = nil
}

// HoldWatch keeps the changes of a kind, such as "pod", from its watches until [World.ReleaseWatch].
// The loops' caches are stale meanwhile, while live reads are not.
func (w *World) HoldWatch(kind string) {
	w.tester.Helper()
	resource := w.typeOf(kind).GroupResource()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.held[resource] == nil {
		w.held[resource] = make(chan struct{})
	}
}

// ReleaseWatch delivers the changes that [World.HoldWatch] has kept back.
func (w *World) ReleaseWatch(kind string) {
	w.tester.Helper()
	resource := w.typeOf(kind).GroupResource()
	w.mu.Lock()
	defer w.mu.Unlock()
	if gate := w.held[resource]; gate != nil {
		close(gate)
		delete(w.held, resource)
	}
}

// watchLatency is the time from a write to its delivery. Requests take no time, so a pass ends before any of its writes is seen.
const watchLatency = time.Millisecond

// delayDelivery gives each change an instant of its own, in the order of the writes. Virtual time moves on
// only when all goroutines wait, so the loops have finished with one change before they see the next.
func (w *World) delayDelivery(ctx context.Context, c memserver.Change) {
	due := c.Time.Add(watchLatency + time.Duration(c.Revision)*time.Nanosecond)
	timing.Sleep(ctx, time.Until(due))
	w.mu.Lock()
	gate := w.held[c.Resource]
	w.mu.Unlock()
	if gate != nil {
		select {
		case <-gate:
		case <-ctx.Done():
		}
	}
	if time.Now().After(due) { // It was held, or came behind one that was.
		timing.Sleep(ctx, time.Nanosecond)
	}
}
