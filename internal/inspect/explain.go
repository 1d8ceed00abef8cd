package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/internal/runtime/host"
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
	Causes []Subject `json:"causes,omitempty"`
	// OmittedCauses counts those that are not followed.
	OmittedCauses int `json:"omittedCauses,omitempty"`
}

// identity is a Ref whatever its version.
type identity struct {
	resource        schema.GroupResource
	namespace, name string
}

func identityOf(ref meta.Ref) identity {
	return identity{ref.API.GroupResource(), ref.Namespace, ref.Name}
}

// notesByObject puts each object's notes in order, the stuck ones first, and drops repeats.
func notesByObject(found *host.Report) map[identity][]host.Note {
	notes := map[identity][]host.Note{}
	for _, note := range found.Notes {
		notes[identityOf(note.About)] = append(notes[identityOf(note.About)], note)
	}
	for id, own := range notes {
		slices.SortStableFunc(own, func(a, b host.Note) int { return cmp.Or(trueFirst(a.Stuck, b.Stuck), cmp.Compare(a.Loop, b.Loop)) })
		seen := map[string]bool{}
		notes[id] = slices.DeleteFunc(own, func(n host.Note) bool {
			// A loop may say the same in an Event, which begins with a capital letter.
			text := strings.ToLower(n.Text)
			repeat := seen[text]
			seen[text] = true
			return repeat
		})
	}
	return notes
}

// Explain follows the loops' findings from one object to their causes.
func (c *Cluster) Explain(ctx context.Context, kind string, key loop.Key) (*Explanation, error) {
	api, err := c.resolve(kind)
	if err != nil {
		return nil, err
	}
	ref, scope := meta.Ref{API: api, Name: key.Name}, host.Scope{Lenient: true}
	if api.Namespaced {
		ref.Namespace, scope.Namespace = key.Namespace, key.Namespace
	} else if api.GroupResource().String() == "namespaces" {
		scope.Namespace = key.Name
	}
	if err := c.locate(ctx, ref); err != nil {
		return nil, err
	}
	found, err := c.dryRun(ctx, scope)
	if err != nil {
		return nil, err
	}
	t := &trail{cluster: c, notes: notesByObject(found), visited: map[identity]bool{}}
	return &Explanation{t.follow(ctx, ref, 0), unreadable(found)}, nil
}

type trail struct {
	cluster *Cluster
	notes   map[identity][]host.Note
	visited map[identity]bool
}

func (t *trail) follow(ctx context.Context, ref meta.Ref, depth int) Subject {
	subject, id := Subject{Object: t.cluster.objectOf(ref), Reasons: []Reason{}}, identityOf(ref)
	if t.visited[id] {
		subject.Reasons = append(subject.Reasons, Reason{Text: "see above"})
		return subject
	}
	t.visited[id] = true
	notes := t.notes[id]
	subject.Omitted = max(len(notes)-maxReasons, 0)
	for _, note := range notes[:len(notes)-subject.Omitted] {
		reason := Reason{Text: textOf(note), Advice: note.Advice, Stuck: note.Stuck, Due: note.Due, OmittedCauses: len(note.Causes)}
		slices.SortFunc(note.Causes, func(a, b meta.Ref) int {
			return cmp.Or(cmp.Compare(a.API.Kind, b.API.Kind), cmp.Compare(a.Name, b.Name))
		})
		for _, cause := range note.Causes {
			if len(reason.Causes) == maxCauses || depth == maxDepth || len(t.visited) >= maxObjects {
				break
			}
			reason.Causes = append(reason.Causes, t.follow(ctx, cause, depth+1))
			reason.OmittedCauses--
		}
		subject.Reasons = append(subject.Reasons, reason)
	}
	subject.Reasons = append(subject.Reasons, t.cluster.reportsOfOthers(ctx, ref, notes)...)
	return subject
}

// Print writes the explanation as a tree.
func (e *Explanation) Print(s *Screen) {
	s.line(heading, "%s", e.Object)
	if len(e.Reasons) == 0 {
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
			text += " " + when(reason.Due, s.Now) + ", at " + reason.Due.UTC().Format(time.RFC3339)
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
