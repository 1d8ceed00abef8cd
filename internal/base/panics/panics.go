// Package panics keeps one object, one loop or one cluster from ending the process.
package panics

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync"

	"k8s.io/klog/v2"
)

// Err is wrapped by each error that [Catch] makes of a panic.
var Err = errors.New("panic")

// Catch calls f, and turns a panic into an error that has the stack.
func Catch(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v\n%s", Err, cause, debug.Stack())
		}
	}()
	return f()
}

// Report calls f, and hands a panic to fail as an error.
func Report(fail func(error), f func()) {
	err := Catch(func() error {
		f()
		return nil
	})
	if err != nil {
		fail(err)
	}
}

// Group is a [sync.WaitGroup] whose goroutines hand their panics to Fail.
type Group struct {
	Fail    func(error)
	running sync.WaitGroup
}

// Go calls f in a new goroutine.
func (g *Group) Go(f func()) { g.running.Go(func() { Report(g.Fail, f) }) }

// Wait returns when the goroutines have ended.
func (g *Group) Wait() { g.running.Wait() }

// Log ends a panic with a line in the log. It has to be deferred.
func Log(logger klog.Logger) {
	if cause := recover(); cause != nil {
		logger.Error(nil, "A loop panicked on a change", "cause", cause, "stack", string(debug.Stack()))
	}
}
