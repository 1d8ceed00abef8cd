package lab

import (
	"errors"
	"fmt"
	"testing"
	"time"
)

const (
	// Patience is how long Eventually waits. It is generous because machines are noisy.
	Patience = 60 * time.Second
	// Startup is how long a program may take to begin work on a busy machine.
	Startup = 3 * time.Minute
	// Quiet is how long a scenario watches for something that must not happen.
	Quiet = 2 * time.Second

	longestPause = 250 * time.Millisecond
)

// Must fails the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// OK unwraps a call's result: pod := lab.OK(pods.Get(...))(t).
func OK[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		Must(t, err)
		return v
	}
}

// Want is nil where holds is true, and otherwise describes what was seen.
func Want(holds bool, seen string, args ...any) error {
	if holds {
		return nil
	}
	return errors.New("saw " + fmt.Sprintf(seen, args...))
}

// Eventually fails the test unless check returns nil within Patience.
func Eventually(t *testing.T, what string, check func() error) {
	t.Helper()
	Within(t, Patience, what, check)
}

// All is a check that holds when each of its parts does.
func All(checks ...func() error) func() error {
	return func() (err error) {
		for _, check := range checks {
			err = errors.Join(err, check())
		}
		return err
	}
}

// Poll waits up to d for check to return nil, and returns its last result.
func Poll(d time.Duration, check func() error) error {
	deadline := time.Now().Add(d)
	for pause := 25 * time.Millisecond; ; pause = min(2*pause, longestPause) {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}

// Within fails the test unless check returns nil within d.
func Within(t *testing.T, d time.Duration, what string, check func() error) {
	t.Helper()
	if err := Poll(d, check); err != nil {
		t.Fatalf("after %v it is still not true that %s: %v", d, what, err)
	}
}

// Stays fails the test unless check keeps returning nil for d.
func Stays(t *testing.T, d time.Duration, what string, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(d); time.Now().Before(deadline); time.Sleep(longestPause) {
		if err := check(); err != nil {
			t.Fatalf("it stopped being true that %s: %v", what, err)
		}
	}
}
