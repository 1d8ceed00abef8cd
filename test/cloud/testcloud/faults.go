package testcloud

import (
	"context"
	"slices"
	"time"

	"github.com/minikcm/minikcm/test/cloud/provider"
)

// Fault says which calls go wrong, and how.
type Fault struct {
	Method  provider.Method // If it is empty, any method matches.
	Subject string          // If it is empty, any subject matches.
	Times   int             // If it is zero, the fault lasts until it is lifted.

	// These put a call off. It takes effect afterwards, unless its caller has left.
	Hang  bool
	Delay time.Duration

	// These take the place of the call's effect.
	Error      string
	RetryAfter time.Duration // It makes the error a RetryError.
	Panic      bool
	Nil        bool // The answer is nil or false, with no error.
	HalfMade   bool // EnsureLoadBalancer fails, and leaves a balancer that GetLoadBalancer does not see.
}

type injected struct {
	Fault
	struck int
	lifted <-chan struct{}
}

// Inject adds a fault, which comes after those that are there. Lifting it lets the calls that hang go on.
func (c *Cloud) Inject(fault Fault) (lift func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	lasts, release := context.WithCancel(context.Background())
	added := &injected{Fault: fault, lifted: lasts.Done()}
	c.faults = append(c.faults, added)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.faults = slices.DeleteFunc(c.faults, func(f *injected) bool { return f == added })
		release()
	}
}

func (f *injected) strikes(request provider.Request) bool {
	return matches(request, f.Method, f.Subject) && (f.Times == 0 || f.struck < f.Times)
}

// wait returns false if the caller leaves first.
func (f *injected) wait(caller context.Context) bool {
	if !f.Hang && f.Delay == 0 {
		return true
	}
	var elapsed <-chan time.Time
	if !f.Hang {
		elapsed = time.After(f.Delay)
	}
	select {
	case <-elapsed:
	case <-f.lifted:
	case <-caller.Done():
	}
	return caller.Err() == nil
}

func (c *Cloud) answer(request provider.Request, fault Fault) provider.Answer {
	switch {
	case fault.HalfMade:
		c.ensureBalancer(request).HalfMade = true
		return provider.Answer{Error: "the balancer's listeners could not be made"}
	case fault.Error != "", fault.Panic, fault.Nil:
		return provider.Answer{Error: fault.Error, RetryAfter: fault.RetryAfter, Panic: fault.Panic}
	default:
		return c.apply(request)
	}
}
