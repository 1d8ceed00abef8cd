package main

import (
	"io"
	"testing"
)

func TestJudgeTellsGrowthFromASpike(t *testing.T) {
	for i, f := range figures {
		spike, growth := make([]sample, 30), make([]sample, 30)
		spike[len(spike)-1][i] = 100 * f.slack
		for round := range growth {
			growth[round][i] = float64(round) * f.slack / 10
		}
		if err := judge(io.Discard, spike); err != nil {
			t.Errorf("one spike of %s: %v", f.name, err)
		}
		if judge(io.Discard, growth) == nil {
			t.Errorf("steady growth of %s passed", f.name)
		}
	}
	if judge(io.Discard, make([]sample, 5)) == nil {
		t.Error("five samples were enough to pass")
	}
}
