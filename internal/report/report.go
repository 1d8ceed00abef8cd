// Package report holds what a rehearsal of the loops finds: the writes that they would make, and their reasons.
package report

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/internal/kube"
)

// Scope says what a rehearsal reads.
type Scope struct {
	// Namespace, unless it is empty, is the only one whose objects are read.
	Namespace string
	// Lenient runs a loop even if one of its kinds cannot be read. That cache is then empty, so its writes mean nothing.
	Lenient bool
}

// Report is the outcome of a rehearsal, in no particular order.
type Report struct {
	Writes   []Write
	Notes    []Note
	Failures []Failure
	// Unreadable holds the resources that could not be listed, and Skipped the loops that did not run for want of them.
	Unreadable map[schema.GroupResource]error
	Skipped    []string
}

// Ref names an object.
type Ref struct {
	API             kube.API
	Namespace, Name string
}

// Write is a request that a loop would send.
type Write struct {
	Loop   string
	Method string
	// Target has no name for the deletion of a whole collection.
	Target kube.Target
	// Before and After are JSON: both for an update, After alone for a create, and the patch itself for a patch.
	// They can hold a Secret's content.
	Before, After []byte
}

// Finding is something that a loop has to say about an object.
type Finding struct {
	// Text says what is so, and Advice what a person can do about it.
	Text, Advice string
	// Stuck is set if the object will not get on by itself.
	Stuck bool
	// Unsupported is set if the object needs something that minikcm does not do.
	Unsupported bool
	// Due, unless it is zero, is when the loop will do what Text says.
	Due time.Time
	// Causes are the objects whose own findings tell more.
	Causes []Ref
}

// Note is a finding, or a warning event that the loop would have sent.
type Note struct {
	Finding
	Loop  string
	About Ref
	// Warning is the event's reason, if it is one.
	Warning string
}

// Failure is a pass that ended with an error.
type Failure struct {
	Loop, Key string
	Err       error
	// Unanswered is set if the API server did not answer a read, as opposed to the loop objecting to what it found.
	Unanswered bool
}
