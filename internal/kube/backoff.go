package kube

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/minikcm/minikcm/internal/timing"
)

// Backoff returns the pause after some failures in a row: it doubles from first up to limit,
// less a random share of up to a quarter.
func Backoff(failures int, first, limit time.Duration) time.Duration {
	pause := timing.Pause(max(failures, 1), first, limit)
	return pause - rand.N(pause/4+1)
}

// Sleep waits for d, and reports whether ctx outlasted it.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
