// Package timeline is a simulation's time: a clock that runs and can be skipped forward, and the Lease through which other processes do that.
package timeline

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/runtime/host"
	"github.com/minikcm/minikcm/loop"
)

// Clock is ahead of another clock by all that has been skipped. Its timers are the other clock's: a skip has the loops set theirs anew.
type Clock struct {
	loop.Clock
	ahead atomic.Int64
}

// NewClock returns a clock that is ahead of base.
func NewClock(base loop.Clock, ahead time.Duration) *Clock {
	c := &Clock{Clock: base}
	c.ahead.Store(int64(ahead))
	return c
}

// Ahead returns how much has been skipped.
func (c *Clock) Ahead() time.Duration { return time.Duration(c.ahead.Load()) }

// Now returns the simulated time.
func (c *Clock) Now() time.Time { return c.Clock.Now().Add(c.Ahead()) }

// Since returns the simulated time that has passed since t.
func (c *Clock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// Skip lets d pass for the loops that run on this clock. It stops at each of their deadlines until they have done what is due,
// so one call carries a Job through all its back-offs. Only one call may run at a time.
func (c *Clock) Skip(ctx context.Context, loops host.Manager, d time.Duration) error {
	if err := loops.AwaitPresent(ctx); err != nil {
		return err
	}
	for end := c.Now().Add(d); ; {
		ended := !c.Now().Before(end)
		next, err := loops.Settle(ctx)
		if err != nil || ended {
			return err
		}
		if ahead := timing.Earliest(next, end).Sub(c.Now()); ahead > 0 {
			c.ahead.Add(int64(ahead))
		}
	}
}
