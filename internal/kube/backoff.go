package kube

import (
	"context"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/minikcm/minikcm/internal/timing"
)

// maxRetryAfter keeps one server's word from stalling work that another could take.
const maxRetryAfter = 10 * time.Second

// Backoff returns the pause after some failures in a row: it doubles from first up to limit,
// less a random share of up to a quarter.
func Backoff(failures int, first, limit time.Duration) time.Duration {
	pause := timing.Pause(max(failures, 1), first, limit)
	return pause - rand.N(pause/4+1)
}

// BackoffAfter is [Backoff], or the pause that the server asked for along with err if that is longer.
func BackoffAfter(err error, failures int, first, limit time.Duration) time.Duration {
	return max(Backoff(failures, first, limit), retryAfter(err))
}

func retryAfter(err error) time.Duration {
	seconds, _ := apierrors.SuggestsClientDelay(err)
	return min(time.Duration(seconds)*time.Second, maxRetryAfter)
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
