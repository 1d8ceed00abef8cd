package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

// heapPage makes the manager collect its garbage.
const heapPage = "/debug/pprof/heap?gc=1"

// heapFigure is taken from that page, just after the collection. The metric of the live heap
// is of whichever collection came last, and often includes the buffers in which the page was written.
const heapFigure = "# HeapAlloc = "

// A figure is flat if it rises by no more than its slack. That leaves room for noise, and for
// memories of a fixed size that are still filling, but over an hour not for one thing kept from each round.
var figures = [...]struct {
	name   string
	metric string // empty for the number of series
	unit   float64
	slack  float64
}{
	{"RSS MiB", "process_resident_memory_bytes", 1 << 20, 8},
	{"heap KiB", heapFigure, 1 << 10, 512},
	{"goroutines", "go_goroutines", 1, 5},
	{"files", "process_open_fds", 1, 3},
	{"interned", "minikcm_interned_values", 1, 10},
	{"series", "", 1, 5},
}

type sample [len(figures)]float64

func (s sample) String() string {
	var parts []string
	for i, f := range figures {
		parts = append(parts, fmt.Sprintf("%s %.0f", f.name, s[i]))
	}
	return strings.Join(parts, "  ")
}

func measure(t *testing.T, c *lab.Cluster, m *lab.Manager) (s sample) {
	var profile []byte
	for range 3 { // An interned value's entry, and a pool's content, outlive one collection.
		profile = lab.OK(c.Page(m, heapPage+"&debug=1"))(t)
	}
	values, series := map[string]string{}, 0
	for line := range strings.Lines(string(lab.OK(c.Page(m, "/metrics"))(t))) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), " "); name != "#" {
			values[name], series = value, series+1
		}
	}
	_, rest, _ := strings.Cut(string(profile), heapFigure)
	values[heapFigure], _, _ = strings.Cut(rest, "\n")
	values[""] = strconv.Itoa(series)
	for i, f := range figures {
		value, err := strconv.ParseFloat(values[f.metric], 64)
		if err != nil {
			t.Fatalf("the manager's metric %s: %v", f.metric, err)
		}
		s[i] = value / f.unit
	}
	return s
}

// judge compares the medians of the first and the last third of the samples.
func judge(out io.Writer, samples []sample) (err error) {
	third := len(samples) / 3
	if third < 2 {
		return fmt.Errorf("%d rounds after the warm-up are too few to judge by: raise -duration", len(samples))
	}
	for i, f := range figures {
		early, late := median(samples[:third], i), median(samples[len(samples)-third:], i)
		fmt.Fprintf(out, "%-10s  early %6.0f  late %6.0f  may rise by %.0f\n", f.name, early, late, f.slack)
		if late-early > f.slack {
			err = errors.Join(err, fmt.Errorf("%s rose from %.0f to %.0f", f.name, early, late))
		}
	}
	return err
}

func median(samples []sample, figure int) float64 {
	var values []float64
	for _, s := range samples {
		values = append(values, s[figure])
	}
	slices.Sort(values)
	return values[len(values)/2]
}
