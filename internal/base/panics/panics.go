// Package panics keeps one object or one loop from ending the process.
package panics

import (
	"errors"
	"fmt"
	"runtime/debug"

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

// Log ends a panic with a line in the log. It has to be deferred.
func Log(logger klog.Logger) {
	if cause := recover(); cause != nil {
		logger.Error(nil, "A loop panicked on a change", "cause", cause, "stack", string(debug.Stack()))
	}
}
