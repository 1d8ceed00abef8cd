package looptest

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/minikcm/minikcm/loop"
)

// Row is one test: a world, and what the loop is to do in it.
type Row struct {
	Name string
	// Loops, unless it is empty, runs in place of the table's loop. It is for other settings, or for several loops together.
	Loops []loop.Spec
	// Given holds the objects that exist when the loop starts, one to a string.
	Given []string
	// Before is called before those objects are added. It can set up faults and APIs.
	Before func(*World)

	// For, Want and Check are those of the [Step] in which the loop starts.
	For   time.Duration
	Want  []Call
	Check func(*World)

	// Then holds the steps that follow.
	Then []Step
}

// Step is a change to the world, the time that follows it, and what the loop is to do in that time.
type Step struct {
	// Do makes the change. It may be nil.
	Do func(*World)
	// For is the time that passes. If it is 0, that is one second.
	For time.Duration
	// Want lists all writes and Events of the step, in any order.
	Want []Call
	// Check is called when the step has ended. It may be nil.
	Check func(*World)
}

// Run runs each row as a subtest, in a world of its own.
func Run(t *testing.T, spec loop.Spec, rows []Row) {
	t.Helper()
	for _, row := range rows {
		t.Run(row.Name, func(t *testing.T) {
			Test(t, func(w *World) { row.run(w, spec) })
		})
	}
}

func (row Row) run(w *World, spec loop.Spec) {
	if row.Before != nil {
		row.Before(w)
	}
	w.Add(row.Given...)
	if len(row.Loops) == 0 {
		row.Loops = []loop.Spec{spec}
	}
	w.Start(row.Loops...)

	for i, step := range slices.Concat([]Step{{For: row.For, Want: row.Want, Check: row.Check}}, row.Then) {
		w.step = "at the start"
		if i > 0 {
			w.step = fmt.Sprintf("in Then[%d]", i-1)
		}
		if step.Do != nil {
			step.Do(w)
		}
		w.Advance(cmp.Or(step.For, time.Second))
		w.Expect(step.Want...)
		if step.Check != nil {
			step.Check(w)
		}
	}
}
