package main

import (
	"math"
	"strings"
	"testing"
)

func TestARatioIsTheMedianOfTheRoundsAgainstTheBetterUpstream(t *testing.T) {
	var r results
	r.add("CPU s", throttled, 0, 5)
	for round, values := range [][2]float64{{10, 1}, {20, 2}, {10, 4}} {
		r.add("CPU s", unthrottled, round, values[0])
		r.add("CPU s", subject, round, values[1])
	}
	var out strings.Builder
	r.print(&out, []contender{{name: throttled}, {name: unthrottled}, {name: subject}})
	if got, want := strings.Join(strings.Fields(out.String()), " "), "CPU s 5.00 10.00 2.00 0.200 (0.100 to 0.400)"; !strings.HasSuffix(got, want) {
		t.Errorf("got %q, want it to end in %q", got, want)
	}
}

func TestPerfCount(t *testing.T) {
	if got := perfCount("\n1234567,,instructions,1000,100.00,,\n"); got != 1234567 {
		t.Errorf("got %v", got)
	}
	if got := perfCount("<not supported>,,instructions,0,100.00,,\n"); !math.IsNaN(got) {
		t.Errorf("got %v for a machine without counters", got)
	}
}
