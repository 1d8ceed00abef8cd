package family

import (
	"time"

	"github.com/minikcm/minikcm/loop"
)

// An interim status waits until paceFactor times as long as the last write took has passed, and longestPace at most.
// A wait of less than shortestPace is not worth remembering, so with a quick API server no status waits.
const paceFactor, shortestPace, longestPace = 20, 250 * time.Millisecond, 3 * time.Second

// StatusPace spares a busy API server the statuses that only count pods on the way to a state that is still to come.
// It keeps to the real clock, as batches do.
type StatusPace struct {
	queue *loop.Queue[loop.Key]
	until *loop.Memory[time.Time]
}

// NewStatusPace is for the owners that a queue reconciles. Call it in Setup.
func NewStatusPace[O loop.Object](owners *loop.Kind[O], queue *loop.Queue[loop.Key]) StatusPace {
	return StatusPace{queue, loop.NewMemory[time.Time](owners)}
}

// Write calls write, unless the status is an interim one that comes too soon. The owner then gets another pass when it is due.
func (s StatusPace) Write(owner loop.Object, interim bool, write func() error) error {
	until, _ := s.until.Get(owner)
	began := time.Now()
	if interim && began.Before(until) {
		s.queue.AddAfter(loop.KeyOf(owner), until.Sub(began))
		return nil
	}
	err := write()
	if pace := min(paceFactor*time.Since(began), longestPace); pace >= shortestPace {
		s.until.Set(owner, time.Now().Add(pace))
	}
	return err
}
