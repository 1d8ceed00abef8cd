package provider

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	cloudapi "k8s.io/cloud-provider/api"

	"github.com/minikcm/minikcm/internal/base/panics"
	"github.com/minikcm/minikcm/loop"
)

const (
	// firstPause and longestPause bound the back-off after a call has failed.
	firstPause, longestPause = 5 * time.Second, 5 * time.Minute
	// shortestPause keeps a RetryError without a delay from becoming a flood of calls.
	shortestPause = 100 * time.Millisecond
	// longestRead bounds a call that only reads. One that changes the cloud may rightly wait minutes for a balancer.
	longestRead = time.Minute
	// returnPatience is how long a call has to return once its context has ended.
	returnPatience = time.Second
)

// none is the result of a call that returns only an error.
type none struct{}

// A method is Read, Create, Update or Delete of [loop.Outside].
type method func(loop.Outside, *loop.Pass, func(context.Context) error) error

// read makes a call that changes nothing.
func read[T any](c *Provider, p *loop.Pass, about loop.Outside, call func(context.Context) (T, error)) (T, error) {
	return invoke(c, p, loop.Outside.Read, about, min(c.config.CallTimeout, longestRead), call)
}

// write makes a call that changes the cloud. A dry run does not make it, and gets no error.
func (c *Provider) write(p *loop.Pass, verb method, about loop.Outside, call func(context.Context) error) error {
	_, err := invoke(c, p, verb, about, c.config.CallTimeout, func(ctx context.Context) (none, error) { return none{}, call(ctx) })
	return err
}

// invoke makes a call, and sets the back-off if it fails.
func invoke[T any](
	c *Provider, p *loop.Pass, verb method, about loop.Outside, limit time.Duration, call func(context.Context) (T, error),
) (result T, err error) {
	// A call that has been given up may yet make a balancer after its deletion, so no other is made about the same thing.
	if _, running := c.abandoned.Load(about); running {
		BackOff(p)
		return result, errStillRunning
	}
	first, longest := firstPause, longestPause
	err = verb(about, p, func(ctx context.Context) (err error) {
		result, err = limited(ctx, c, about, limit, call)
		if retry, ok := errors.AsType[*cloudapi.RetryError](err); ok {
			first = max(retry.RetryAfter(), shortestPause)
			longest = first
		}
		return err
	})
	if err != nil && !loop.Routine(err) {
		p.BackOff(first, longest)
	}
	return result, err
}

var errStillRunning = errors.New("the provider has not returned from an earlier call")

// limited gives up on a call that outlasts its limit. It notes such a call as abandoned until that has returned.
func limited[T any](
	ctx context.Context, c *Provider, about loop.Outside, limit time.Duration, call func(context.Context) (T, error),
) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the provider has not answered within %v", limit))
	defer cancel()

	var result T
	returned := make(chan error, 1)
	go func() {
		returned <- panics.Catch(func() (err error) {
			result, err = call(ctx)
			return err
		})
	}()
	select {
	case err := <-returned:
		return result, withCause(ctx, err)
	case <-ctx.Done():
	}
	select {
	case err := <-returned:
		return result, withCause(ctx, err)
	case <-time.After(returnPatience):
	}
	c.abandoned.Store(about, none{})
	go func() {
		<-returned
		c.abandoned.Delete(about)
	}()
	var nothing T
	return nothing, context.Cause(ctx)
}

// withCause says why a call's context has ended, which the provider's own error does not.
func withCause(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w: %w", context.Cause(ctx), err)
	}
	return err
}

// BackOff gives a pass the pauses of a failed call, should it fail for another cause. It is for a pass whose retry asks the cloud again.
func BackOff(p *loop.Pass) { p.BackOff(firstPause, longestPause) }

// Brief returns an error's text for an Event, without the stack of a panic.
func Brief(err error) string {
	text, _, _ := strings.Cut(err.Error(), "\ngoroutine ")
	return text
}
