package controllers

import (
	"time"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/loop"
)

// Controller is one row of the table, and holds all that the rest of the program knows about a loop.
type Controller struct {
	// These are the fields of [loop.Spec], which describes each. Most rows need only three: Name is what --controllers takes,
	// Account is the service account in kube-system that the loop acts as, and Setup declares its watches and queues.
	// A row without a Setup is a name that --controllers accepts, with no loop behind it.
	Name, Alias, Account string
	OffByDefault, Urgent bool
	Workers              int
	RefusalPause         time.Duration
	Setup                func(*loop.Loop)

	// WorkersFlag is the flag that overrides Workers, if upstream has one.
	WorkersFlag string
	// SwitchedOff, unless it is empty, says which flag other than --controllers has turned the loop off.
	// The loop's other flags and files are then not checked.
	SwitchedOff string
	// Lacks, unless it is empty, names the flags that the loop needs and was not given.
	Lacks string

	// Needs names the loop without which this one's objects lead to no pod.
	Needs string
	// FinishesDeletions marks the loops that minikcm.Start runs by default. Without them, what a test deletes
	// would stay, and none of them fights a test that sets statuses by hand.
	FinishesDeletions bool
	// Furnishes is the object that the loop puts into every namespace. Manager.WaitForNamespace waits for it.
	Furnishes loop.Ref
}

// FromSpec makes a row for a loop that is not built in.
func FromSpec(s loop.Spec) Controller {
	return Controller{
		Name: s.Name, Alias: s.Alias, Account: s.Account, OffByDefault: s.OffByDefault, Urgent: s.Urgent,
		Workers: s.Workers, RefusalPause: s.RefusalPause, Setup: s.Setup,
	}
}

// Spec returns the part of the row that the runtime needs.
func (c Controller) Spec() loop.Spec {
	return loop.Spec{
		Name: c.Name, Alias: c.Alias, Account: c.Account, OffByDefault: c.OffByDefault, Urgent: c.Urgent,
		Workers: c.Workers, RefusalPause: c.RefusalPause, Setup: c.Setup,
	}
}

// Obstacle says why the loop cannot run even if it is chosen, or returns "".
func (c Controller) Obstacle() string {
	switch {
	case c.Setup == nil:
		return "minikcm has no such loop"
	case c.SwitchedOff != "":
		return c.SwitchedOff
	case c.Lacks != "":
		return "it needs " + c.Lacks
	default:
		return ""
	}
}

// unless returns text if the condition is false, and otherwise "".
func unless(condition bool, text string) string {
	if condition {
		return ""
	}
	return text
}

// offByGate is a row's SwitchedOff for a loop that belongs to a feature gate.
func (c Config) offByGate(gate gates.Gate) string {
	return unless(!c.Gates.Off(gate), "--feature-gates turns "+string(gate)+" off")
}
