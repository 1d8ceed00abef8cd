package cronjob

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // This serves hosts and images that have no zoneinfo. Theirs is preferred where they have one.

	"github.com/robfig/cron/v3"
)

// schedule says when a CronJob fires.
type schedule struct {
	zone       *time.Location
	zoneInline bool
	// Either every or calendar is set. The calendar is always in UTC, since the library's own search
	// goes astray where a zone's clocks skip midnight or shift by other than an hour.
	every    time.Duration
	calendar *cron.SpecSchedule
	// fixed is set for particular times of day, which follow the clock on the wall when that jumps. As in
	// Vixie cron, a schedule whose minute or hour starts with a star keeps its rhythm in real time instead.
	fixed bool
}

// warning is the reason and the message of a warning Event.
type warning struct{ reason, message string }

func parse(text string, zoneName *string) (*schedule, *warning) {
	s := &schedule{zone: time.Local} // The API documents the manager's zone as the default.
	rest := text
	if strings.HasPrefix(text, "TZ=") || strings.HasPrefix(text, "CRON_TZ=") {
		var assignment string
		assignment, rest, _ = strings.Cut(text, " ")
		_, name, _ := strings.Cut(assignment, "=")
		zoneName, s.zoneInline = &name, true
	}
	var err error
	if zoneName != nil {
		s.zone, err = time.LoadLocation(*zoneName)
		if err != nil {
			return nil, &warning{"UnknownTimeZone", fmt.Sprintf("invalid timeZone: %q: %v", *zoneName, err)}
		}
	}
	// The library can panic on a malformed zone. It reads only the first, so this prefix hides any that the user wrote.
	parsed, err := cron.ParseStandard("TZ=UTC " + rest)
	switch parsed := parsed.(type) {
	case cron.ConstantDelaySchedule:
		s.every = parsed.Delay
	case *cron.SpecSchedule:
		fields := append(strings.Fields(rest), "")
		wild := func(field string) bool { return strings.IndexAny(field, "*?") == 0 || field == "@hourly" }
		s.calendar = parsed
		s.fixed = !wild(fields[0]) && !wild(fields[1])
	default:
		return nil, &warning{"UnparseableSchedule", fmt.Sprintf("unparseable schedule: %q: %v", text, err)}
	}
	return s, nil
}

// around returns the latest time after since that has come, and the next that has not. Either is zero
// if there is none. Its cost hardly depends on how many times were missed.
func (s *schedule) around(since, now time.Time) (latest, next time.Time) {
	hasCome := func(t time.Time) bool { return !t.IsZero() && !t.After(now) }
	next = s.next(since)
	if !hasCome(next) {
		return time.Time{}, next
	}
	if s.every > 0 {
		latest = now.Add(-(now.Sub(since) % s.every)).Round(0)
		return latest, latest.Add(s.every)
	}
	for until := now; until.Sub(since) > time.Second; {
		if middle := since.Add(until.Sub(since) / 2); hasCome(s.next(middle)) {
			since = middle
		} else {
			until = middle
		}
	}
	return s.next(since), s.next(now)
}

func (s *schedule) firesMoreThan(times int, since, now time.Time) bool {
	for range times + 1 {
		since = s.next(since)
		if since.IsZero() || since.After(now) {
			return false
		}
	}
	return true
}

// next returns the first time after t, or zero if there is none within five years.
func (s *schedule) next(t time.Time) time.Time {
	if s.every > 0 {
		return t.Add(s.every)
	}
	// While a zone keeps one offset, its clocks run like those of UTC. So each such period is searched in turn,
	// and a reading of the wall clock is held as a time in UTC, where no hour repeats or goes missing.
	from := t.Truncate(time.Second).Add(time.Second).UTC()
	for {
		start, end := s.period(from)
		offset := s.offset(from)
		earliest := from.Add(offset)
		if s.fixed && !start.IsZero() {
			// Fixed times go on from where the last period stopped. Those that the clocks
			// have jumped over are due at the jump, and those that they show again are not due again.
			resumed := start.UTC().Add(s.offset(start.Add(-time.Second)))
			if from.Equal(start) || resumed.After(earliest) {
				earliest = resumed
			}
		}
		reading := s.calendar.Next(earliest.Add(-time.Second))
		if reading.IsZero() {
			return time.Time{}
		}
		at := reading.Add(-offset)
		if at.Before(from) {
			return from
		}
		if end.IsZero() || at.Before(end) {
			return at
		}
		from = end.UTC()
	}
}

// period returns bounds around t within which the zone's offset does not change. Either is zero if there is none.
func (s *schedule) period(t time.Time) (start, end time.Time) {
	start, end = t.In(s.zone).ZoneBounds()
	// Where a zone is given by a yearly rule, Go ends each year after 365 days, and so before the last day of a leap year.
	if !end.IsZero() && !end.After(t) {
		end = end.Add(24 * time.Hour)
	}
	return start, end
}

func (s *schedule) offset(t time.Time) time.Duration {
	_, seconds := t.In(s.zone).Zone()
	return time.Duration(seconds) * time.Second
}
