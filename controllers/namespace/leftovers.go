package namespace

import (
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/loop"
)

// content is what a namespace holds of one kind.
type content struct {
	offer      loop.Offer
	unlistable bool
	total      int
	// staying counts the objects that are not being deleted yet.
	staying    int
	finalizers map[string]int
	err        error
}

// leftovers is all that keeps a namespace from going.
type leftovers struct {
	content  []content
	failures []error
	// postponed is a request that was not sent, which says nothing about the content.
	postponed error
	// unfinished holds the kinds with content, a failure or a postponed request.
	unfinished      []loop.Offer
	unavailable     []schema.GroupVersion
	discoveryErr    error
	podsJustDeleted bool
}

func (l *leftovers) add(c content) {
	switch {
	case loop.Postponed(c.err):
		l.postponed = c.err
	case c.err != nil:
		l.failures = append(l.failures, c.err)
	}
	if c.err != nil || c.total > 0 {
		l.unfinished = append(l.unfinished, c.offer)
	}
	if c.total > 0 {
		l.content = append(l.content, c)
	}
}

func (l *leftovers) err() error {
	return errors.Join(errors.Join(l.failures...), l.discoveryErr, l.postponed)
}

// conclusive reports whether the conditions can be set. A request that was not sent must not clear a failure, nor count as one.
func (l *leftovers) conclusive() bool {
	return (l.postponed == nil || len(l.failures) > 0) && !loop.Postponed(l.discoveryErr)
}

func (l *leftovers) nothing() bool { return len(l.content)+len(l.unavailable) == 0 && l.err() == nil }
