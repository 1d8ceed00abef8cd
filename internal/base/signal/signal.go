// Package signal lets goroutines wait for conditions, with a deadline.
package signal

import (
	"context"
	"sync"
	"sync/atomic"
)

// Broadcast tells those who wait for a condition that it may have come true. The zero value is ready to use.
type Broadcast struct {
	mu   sync.Mutex
	next chan struct{}
}

// Announce makes every waiter check its condition again.
func (b *Broadcast) Announce() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}

// Await checks holds after each announcement, and reports whether it came true before ctx ended.
func (b *Broadcast) Await(ctx context.Context, holds func() bool) bool {
	for ctx.Err() == nil {
		b.mu.Lock()
		if b.next == nil {
			b.next = make(chan struct{})
		}
		next := b.next
		b.mu.Unlock()
		if holds() {
			return true
		}
		select {
		case <-next:
		case <-ctx.Done():
		}
	}
	return false
}

// Tally counts work in progress. Unlike a WaitGroup, it can be waited for with a deadline.
type Tally struct {
	n       atomic.Int64
	changes *Broadcast
}

// NewTally returns a tally that announces when it reaches zero.
func (b *Broadcast) NewTally() *Tally { return &Tally{changes: b} }

// Add counts one more piece of work.
func (t *Tally) Add() { t.n.Add(1) }

// Done counts one less.
func (t *Tally) Done() {
	if t.n.Add(-1) == 0 {
		t.changes.Announce()
	}
}

// Zero reports whether no work is in progress.
func (t *Tally) Zero() bool { return t.n.Load() == 0 }
