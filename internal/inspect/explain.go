package inspect

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/meta"
)

// However many objects are involved, an explanation stays within these.
const maxDepth, maxObjects, maxCauses, maxReasons = 8, 25, 3, 12

// Explanation is the answer about one object.
type Explanation struct {
	Subject
	// Gaps names what could not be read, and so may be missing from the answer.
	Gaps []string `json:"gaps,omitempty"`
}

// Subject is an object with what is known about it.
type Subject struct {
	Object  Object   `json:"object"`
	Reasons []Reason `json:"reasons"`
	// Omitted counts further reasons.
	Omitted int `json:"omitted,omitempty"`
}

// Reason is one finding, with the objects that it leads to.
type Reason struct {
	Text   string    `json:"text"`
	Advice string    `json:"advice,omitempty"`
	Stuck  bool      `json:"stuck"`
	Due    time.Time `json:"due,omitzero"`
	// Proviso, unless it is empty, is what has to hold for Due to be right, and is not known to.
	Proviso string    `json:"proviso,omitempty"`
	Causes  []Subject `json:"causes,omitempty"`
	// OmittedCauses counts those that are not followed.
	OmittedCauses int `json:"omittedCauses,omitempty"`
}

// Explain follows the loops' findings from one object to their causes.
func (c *Cluster) Explain(ctx context.Context, kind string, key loop.Key) (*Explanation, error) {
	api, err := c.resolve(kind)
	if err != nil {
		return nil, err
	}
	ref, namespace := meta.Ref{API: api, Name: key.Name}, ""
	if api.Namespaced {
		ref.Namespace, namespace = key.Namespace, key.Namespace
	} else if api.GroupResource().String() == "namespaces" {
		namespace = key.Name
	}
	if err := c.locate(ctx, ref); err != nil {
		return nil, err
	}
	found, err := c.survey(ctx, namespace)
	if err != nil {
		return nil, err
	}
	if err := found.Unreadable[api.GroupResource()]; apierrors.IsForbidden(err) && c.forbidden(ctx, ref) {
		return nil, fmt.Errorf("these credentials may neither get nor list %s: %w", api.GroupResource(), err)
	}
	t := &trail{cluster: c, namespace: namespace, found: found}
	t.elsewhere, t.visited, t.keys = map[string]*findings{}, map[identity]bool{}, map[string]bool{}
	subject := t.follow(ctx, ref, 0)
	subject.Reasons = append(t.whyNobodyActs(), subject.Reasons...)
	gaps := slices.Concat(t.gaps, unanswered(found.Report, func(key string) bool { return t.keys[key] }), unreadable(found.Report))
	return &Explanation{subject, gaps}, nil
}

// Print writes the explanation as a tree.
func (e *Explanation) Print(s *Screen) {
	s.line(heading, "%s", e.Object)
	if len(e.Reasons) == 0 && len(e.Gaps) > 0 {
		s.line(plain, "└─ what could be read shows no cause")
	} else if len(e.Reasons) == 0 {
		s.line(plain, "└─ no loop finds anything that holds it up")
	}
	e.printReasons(s, "")
	s.list(alarm, "The answer may be incomplete", e.Gaps, 0)
}

// branch returns the start of an item's line, and of the lines below it.
func branch(indent string, last bool) (first, rest string) {
	if last {
		return indent + "└─ ", indent + "   "
	}
	return indent + "├─ ", indent + "│  "
}

func (subject Subject) printReasons(s *Screen, indent string) {
	reasons := subject.Reasons
	if subject.Omitted > 0 {
		reasons = append(slices.Clone(reasons), Reason{Text: fmt.Sprintf("and %d more", subject.Omitted)})
	}
	for i, reason := range reasons {
		first, rest := branch(indent, i == len(reasons)-1)
		look, text := plain, reason.Text
		if reason.Stuck {
			look = alarm
		}
		if !reason.Due.IsZero() {
			text += deadline(reason.Due, reason.Proviso, s.Now)
		}
		s.line(look, "%s%s", first, text)
		if reason.Advice != "" {
			s.line(advice, "%s→ %s", rest, reason.Advice)
		}
		for j, cause := range reason.Causes {
			first, below := branch(rest, j == len(reason.Causes)-1 && reason.OmittedCauses == 0)
			s.line(heading, "%s%s", first, cause.Object)
			cause.printReasons(s, below)
		}
		if reason.OmittedCauses > 0 {
			s.line(plain, "%s└─ and %d more", rest, reason.OmittedCauses)
		}
	}
}
