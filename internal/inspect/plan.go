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
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/meta"
)

// Plan is what the loops would do now.
type Plan struct {
	Loops []string `json:"loops"`
	// Changes has the destructive ones first, and is then in the order of the loops.
	Changes  []Change   `json:"changes"`
	Due      []Remark   `json:"due"`
	Emptying []Emptying `json:"emptying"`
	// Reworded counts the statuses in which only the messages of conditions would change. They are not among the changes.
	Reworded int `json:"reworded,omitempty"`
	// Caveats name the loops that were left out, and the flags that have shaped the plan.
	Caveats []string `json:"caveats"`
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
	// Count is the number of objects in a collection that is deleted as a whole. Its name is "*".
	Count int `json:"count,omitempty"`
}

// Remark is a loop's word on an object.
type Remark struct {
	Loop   string    `json:"loop"`
	Object Object    `json:"object"`
	Text   string    `json:"text"`
	Due    time.Time `json:"due,omitzero"`
	// Proviso, unless it is empty, is what has to hold for Due to be right, and is not known to.
	Proviso string `json:"proviso,omitempty"`
	// Eviction is set if what is due removes a pod from its node.
	Eviction bool `json:"eviction,omitempty"`
}

var verbs = map[string]string{http.MethodPost: "create", http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete"}

// Plan makes a dry run of the loops over the whole cluster, and keeps what concerns a namespace unless that is empty.
func (c *Cluster) Plan(ctx context.Context, namespace string, withDiff bool) (*Plan, error) {
	var terminating emptyings
	found, err := c.dryRun(ctx, host.Scope{}, loop.Spec{Name: "cluster-namespaces", Setup: terminating.setup})
	if err != nil {
		return nil, err
	}
	dropUnanswered(found)
	dropDoomed(found, terminating.has)
	plan := &Plan{
		Changes: []Change{}, Due: []Remark{}, Unsupported: []Remark{}, Warnings: []Remark{},
		Emptying: terminating.in(namespace), Reworded: dropRewordings(found, namespace), Caveats: append([]string{}, c.Caveats...),
		Errors: append(append([]string{}, unreadable(found)...), unanswered(found, func(string) bool { return true })...),
	}
	if len(found.Skipped) > 0 {
		plan.Caveats = append(plan.Caveats, "these loops are left out, since a kind cannot be listed: "+strings.Join(found.Skipped, ", "))
	}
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
		change := Change{Loop: w.Loop, Verb: verbs[w.Method], Object: object, Subresource: w.Target.Subresource, Destructive: w.Destruction != ""}
		if withDiff {
			change.Diff = diffOf(w)
		}
		if w.Target.Name == "" {
			if change.Count, err = c.countLiving(ctx, w.Target); err != nil {
				plan.Errors = append(plan.Errors, fmt.Sprintf("cannot count %s: %v", object, err))
			} else if change.Count == 0 {
				continue
			}
		}
		plan.Changes = append(plan.Changes, change)
	}
	slices.SortStableFunc(plan.Changes, func(a, b Change) int {
		return cmp.Or(trueFirst(a.Destructive, b.Destructive), cmp.Compare(a.Loop, b.Loop), a.Object.compare(b.Object))
	})
	c.addRemarks(plan, found, namespace)
	return plan, nil
}

// evictors are the loops whose deadlines for a pod remove it from its node.
var evictors = []string{"device-taint-eviction-controller", "pod-garbage-collector-controller", "taint-eviction-controller"}

func (c *Cluster) addRemarks(plan *Plan, found *host.Report, namespace string) {
	// A pod whose node waits for its taint goes only if the node has a deadline, which it lacks while a brake holds.
	hasDeadline := map[identity]bool{}
	for _, note := range found.Notes {
		if !note.Due.IsZero() {
			hasDeadline[identityOf(note.About)] = true
		}
	}
	heldBack := func(cause meta.Ref) bool { return cause.API.Resource == "nodes" && !hasDeadline[identityOf(cause)] }
	for _, note := range found.Notes {
		switch remark := c.remarkOf(note); {
		case namespace != "" && note.About.Namespace != namespace:
		case note.Unsupported:
			plan.Unsupported = append(plan.Unsupported, remark)
		case note.Warning != "":
			plan.Warnings = append(plan.Warnings, remark)
		case note.About.API.Resource == "nodes": // A node's deadlines would repeat those of its pods.
		case !note.Due.IsZero() && !slices.ContainsFunc(note.Causes, heldBack):
			remark.Eviction = slices.Contains(evictors, note.Loop)
			plan.Due = append(plan.Due, remark)
		}
	}
	for _, remarks := range [][]Remark{plan.Due, plan.Unsupported, plan.Warnings} {
		slices.SortFunc(remarks, func(a, b Remark) int {
			return cmp.Or(a.Due.Compare(b.Due), a.Object.compare(b.Object), cmp.Compare(a.Text, b.Text))
		})
	}
	for _, failure := range found.Failures {
		if !failure.Unanswered {
			first, _, _ := strings.Cut(failure.Err.Error(), "\n")
			plan.Warnings = append(plan.Warnings, Remark{Loop: failure.Loop, Object: Object{Kind: "key", Name: failure.Key}, Text: first})
		}
	}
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
	return Remark{Loop: note.Loop, Object: c.objectOf(note.About), Text: textOf(note), Due: note.Due, Proviso: c.provisoOf(note)}
}

func (c *Cluster) provisoOf(note host.Note) string {
	if note.Due.IsZero() {
		return ""
	}
	return c.Leadership.proviso(note.Loop)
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
		if change.Count > 0 {
			what += ": " + counted(change.Count, "object")
		}
		s.line(plain, "    %s %s", change.Verb, what)
		for _, field := range change.Diff {
			s.line(advice, "      %s", field)
		}
		counts[change.Verb] += max(change.Count, 1)
	}
	var emptying []string
	for _, e := range p.Emptying {
		emptying = append(emptying, fmt.Sprintf("namespace/%s still holds %s", e.Namespace, tally(e.Content)))
	}
	s.list(alarm, "Namespaces that are being emptied", emptying, maxRemarks)
	evictions := slices.DeleteFunc(slices.Clone(p.Due), func(r Remark) bool { return !r.Eviction })
	others := slices.DeleteFunc(slices.Clone(p.Due), func(r Remark) bool { return r.Eviction })
	s.list(alarm, "Due later: evictions", linesOf(evictions, s.Now), maxRemarks)
	s.list(heading, "Due later", linesOf(others, s.Now), maxRemarks)
	s.list(alarm, "Not supported by minikcm", linesOf(p.Unsupported, s.Now), maxRemarks)
	s.list(heading, "Warnings", linesOf(p.Warnings, s.Now), maxRemarks)
	s.list(heading, "Loops and flags", p.Caveats, 0)
	s.list(alarm, "Errors", p.Errors, maxRemarks)
	if p.Untested != "" {
		s.section(alarm, p.Untested)
	}
	s.section(heading, p.summary(counts, evictions, s.Now))
}

// summary takes the number of objects by verb.
func (p *Plan) summary(counts map[string]int, evictions []Remark, now time.Time) string {
	text := counted(len(p.Loops), "loop")
	switch {
	case len(p.Changes) > 0:
		text += fmt.Sprintf(" would delete %d, create %d and change %d.", counts["delete"], counts["create"], counts["update"]+counts["patch"])
	case len(p.Errors) > 0:
		text += " would change nothing in what could be read."
	case len(p.Loops) == 1:
		text += " has nothing to do now."
	default:
		text += " have nothing to do now."
	}
	if len(evictions) > 0 {
		pods := map[Object]bool{}
		for _, eviction := range evictions {
			pods[eviction.Object] = true
		}
		text += fmt.Sprintf(" Evictions to come: %s, the first%s.", counted(len(pods), "pod"), deadline(evictions[0].Due, evictions[0].Proviso, now))
	}
	if len(p.Emptying) > 0 {
		objects := 0
		for _, e := range p.Emptying {
			for _, n := range e.Content {
				objects += n
			}
		}
		text += fmt.Sprintf(" Emptying %s removes %s in all.", counted(len(p.Emptying), "namespace"), counted(objects, "object"))
	}
	if p.Reworded > 0 {
		text += fmt.Sprintf(" The conditions of %s would only be reworded.", counted(p.Reworded, "object"))
	}
	return text
}

func linesOf(remarks []Remark, now time.Time) (lines []string) {
	for _, r := range remarks {
		line := fmt.Sprintf("%s: %s", r.Object, r.Text)
		if !r.Due.IsZero() {
			line += deadline(r.Due, r.Proviso, now)
		}
		lines = append(lines, line)
	}
	return lines
}
