package cronjob

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Every zone is tried around one of its clock changes at random, and around each change of a sort that no earlier zone had.
// The search that the schedule is compared with shares no code with it, nor with the cron library.
func TestScheduleAgreesWithASearchMinuteByMinuteInEveryZone(t *testing.T) {
	type sortOfChange struct{ shift, timeOfDay int }
	random := rand.New(rand.NewPCG(14, 0))
	tried := map[sortOfChange]bool{}
	for _, zone := range allZones(t) {
		changes := clockChanges(zone)
		// The turn of a leap year is no change, but Go's bounds of a zone are irregular there.
		moments := []time.Time{time.Date(2041, time.January, 1, 0, 0, 0, 0, time.UTC)}
		if len(changes) > 0 && random.IntN(10) > 0 {
			moments[0] = changes[random.IntN(len(changes))]
		}
		for _, change := range changes {
			_, before := change.Add(-time.Second).Zone()
			_, after := change.Zone()
			sort := sortOfChange{after - before, change.Hour()*60 + change.Minute()}
			if !tried[sort] {
				tried[sort] = true
				moments = append(moments, change)
			}
		}
		for _, moment := range moments {
			compareAround(t, random, zone, moment)
		}
	}
	for name, sort := range map[string]sortOfChange{
		"Cairo's skipped midnight": {3600, 60}, "Havana's repeated midnight": {-3600, 0},
		"Santiago's step back over midnight": {-3600, 23 * 60},
		"Lord Howe's half hour":              {1800, 150}, "Apia's skipped day": {24 * 3600, 0},
	} {
		if !tried[sort] {
			t.Errorf("%s was not tried", name)
		}
	}
}

func compareAround(t *testing.T, random *rand.Rand, zone *time.Location, moment time.Time) {
	const reach, schedules, questions = 30 * 60, 6, 6
	minutes := watchClock(zone, moment.Truncate(time.Minute).Add(-reach*time.Minute), 2*reach)
	first, last := minutes[0].at, minutes[len(minutes)-1].at
	// Half of the times are within two hours of the moment, and half of those are on the minute.
	someTime := func() time.Time {
		if random.IntN(2) == 0 {
			return first.Add(time.Duration(random.Int64N(int64(last.Sub(first)))))
		}
		return moment.Add(time.Duration(random.IntN(17)-8)*15*time.Minute - time.Duration(random.IntN(2))*time.Millisecond)
	}
	for range schedules {
		tab := randomCrontab(random, moment.In(zone))
		s := mustParse(t, tab.String(), "UTC")
		s.zone = zone
		runs := tab.search(minutes)
		for range questions {
			since, now := someTime(), someTime()
			if now.Before(since) {
				since, now = now, since
			}
			var wantLatest, wantNext time.Time
			for _, run := range runs {
				if run.After(now) {
					wantNext = run
					break
				}
				if run.After(since) {
					wantLatest = run
				}
			}
			latest, next := s.around(since, now)
			if next.After(last) { // beyond what was searched
				next = time.Time{}
			}
			if !latest.Equal(wantLatest) || !next.Equal(wantNext) {
				t.Fatalf("%q in %s from %v to %v: the latest is %v and the next %v, not %v and %v",
					tab, zone, since.In(zone), now.In(zone), latest.In(zone), next.In(zone), wantLatest.In(zone), wantNext.In(zone))
			}
		}
	}
}

// allZones returns each zone that Go knows twice: as Go's own copy has it, with yearly rules, and as the host has it.
func allZones(t *testing.T) (zones []*time.Location) {
	root, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	archive, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(root)), "lib", "time", "zoneinfo.zip"))
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	for _, file := range archive.File {
		data, err := fs.ReadFile(archive, file.Name)
		if err != nil {
			t.Fatal(err)
		}
		bundled, err := time.LoadLocationFromTZData(file.Name, data)
		if err != nil {
			t.Fatal(err)
		}
		hosts, err := time.LoadLocation(file.Name)
		if err != nil {
			t.Fatal(err)
		}
		zones = append(zones, bundled, hosts)
	}
	return zones
}

// clockChanges finds when a zone's offset changes from 1980 to 2045, by looking once a month and then halving.
func clockChanges(zone *time.Location) (changes []time.Time) {
	const month = 30 * 24 * time.Hour
	offset := func(t time.Time) int {
		_, seconds := t.Zone()
		return seconds
	}
	for at := time.Date(1980, time.January, 1, 0, 0, 0, 0, zone); at.Year() < 2045; at = at.Add(month) {
		before, after := at, at.Add(month)
		if offset(before) == offset(after) {
			continue
		}
		for after.Sub(before) > time.Second {
			middle := before.Add(after.Sub(before) / 2).Truncate(time.Second)
			if offset(middle) == offset(at) {
				before = middle
			} else {
				after = middle
			}
		}
		changes = append(changes, after)
	}
	return changes
}

// reading is the minute, hour, day, month and weekday that a wall clock shows.
type reading [5]int

func readingOf(t time.Time) reading {
	_, month, day := t.Date()
	hour, minute, _ := t.Clock()
	return reading{minute, hour, day, int(month), int(t.Weekday())}
}

// tick is one real minute.
type tick struct {
	at    time.Time
	shown reading
	// reached are the readings that the clock gets to or past for the first time:
	// many when it jumps forward, and none while it repeats itself.
	reached []reading
}

func watchClock(zone *time.Location, from time.Time, minutes int) []tick {
	ticks := make([]tick, minutes)
	var furthest time.Time
	for i := range ticks {
		at := from.Add(time.Duration(i) * time.Minute)
		_, offset := at.In(zone).Zone()
		wall := at.UTC().Add(time.Duration(offset) * time.Second)
		if i == 0 {
			furthest = wall
		}
		ticks[i] = tick{at: at, shown: readingOf(wall)}
		for furthest.Before(wall) {
			furthest = furthest.Add(time.Minute)
			ticks[i].reached = append(ticks[i].reached, readingOf(furthest))
		}
	}
	return ticks
}

// crontab has the fields of a schedule, in the order of a reading.
type crontab [5]field

// field lists its values, or else is a star with a step.
type field struct {
	values []int
	step   int
}

// randomCrontab favours the hours and the days around a moment.
func randomCrontab(random *rand.Rand, moment time.Time) crontab {
	tab := crontab{{step: 1 + random.IntN(30)}, {step: 1 + random.IntN(2)}, {step: 1}, {step: 1}, {step: 1}}
	for position, odds := range [5]int{2, 2, 5, 8, 3} {
		if random.IntN(odds) > 0 {
			continue
		}
		for range 1 + random.IntN(3) {
			near := moment.UTC().Add(time.Duration(random.IntN(17)-8) * 15 * time.Minute)
			if position > 1 {
				near = near.AddDate(0, 0, random.IntN(3)-1)
			}
			_, offset := moment.Zone()
			tab[position].values = append(tab[position].values, readingOf(near.Add(time.Duration(offset) * time.Second))[position])
		}
	}
	return tab
}

func (c crontab) String() string {
	var fields []string
	for _, f := range c {
		text := fmt.Sprint("*/", f.step)
		if f.values != nil {
			var values []string
			for _, value := range f.values {
				values = append(values, strconv.Itoa(value))
			}
			text = strings.Join(values, ",")
		}
		fields = append(fields, text)
	}
	return strings.Join(fields, " ")
}

func (c crontab) matches(r reading) bool {
	has := func(position int) bool {
		if c[position].values != nil {
			return slices.Contains(c[position].values, r[position])
		}
		return r[position]%c[position].step == 0
	}
	if !has(0) || !has(1) || !has(3) {
		return false
	}
	if c[2].values != nil && c[4].values != nil { // with both a day and a weekday, either will do
		return has(2) || has(4)
	}
	return has(2) && has(4)
}

// search applies the manual's rule: a fixed time runs when the clock first reaches it, and any other whenever the clock shows it.
func (c crontab) search(minutes []tick) (runs []time.Time) {
	fixed := c[0].values != nil && c[1].values != nil
	for _, minute := range minutes {
		if fixed && slices.ContainsFunc(minute.reached, c.matches) || !fixed && c.matches(minute.shown) {
			runs = append(runs, minute.at)
		}
	}
	return runs
}
