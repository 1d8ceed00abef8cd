package timing

import (
	"context"
	"math/rand/v2"
	"time"
)

// Backoff returns the pause after some failures in a row. It doubles from first up to limit.
// A random share of up to a quarter is taken off, so that those who failed together do not retry together.
func Backoff(failures int, first, limit time.Duration) time.Duration {
	pause := Pause(max(failures, 1), first, limit)
	return pause - rand.N(pause/4+1)
}

// Sleep waits for d. It returns false if ctx ends first.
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
