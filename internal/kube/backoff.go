package kube

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/minikcm/minikcm/internal/base/timing"
)

// maxRetryAfter caps Retry-After, so that one API server cannot stall work that another could take.
const maxRetryAfter = 10 * time.Second

// BackoffAfter is [timing.Backoff], or the pause that the server asked for along with err if that is longer.
func BackoffAfter(err error, failures int, first, limit time.Duration) time.Duration {
	return max(timing.Backoff(failures, first, limit), retryAfter(err))
}

func retryAfter(err error) time.Duration {
	seconds, _ := apierrors.SuggestsClientDelay(err)
	return min(time.Duration(seconds)*time.Second, maxRetryAfter)
}
