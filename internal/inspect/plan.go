package inspect

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/minikcm/minikcm/internal/runtime/host"
	"github.com/minikcm/minikcm/loop/meta"
)

// Plan is what the loops would do now.
type Plan struct {
	Loops []string `json:"loops"`
	// Changes has the destructive ones first, and is then in the order of the loops.
	Changes []Change `json:"changes"`
	Due     []Remark `json:"due"`
	// Unsupported is what minikcm leaves alone, and Warnings the other warning events that it would send.
	Unsupported []Remark `json:"unsupported"`
	Warnings    []Remark `json:"warnings"`
	// Errors make the plan incomplete.
	Errors []string `json:"errors"`
	// Untested says so if minikcm has not been tested on the API server's release, or cannot tell.
	Untested string `json:"untested,omitempty"`
}

// Change is one write.
type Change struct {
	Loop        string      `json:"loop"`
	Verb        string      `json:"verb"`
	Object      Object      `json:"object"`
	Subresource string      `json:"subresource,omitempty"`
	Destructive bool        `json:"destructive"`
	Diff        []FieldDiff `json:"diff,omitempty"`
}

// Remark is a loop's word on an object.
type Remark struct {
	Loop   string    `json:"loop"`
	Object Object    `json:"object"`
	Text   string    `json:"text"`
	Due    time.Time `json:"due,omitzero"`
}

var verbs = map[string]string{http.MethodPost: "create", http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete"}

// Plan makes a dry run of the loops over the whole cluster, and keeps what concerns a namespace unless that is empty.
func (c *Cluster) Plan(ctx context.Context, namespace string, withDiff bool) (*Plan, error) {
	found, err := c.dryRun(ctx, host.Scope{})
	if err != nil {
		return nil, err
	}
	plan := &Plan{Changes: []Change{}, Due: []Remark{}, Unsupported: []Remark{}, Warnings: []Remark{}, Errors: append([]string{}, unreadable(found)...)}
	plan.Untested, err = c.reader.Untested(ctx)
	if err != nil {
		plan.Untested = fmt.Sprintf("Cannot tell whether minikcm has been tested on this release: %v", err)
	}
	for _, spec := range c.Loops {
		if !slices.Contains(found.Skipped, spec.Name) {
			plan.Loops = append(plan.Loops, spec.Name)
		}
	}
	for _, w := range found.Writes {
		if namespace != "" && w.Target.Namespace != namespace {
			continue
		}
		object := c.objectOf(meta.Ref{API: w.Target.API, Namespace: w.Target.Namespace, Name: cmp.Or(w.Target.Name, "*")})
		change := Change{Loop: w.Loop, Verb: verbs[w.Method], Object: object, Subresource: w.Target.Subresource, Destructive: w.Method == http.MethodDelete}
		if withDiff {
			change.Diff = diffOf(w)
		}
		plan.Changes = append(plan.Changes, change)
	}
	slices.SortStableFunc(plan.Changes, func(a, b Change) int {
		return cmp.Or(trueFirst(a.Destructive, b.Destructive), cmp.Compare(a.Loop, b.Loop), a.Object.compare(b.Object))
	})
	for _, note := range found.Notes {
		switch remark := c.remarkOf(note); {
		case namespace != "" && note.About.Namespace != namespace:
		case note.Unsupported:
			plan.Unsupported = append(plan.Unsupported, remark)
		case note.Warning != "":
			plan.Warnings = append(plan.Warnings, remark)
		case !note.Due.IsZero() && note.About.API.Resource != "nodes": // A node's deadlines would repeat those of its pods.
			plan.Due = append(plan.Due, remark)
		}
	}
	for _, remarks := range [][]Remark{plan.Due, plan.Unsupported, plan.Warnings} {
		slices.SortFunc(remarks, func(a, b Remark) int {
			return cmp.Or(a.Due.Compare(b.Due), a.Object.compare(b.Object), cmp.Compare(a.Text, b.Text))
		})
	}
	for _, failure := range found.Failures {
		first, _, _ := strings.Cut(failure.Err.Error(), "\n")
		remark := Remark{Loop: failure.Loop, Object: Object{Kind: "key", Name: failure.Key}, Text: first}
		if failure.Unanswered {
			plan.Errors = append(plan.Errors, fmt.Sprintf("%s, at %s: %s", failure.Loop, failure.Key, first))
		} else {
			plan.Warnings = append(plan.Warnings, remark)
		}
	}
	return plan, nil
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

func (c *Cluster) remarkOf(note host.Note) Remark {
	return Remark{Loop: note.Loop, Object: c.objectOf(note.About), Text: textOf(note), Due: note.Due}
}

func textOf(note host.Note) string {
	if note.Warning != "" {
		return note.Warning + ": " + note.Text
	}
	return note.Text
}

// Print writes the plan for a person.
func (p *Plan) Print(s *Screen) {
	const maxRemarks = 20
	counts := map[string]int{}
	for i, change := range p.Changes {
		opens := i == 0 || change.Destructive != p.Changes[i-1].Destructive
		if opens && change.Destructive {
			s.section(alarm, "Destructive changes")
		} else if opens {
			s.section(heading, "Changes")
		}
		if opens || change.Loop != p.Changes[i-1].Loop {
			s.line(plain, "  %s", change.Loop)
		}
		what := change.Object.String()
		if change.Subresource != "" {
			what += " (" + change.Subresource + ")"
		}
		s.line(plain, "    %s %s", change.Verb, what)
		for _, field := range change.Diff {
			s.line(advice, "      %s", field)
		}
		counts[change.Verb]++
	}
	s.list(heading, "Due later", linesOf(p.Due, s.Now), maxRemarks)
	s.list(alarm, "Not supported by minikcm", linesOf(p.Unsupported, s.Now), maxRemarks)
	s.list(heading, "Warnings", linesOf(p.Warnings, s.Now), maxRemarks)
	s.list(alarm, "Errors", p.Errors, maxRemarks)
	if p.Untested != "" {
		s.section(alarm, p.Untested)
	}
	if len(p.Changes) == 0 {
		s.section(heading, fmt.Sprintf("%d loops have nothing to do.", len(p.Loops)))
		return
	}
	s.section(heading, fmt.Sprintf("%d loops would delete %d, create %d and change %d.",
		len(p.Loops), counts["delete"], counts["create"], counts["update"]+counts["patch"]))
}

func linesOf(remarks []Remark, now time.Time) (lines []string) {
	for _, r := range remarks {
		line := fmt.Sprintf("%s: %s", r.Object, r.Text)
		if !r.Due.IsZero() {
			line += " " + when(r.Due, now)
		}
		lines = append(lines, line)
	}
	return lines
}
