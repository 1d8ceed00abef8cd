//go:build !linux && !darwin

package simtest

import (
	"context"
	"errors"
)

// lockFolder exists on other systems so that a module that imports this one still compiles there.
func lockFolder(context.Context, string) (unlock func(), err error) {
	return nil, errors.New("minikcm runs only on Linux and macOS")
}
