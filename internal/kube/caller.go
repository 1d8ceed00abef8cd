package kube

import (
	"context"
	"errors"
	"sync/atomic"
)

// ErrNoSeat is the error of a request that was certainly not sent, because requests like it are slow and too many are in flight.
var ErrNoSeat = errors.New("not sent yet, since requests like it are slow and others are in flight")

// A Waker is told that a seat is free. Equal wakers count as one.
type Waker interface{ Wake() }

// A Caller is the piece of work on whose behalf requests are sent.
type Caller struct {
	// Yield is called when one of its requests is slow, so that it can give back its worker.
	Yield func()
	// Tenant is the namespace that it works for, if any. Its writes to cluster-scoped objects count as that namespace's.
	Tenant string

	turnedAway atomic.Pointer[refusedSeat]
}

type refusedSeat struct {
	gate *gate
	flow flowID
}

type callerKey struct{}

// WithCaller returns a context whose requests are the caller's.
func WithCaller(ctx context.Context, c *Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// callerOf may return nil.
func callerOf(ctx context.Context) *Caller {
	c, _ := ctx.Value(callerKey{}).(*Caller)
	return c
}

func (c *Caller) yield() {
	if c != nil && c.Yield != nil {
		c.Yield()
	}
}

func (c *Caller) turnAway(g *gate, id flowID) error {
	if c != nil {
		c.turnedAway.CompareAndSwap(nil, &refusedSeat{g, id})
	}
	return ErrNoSeat
}

// TurnedAway reports whether one of the caller's requests has met [ErrNoSeat].
func (c *Caller) TurnedAway() bool { return c.turnedAway.Load() != nil }

// WakeWhenSeated wakes w when the first request that was turned away can be sent.
func (c *Caller) WakeWhenSeated(w Waker) {
	if refused := c.turnedAway.Load(); refused != nil {
		refused.gate.park(refused.flow, w)
	}
}
