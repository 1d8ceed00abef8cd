package main

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestDecide(t *testing.T) {
	changed := time.Unix(100, 0)
	for _, test := range []struct {
		limit        string
		output, want int32
		signal       float64
		at           int64
		reason       string
	}{
		{"", 4, 4, 104, 101, "OnTarget"},
		{"", 4, 6, 200, 101, "Correcting"},
		{"", 4, 4, 200, 100, "Settling"},
		{"", 4, 8, 1e300, 101, "Correcting"},
		{"", 10, 10, 200, 101, "AtBound"},
		{"", 2, 2, 0, 101, "AtBound"},
		{"", 0, 2, 100, 101, "Correcting"},
		{"", 30, 10, 100, 101, "Correcting"},
		{"cap", 8, 6, 200, 101, "Correcting"},
		{"cap", 4, 8, 0, 101, "Correcting"},
	} {
		s := spec{SetPoint: 100, Tolerance: 0.05, Min: 2, Max: 10, Target: target{Limit: test.limit}}
		if got := decide(s, test.output, changed, sample{test.signal, time.Unix(test.at, 0)}); got.Output != test.want || got.Reason != test.reason {
			t.Errorf("%+v: got %d, %s", test, got.Output, got.Reason)
		}
	}
}

func TestAnyLoadSettlesWithoutTurningBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		s, load := spec{SetPoint: 100, Tolerance: random.Float64() / 10, Min: 1, Max: 500}, 1+random.Float64()*5000
		plant := func(n int32) float64 { return load / float64(n) }
		if random.IntN(2) == 0 {
			s.Target.Limit, plant = "cap", func(n int32) float64 { return load / 100 * float64(n) }
		}
		path := []int32{1 + random.Int32N(500)}
		for i := range 25 {
			path = append(path, decide(s, path[i], time.Time{}, sample{plant(path[i]), time.Unix(1, 0)}).Output)
		}
		if !monotonic(path) || path[24] != path[25] || plant(path[25]) > s.SetPoint*(1+s.Tolerance) {
			t.Fatalf("%+v under a load of %v: %v", s, load, path)
		}
	}
}

func monotonic(path []int32) bool {
	return slices.IsSorted(path) || slices.IsSortedFunc(path, func(a, b int32) int { return int(b - a) })
}
