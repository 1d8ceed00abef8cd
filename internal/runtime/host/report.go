package host

import (
	"net/http"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/loop/meta"
)

// Scope says what a dry run reads.
type Scope struct {
	// Namespace, unless it is empty, is the only one whose objects are read.
	Namespace string
	// Lenient runs a loop even if one of its kinds cannot be read. That cache is then empty, so its writes mean nothing.
	Lenient bool
}

// Report is the outcome of a dry run, in no particular order.
type Report struct {
	Writes   []Write
	Notes    []Note
	Failures []Failure
	// Unreadable holds the resources that could not be listed, and Skipped the loops that did not run for want of them.
	Unreadable map[schema.GroupResource]error
	Skipped    []string
}

// Add takes over another report's writes, notes and failures.
func (r *Report) Add(other Report) {
	r.Writes = append(r.Writes, other.Writes...)
	r.Notes = append(r.Notes, other.Notes...)
	r.Failures = append(r.Failures, other.Failures...)
}

// Write is a request that a loop would send.
type Write struct {
	Loop   string
	Method string
	// Target has no name for the deletion of a whole collection.
	Target kube.Target
	// Destruction is empty for a write that destroys nothing.
	Destruction meta.Action
	// Before and After are JSON: both for an update, After alone for a create, and the patch itself for a patch.
	// They can hold a Secret's content.
	Before, After []byte
}

// WriteID is equal for writes of which one repeats the other.
type WriteID struct {
	method string
	target kube.Target
}

// ID ignores the name of a create, since a generated name is new each time.
func (w Write) ID() WriteID {
	id := WriteID{w.Method, w.Target}
	if w.Method == http.MethodPost {
		id.target.Name = ""
	}
	return id
}

// Note is a finding, or a warning event that the loop would have sent.
type Note struct {
	meta.Finding
	Loop  string
	About meta.Ref
	// Warning is the event's reason, if it is one.
	Warning string
}

// NoteID is equal for notes of which one repeats the other.
type NoteID struct {
	about meta.Ref
	text  string
}

// ID goes by the object and the text.
func (n Note) ID() NoteID { return NoteID{n.About, n.Text} }

// Failure is a pass that ended with an error.
type Failure struct {
	Loop, Key string
	Err       error
	// Unanswered is set if the API server did not answer a read, as opposed to the loop objecting to what it found.
	Unanswered bool
}
