// Package why finds, in a log of any length, the chain of deletions that has led to one object's.
package why

import (
	"io"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/internal/runtime/record"
)

const (
	// A cause is logged before what follows from it, so a search keeps the latest deletions: at least so many, and at most twice that.
	remembered = 50_000
	// longestChain and mostWrites bound an answer.
	longestChain, mostWrites = 100, 20
)

// A Query names the object that is asked about.
type Query struct {
	// Kind reports whether a kind, as the record spells it, is the one that is meant.
	Kind func(string) bool
	// Namespace is ignored for a cluster-scoped object.
	Namespace, Name string
	// UID, unless it is empty, tells the object from others that have had its name.
	UID types.UID
}

func (q Query) names(s record.Subject) bool {
	return s.Name == q.Name && (s.Namespace == "" || s.Namespace == q.Namespace) && q.Kind(s.Kind)
}

// A Search reads one log or more, in their order. The zero value with a Query is ready to use.
type Search struct {
	Query
	// Lines counts the entries that were read, and Damaged the lines of the record that could not be.
	Lines, Damaged int
	// From and To are the times of the earliest and the latest entry.
	From, To time.Time
	// Writes holds the latest writes to the object, in their order. If several have had its name, it is the last of them.
	Writes []record.Entry
	// Namesakes counts the other objects of that name which the manager has deleted.
	Namesakes int
	// Caused counts the deletions whose root cause is the deletion of an object of that name.
	Caused int
	// Elsewhere is another namespace in which an object of that kind and name was deleted, if there is one.
	Elsewhere string

	deletion        *link
	recent, earlier map[types.UID]*link
}

// A link is a deletion, with that of its cause if the log has it.
type link struct {
	record.Entry
	cause *link
	depth int
}

// Read goes through a log.
func (s *Search) Read(log io.Reader) error {
	damaged, err := record.Read(log, s.take)
	s.Damaged += damaged
	return err
}

func (s *Search) take(e record.Entry) {
	s.Lines++
	if s.From.IsZero() || e.At.Before(s.From) {
		s.From = e.At
	}
	if e.At.After(s.To) {
		s.To = e.At
	}
	var deletion *link
	if e.Removes() {
		deletion = s.link(e)
		if e.Root.Deleted && s.names(e.Root.Subject) && e.Root.Subject != e.Object && deletion != nil {
			s.Caused++
		}
	}
	switch {
	case s.names(e.Object):
		s.takeOwn(e, deletion)
	case e.Object.Name == s.Name && s.Kind(e.Object.Kind):
		s.Elsewhere = e.Object.Namespace
	}
}

// link remembers a deletion. It returns nil for a second delete of one object, such as one that ends its grace period.
func (s *Search) link(e record.Entry) *link {
	if first := s.find(e.Object.UID); first != nil && !first.Unconfirmed {
		return nil
	}
	l := &link{Entry: e}
	if cause := s.find(e.Cause.UID); cause != nil && e.Cause.Deleted && cause.depth < longestChain && e.Cause.Subject != e.Object {
		l.cause, l.depth = cause, cause.depth+1
	}
	// Logs that were joined out of order bring a cause after what has followed from it.
	if top := s.top(); top != nil && top.Cause.Deleted && top.Cause.UID == e.Object.UID && top.Object != e.Object && len(s.Chain()) < longestChain {
		top.cause = l
	}
	if len(s.recent) >= remembered || s.recent == nil {
		s.earlier, s.recent = s.recent, map[types.UID]*link{}
	}
	if e.Object.UID != "" {
		s.recent[e.Object.UID] = l
	}
	return l
}

func (s *Search) find(uid types.UID) *link {
	if l := s.recent[uid]; l != nil {
		return l
	}
	return s.earlier[uid]
}

func (s *Search) takeOwn(e record.Entry, deletion *link) {
	isOther := s.UID != "" && e.Object.UID != s.UID
	if len(s.Writes) > 0 && s.Writes[0].Object != e.Object && !isOther {
		last := s.Writes[len(s.Writes)-1]
		isOther = e.At.Before(last.At)
		if !isOther {
			if s.deletion != nil {
				s.Namesakes++
			}
			s.Writes, s.deletion = nil, nil
		}
	}
	if isOther {
		if deletion != nil {
			s.Namesakes++
		}
		return
	}
	s.Writes = append(s.Writes[max(len(s.Writes)-mostWrites+1, 0):], e)
	if deletion != nil && (s.deletion == nil || s.deletion.Unconfirmed) {
		s.deletion = deletion
	}
}

func (s *Search) top() *link {
	var top *link
	for l, n := s.deletion, 0; l != nil && n <= 2*longestChain; l, n = l.cause, n+1 {
		top = l
	}
	return top
}

// Chain returns the deletions from the first that the log has down to the object's own. It is empty if the manager has not deleted the object.
func (s *Search) Chain() (chain []record.Entry) {
	for l := s.deletion; l != nil && len(chain) <= 2*longestChain; l = l.cause {
		if slices.ContainsFunc(chain, func(e record.Entry) bool { return e.Object == l.Object }) {
			break // Owners can form a cycle.
		}
		chain = append(chain, l.Entry)
	}
	slices.Reverse(chain)
	return chain
}
