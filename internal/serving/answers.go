package serving

import (
	"context"
	"crypto/sha256"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/util/cache"
)

// answers remembers the API server's last maxAnswers answers, each for its own time, and never a failure.
type answers[T any] struct {
	known  *cache.LRUExpireCache
	asking singleflight.Group
}

func newAnswers[T any]() *answers[T] { return &answers[T]{known: cache.NewLRUExpireCache(maxAnswers)} }

// get returns the remembered answer to question, or else asks, once for all who want it at the same time.
// If ctx ends first, the question goes on, and its answer is remembered for the next caller.
func (a *answers[T]) get(ctx context.Context, question string, ask func(context.Context) (T, time.Duration, error)) (T, error) {
	// A digest keeps tokens out of the cache, and makes every key small.
	digest := sha256.Sum256([]byte(question))
	key := string(digest[:])
	outcome := a.asking.DoChan(key, func() (any, error) {
		if answer, ok := a.known.Get(key); ok {
			return answer, nil
		}
		// The first caller's hanging up must not fail the others.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout)
		defer cancel()
		answer, ttl, err := ask(ctx)
		if err == nil && ttl > 0 {
			a.known.Add(key, answer, ttl)
		}
		return answer, err
	})
	var none T
	select {
	case <-ctx.Done():
		return none, context.Cause(ctx)
	case result := <-outcome:
		if result.Err != nil {
			return none, result.Err
		}
		return result.Val.(T), nil
	}
}
