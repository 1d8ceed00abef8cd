package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/minikcm/minikcm/internal/runtime/host"
)

// Status is the state of a cluster's controller manager, and of its work.
type Status struct {
	Leadership
	// Stuck has the cluster-wide objects first. The namespaces then take turns.
	Stuck []Remark    `json:"stuck"`
	Loops []LoopState `json:"loops,omitempty"`
	Gaps  []string    `json:"gaps,omitempty"`
	// All makes Print show everything that is stuck.
	All bool `json:"-"`
}

// Status looks at one namespace or, for "", at all.
func (c *Cluster) Status(ctx context.Context, namespace string, port Port) (*Status, error) {
	status := &Status{Leadership: c.Leadership, Stuck: []Remark{}}
	if status.Lease == LeaseUnreadable {
		status.Gaps = append(status.Gaps, "cannot read the Lease "+status.key.String())
	}
	if port.Address != "" {
		var err error
		status.Loops, err = c.loopStates(ctx, port)
		if err != nil {
			status.Gaps = append(status.Gaps, fmt.Sprintf("cannot read the manager's metrics: %v", err))
		} else if status.Lease == LeaseAbsent {
			status.Lease = LeaseUnused
		}
	}
	found, err := c.survey(ctx, namespace)
	if err != nil {
		return nil, err
	}
	status.Gaps = slices.Concat(status.Gaps, unreadable(found.Report), unanswered(found.Report, func(string) bool { return true }))
	for _, note := range found.stuckRoots() {
		isTheNamespace := note.About.API.Kind == "Namespace" && note.About.Name == namespace
		if namespace == "" || note.About.Namespace == namespace || isTheNamespace {
			status.Stuck = append(status.Stuck, c.remarkOf(note))
		}
	}
	takeTurns(status.Stuck)
	return status, nil
}

// takeTurns sorts remarks so that one namespace's many do not hide another's only one.
func takeTurns(remarks []Remark) {
	slices.SortFunc(remarks, func(a, b Remark) int { return a.Object.compare(b.Object) })
	turn, seen := map[Object]int{}, map[string]int{}
	for _, r := range remarks {
		if r.Object.Namespace != "" {
			seen[r.Object.Namespace]++
			turn[r.Object] = seen[r.Object.Namespace]
		}
	}
	slices.SortStableFunc(remarks, func(a, b Remark) int { return cmp.Compare(turn[a.Object], turn[b.Object]) })
}

// headline returns the note that says why an object is stuck. A Deployment is stuck if its ReplicaSet is, since users know it by that name.
func (f *findings) headline(id identity) (_ host.Note, stuck bool) {
	for _, note := range f.notes[id] {
		if note.Stuck {
			return note, true
		}
		for _, cause := range note.Causes {
			if id.kind == "Deployment" && f.isStuck(identityOf(cause)) {
				return note, true
			}
		}
	}
	return host.Note{}, false
}

// stuckRoots returns a note for each stuck object, bar those that explaining another would lead to anyway.
// A cluster-wide object, such as a node, is never left out.
func (f *findings) stuckRoots() (roots []host.Note) {
	headlines, caused := map[identity]host.Note{}, map[identity]bool{}
	for id := range f.notes {
		if note, stuck := f.headline(id); stuck {
			headlines[id] = note
		}
	}
	for id := range headlines {
		f.markCauses(id, caused)
	}
	ids := slices.SortedFunc(maps.Keys(headlines), func(a, b identity) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	covered := map[identity]bool{}
	for _, inCycle := range []bool{false, true} { // What the true roots do not lead to lies in a cycle.
		for _, id := range ids {
			if covered[id] || caused[id] && !inCycle {
				continue
			}
			roots, covered[id] = append(roots, headlines[id]), true
			f.markCauses(id, covered)
		}
	}
	return roots
}

// markCauses marks the namespaced objects that explaining one leads to. It does not go from a pod to a PDB, whose pods are others'.
func (f *findings) markCauses(id identity, marked map[identity]bool) {
	for pending := []identity{id}; len(pending) > 0; pending = pending[1:] {
		for _, note := range f.notes[pending[0]] {
			for _, cause := range note.Causes {
				if next := identityOf(cause); next.namespace != "" && next.kind != "PodDisruptionBudget" && !marked[next] {
					marked[next], pending = true, append(pending, next)
				}
			}
		}
	}
}

// Print writes the status for a person.
func (status *Status) Print(s *Screen) {
	const maxStuck, maxGaps = 10, 10
	look := plain
	if status.Vacant() {
		look = alarm
	}
	s.line(look, "%s", status.describe(s.Now))
	switch {
	case len(status.Stuck) > 0:
		s.section(alarm, fmt.Sprintf("Stuck: %d", len(status.Stuck)))
	case len(status.Gaps) > 0:
		s.section(heading, "What could be read shows nothing that is stuck.")
	default:
		s.section(heading, "Nothing is stuck.")
	}
	shown := status.Stuck
	if !status.All {
		shown = shown[:min(len(shown), maxStuck)]
	}
	for _, stuck := range shown {
		s.line(plain, "  %s: %s", stuck.Object, stuck.Text)
		s.line(advice, "    minikcm explain %s", stuck.Object)
	}
	if rest := status.Stuck[len(shown):]; len(rest) > 0 {
		byKind := map[string]int{}
		for _, stuck := range rest {
			byKind[stuck.Object.Kind]++
		}
		s.line(plain, "  and %d more (%s); --all shows them", len(rest), tally(byKind))
	}
	printLoops(s, status.Loops)
	s.list(alarm, "The answer may be incomplete", status.Gaps, maxGaps)
}

// tally words counts in the order of their names.
func tally(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s: %d", name, counts[name]))
	}
	return strings.Join(parts, ", ")
}
