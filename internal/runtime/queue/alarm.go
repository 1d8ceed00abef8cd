package queue

import (
	"sync"
	"time"

	"k8s.io/utils/clock"
)

var realClock clock.WithDelayedExecution = clock.RealClock{}

// alarm is a timer that never rings once it has been cancelled or started again.
// Its owner's lock guards it, and is held while it rings.
type alarm struct {
	at    time.Time
	timer clock.Timer
}

func (a *alarm) set() bool { return a.timer != nil }

func (a *alarm) start(c clock.WithDelayedExecution, d time.Duration, owner sync.Locker, ring func()) {
	a.cancel()
	var timer clock.Timer
	expire := func() {
		owner.Lock()
		defer owner.Unlock()
		if a.timer == timer {
			a.timer = nil
			ring()
		}
	}
	// A fake clock calls back with its own lock held, hence the goroutine.
	timer = c.AfterFunc(d, func() { go expire() })
	a.at, a.timer = c.Now().Add(d), timer
}

func (a *alarm) cancel() {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
}
