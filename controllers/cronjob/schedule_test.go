package cronjob

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func mustParse(t *testing.T, text, zone string) *schedule {
	t.Helper()
	s, warning := parse(text, &zone)
	if warning != nil {
		t.Fatal(warning.message)
	}
	return s
}

func TestClockChanges(t *testing.T) {
	const newYork, forward, back = "America/New_York", "2026-03-08T05:00:00Z", "2026-11-01T04:00:00Z" // both at midnight there
	for _, tc := range []struct{ text, zone, from, want string }{
		{"30 2 * * *", newYork, forward, "8 03:00-04, 9 02:30-04"},
		{"0,30 2,3 * * *", newYork, forward, "8 03:00-04, 8 03:30-04, 9 02:00-04"},
		{"30 1 * * *", newYork, back, "1 01:30-04, 2 01:30-05"},
		{"30 1 * * *", newYork, "2026-11-01T06:10:00Z", "2 01:30-05"},
		{"30 * * * *", newYork, back, "1 00:30-04, 1 01:30-04, 1 01:30-05, 1 02:30-05"},
		{"@hourly", newYork, back, "1 01:00-04, 1 01:00-05"},
		{"30 2 * * *", "Europe/Berlin", "2026-10-24T22:00:00Z", "25 02:30+02, 26 02:30+01"},
		{"@daily", "America/Santiago", "2026-09-05T12:00:00Z", "6 01:00-03, 7 00:00-03"},
		{"0 * * * 5", "Africa/Cairo", "2027-04-26T12:00:00Z", "30 01:00+03, 30 02:00+03"},
		{"0 * * * 0", "Asia/Beirut", "2027-03-24T12:00:00Z", "28 01:00+03"},
		{"*/30 9-17 * * 6", "America/Havana", "2027-03-13T22:15:00Z", "13 17:30-05, 20 09:00-04"},
		{"0 * * * *", "Australia/Lord_Howe", "2026-10-03T14:00:00Z", "4 01:00+10, 4 03:00+11"},
		{"0 12 * * *", "Pacific/Apia", "2011-12-29T23:00:00Z", "31 00:00+14, 31 12:00+14"},
		{"0 * 30,31 * *", "Pacific/Apia", "2011-12-29T12:00:00Z", "31 00:00+14, 31 01:00+14"},
		{"0 12 * * *", newYork, "2040-12-30T18:00:00Z", "31 12:00-05, 1 12:00-05"},
		{"CRON_TZ=Asia/Tokyo 0 9 * * *", "UTC", back, "2 09:00+09"},
	} {
		s := mustParse(t, tc.text, tc.zone)
		at, _ := time.Parse(time.RFC3339, tc.from)
		var runs []string
		for range strings.Count(tc.want, ",") + 1 {
			at = s.next(at)
			runs = append(runs, at.In(s.zone).Format("2 15:04-07"))
		}
		if got := strings.Join(runs, ", "); got != tc.want {
			t.Errorf("%q from %s: got %s, want %s", tc.text, tc.from, got, tc.want)
		}
	}
}

func TestAroundAgreesWithSteppingThroughEveryRun(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for _, text := range []string{"*/20 * * * *", "30 2 * * *", "0 9-17 * * 1-5", "@monthly", "@every 97m"} {
		s := mustParse(t, text, "Europe/Berlin")
		for range 40 {
			since := time.Unix(1_800_000_000+random.Int64N(365*86400), 0)
			now := since.Add(time.Duration(random.Int64N(40*1440)) * time.Minute)
			var wantLatest time.Time
			wantNext := s.next(since)
			for ; !wantNext.After(now); wantNext = s.next(wantNext) {
				wantLatest = wantNext
			}
			if latest, next := s.around(since, now); !latest.Equal(wantLatest) || !next.Equal(wantNext) {
				t.Fatalf("%q from %v to %v: got %v and %v, want %v and %v", text, since, now, latest, next, wantLatest, wantNext)
			}
		}
	}
}

func TestBadSchedules(t *testing.T) {
	for text, want := range map[string]string{
		"": "UnparseableSchedule", "TZ=UTC": "UnparseableSchedule", "61 * * * *": "UnparseableSchedule",
		"TZ=UTC TZ=UTC": "UnparseableSchedule", "TZ=Mars/Olympus * * * * *": "UnknownTimeZone",
	} {
		if _, warning := parse(text, nil); warning == nil || warning.reason != want {
			t.Errorf("%q: got %v, want %s", text, warning, want)
		}
	}
	if latest, next := mustParse(t, "0 0 30 2 *", "UTC").around(time.Unix(0, 0), time.Unix(1_800_000_000, 0)); !latest.IsZero() || !next.IsZero() {
		t.Errorf("30 February comes at %v and %v", latest, next)
	}
}
