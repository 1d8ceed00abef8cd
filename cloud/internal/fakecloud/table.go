package fakecloud

import (
	"cmp"
	"testing"
	"time"

	"github.com/minikcm/minikcm/cloud/internal/provider"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

// A Row is a [looptest.Row] that has a cloud too. The loop starts in the first step, after that step's Do.
type Row struct {
	Name  string
	Given []string
	Steps []Step
}

// A Step is a [looptest.Step] that also lists all the calls that the cloud is to get.
type Step struct {
	Do func(*looptest.World, *Cloud)
	// For is the time that passes. If it is 0, that is two seconds.
	For   time.Duration
	Want  []looptest.Call
	Calls []string
	Check func(*looptest.World, *Cloud)
}

// Run runs each row as a subtest, in a world and a cloud of its own.
func Run(t *testing.T, setup func(*provider.Provider, *loop.Loop), rows []Row) {
	for _, row := range rows {
		t.Run(row.Name, func(t *testing.T) {
			looptest.Test(t, func(w *looptest.World) {
				cloud := New()
				w.Add(row.Given...)
				for i, step := range row.Steps {
					if step.Do != nil {
						step.Do(w, cloud)
					}
					if i == 0 {
						w.Start(cloud.Spec(setup))
					}
					w.Advance(cmp.Or(step.For, 2*time.Second))
					cloud.Expect(w, step.Calls...)
					w.Expect(step.Want...)
					if step.Check != nil {
						step.Check(w, cloud)
					}
				}
			})
		})
	}
}
