package kube

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

const minWindow, maxWindow = 2, 32

// window bounds the writes in flight. The bound halves when the server is overloaded,
// and grows by one for each window's worth of writes that go well.
type window struct {
	seats *semaphore.Weighted // first come, first served

	mu        sync.Mutex
	size      int // the bound
	withheld  int // seats kept from the semaphore; it follows maxWindow-size as writes end
	successes int
}

func newWindow() *window {
	return &window{seats: semaphore.NewWeighted(maxWindow), size: maxWindow}
}

func (w *window) enter(ctx context.Context) error { return w.seats.Acquire(ctx, 1) }

func (w *window) leave(overloaded bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if overloaded {
		w.size, w.successes = max(w.size/2, minWindow), 0
	} else if w.successes++; w.successes >= w.size {
		w.size, w.successes = min(w.size+1, maxWindow), 0
	}
	w.withheld++
	for w.withheld < maxWindow-w.size && w.seats.TryAcquire(1) {
		w.withheld++
	}
	if free := w.withheld - (maxWindow - w.size); free > 0 {
		w.withheld -= free
		w.seats.Release(int64(free))
	}
}
