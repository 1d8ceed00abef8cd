package timing

import (
	"math"
	"testing"
	"time"
)

func TestEarliestIgnoresTheZeroTime(t *testing.T) {
	none, soon, late := time.Time{}, time.Unix(1, 0), time.Unix(2, 0)
	for _, row := range [][3]time.Time{{none, none, none}, {none, late, late}, {late, none, late}, {soon, late, soon}, {late, soon, soon}} {
		if got := Earliest(row[0], row[1]); !got.Equal(row[2]) {
			t.Errorf("of %v and %v, got %v", row[0], row[1], got)
		}
	}
}

func TestSecondsNeverOverflow(t *testing.T) {
	for n, want := range map[int64]time.Duration{90: 90 * time.Second, math.MaxInt64: Century * time.Second} {
		if got := Seconds(n); got != want {
			t.Errorf("%d seconds are %v", n, got)
		}
	}
}

func TestPauseDoublesUpToItsLimit(t *testing.T) {
	for failures, want := range map[int]time.Duration{0: 0, 1: time.Second, 3: 4 * time.Second, 7: time.Minute, math.MaxInt: time.Minute} {
		if got := Pause(failures, time.Second, time.Minute); got != want {
			t.Errorf("after %d failures, got %v", failures, got)
		}
	}
}
