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
func (a *answers[T]) get(ctx context.Context, question string, ask func(context.Context) (T, time.Duration, error)) (T, error) {
	// A digest keeps tokens out of the cache, and makes every key small.
	digest := sha256.Sum256([]byte(question))
	key := string(digest[:])
	answer, err, _ := a.asking.Do(key, func() (any, error) {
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
	if err != nil {
		var none T
		return none, err
	}
	return answer.(T), nil
}
