package cronjob

import (
	"testing"
	"time"
)

// The search for the latest time must agree with stepping through them all.
func FuzzSchedule(f *testing.F) {
	const spring, autumn = 1_774_742_400, 1_792_886_400 // days on which Europe's clocks change
	f.Add("*/5 * * * *", "UTC", uint32(spring), uint32(3600))
	f.Add("30 2 * * *", "Europe/Berlin", uint32(spring), uint32(200_000))
	f.Add("0,30 1-3 * * *", "Europe/Berlin", uint32(autumn), uint32(20_000))
	f.Add("* 2 * * SUN", "Australia/Lord_Howe", uint32(spring), uint32(900_000))
	f.Add("CRON_TZ=America/Santiago @daily", "", uint32(spring), uint32(900_000))
	f.Add("0 0 30 2 *", "Pacific/Apia", uint32(1_325_000_000), uint32(900_000))
	f.Add("@every 90s", "../x", uint32(0), uint32(1000))
	f.Add("TZ=", "", uint32(0), uint32(0))
	f.Fuzz(func(t *testing.T, text, zone string, start, elapsed uint32) {
		s, problem := parse(text, &zone)
		if (s == nil) == (problem == nil) {
			t.Fatalf("the schedule is %v, and the warning %v", s, problem)
		}
		if s == nil {
			return
		}
		since := time.Unix(int64(start), 0)
		now := since.Add(time.Duration(elapsed) * time.Second)
		var want time.Time
		at := s.next(since)
		for steps := 0; !at.IsZero() && !at.After(now); at, steps = s.next(at), steps+1 {
			if !at.After(want) || !at.After(since) {
				t.Fatalf("after %v comes %v", want, at)
			}
			want = at
			if steps == 200 {
				now = at
			}
		}
		latest, next := s.around(since, now)
		if !latest.Equal(want) || !next.IsZero() && !at.IsZero() && !next.Equal(at) {
			t.Errorf("from %v to %v, the latest is %v and the next %v, not %v and %v", since, now, latest, next, want, at)
		}
	})
}
