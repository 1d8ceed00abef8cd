package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/internal/runtime/host"
	"github.com/minikcm/minikcm/loop/meta"
)

// A trail is the way from one object to its causes.
type trail struct {
	cluster *Cluster
	// found is of the namespace, or of the whole cluster if that is empty. elsewhere holds the other namespaces that the trail has led to.
	namespace string
	found     *findings
	elsewhere map[string]*findings

	visited map[identity]bool
	keys    map[string]bool
	// awaited names the loops that have a write to make for an object on the trail.
	awaited []string
	gaps    []string
}

// findingsAbout makes another dry run if the trail leaves its namespace. A node needs the one of its Lease, or it would seem silent.
func (t *trail) findingsAbout(ctx context.Context, ref meta.Ref) *findings {
	namespace := ref.Namespace
	if ref.API.GroupResource().String() == "nodes" {
		namespace = corev1.NamespaceNodeLease
	}
	if t.namespace == "" || namespace == "" || namespace == t.namespace {
		return t.found
	}
	if t.elsewhere[namespace] == nil {
		found, err := t.cluster.survey(ctx, namespace)
		if err != nil {
			t.gaps = append(t.gaps, fmt.Sprintf("cannot look at the namespace %s: %v", namespace, err))
			return &findings{}
		}
		if len(found.Unreadable) > len(t.found.Unreadable) {
			t.gaps = append(t.gaps, "these credentials cannot list all kinds in the namespace "+namespace)
		}
		t.elsewhere[namespace] = found
	}
	return t.elsewhere[namespace]
}

func (t *trail) follow(ctx context.Context, ref meta.Ref, depth int) Subject {
	subject, id := Subject{Object: t.cluster.objectOf(ref), Reasons: []Reason{}}, identityOf(ref)
	if t.visited[id] {
		subject.Reasons = append(subject.Reasons, Reason{Text: "see above"})
		return subject
	}
	t.visited[id], t.keys[keyOf(ref)] = true, true
	found := t.findingsAbout(ctx, ref)
	notes, pending := found.notes[id], found.pending[id]
	for _, w := range pending {
		t.awaited = append(t.awaited, w.Loop)
	}
	subject.Omitted = max(len(notes)-maxReasons, 0)
	followed := map[identity]bool{}
	for _, note := range notes[:len(notes)-subject.Omitted] {
		// A cause that an earlier note of this object has led to needs no second mention.
		note.Causes = slices.DeleteFunc(slices.Clone(note.Causes), func(cause meta.Ref) bool { return followed[identityOf(cause)] })
		for _, cause := range note.Causes {
			followed[identityOf(cause)] = true
		}
		subject.Reasons = append(subject.Reasons, t.reasonOf(ctx, note, found, depth))
	}
	// A loop that speaks of the object knows better than the list of its writes does.
	unexplained := slices.DeleteFunc(slices.Clone(pending), func(w host.Write) bool {
		return slices.ContainsFunc(notes, func(n host.Note) bool { return n.Stuck || n.Loop == w.Loop })
	})
	subject.Reasons = append(subject.Reasons, t.unmadeWrites(unexplained)...)
	subject.Reasons = append(subject.Reasons, t.cluster.reportsOfOthers(ctx, ref, subject.Reasons, len(pending) > 0)...)
	return subject
}

func (t *trail) reasonOf(ctx context.Context, note host.Note, found *findings, depth int) Reason {
	reason := Reason{
		Text: textOf(note), Advice: note.Advice, Stuck: note.Stuck, OmittedCauses: len(note.Causes),
		Due: note.Due, Proviso: t.cluster.provisoOf(note),
	}
	// Few causes are followed, so those that are known to be stuck come first.
	stuck := func(ref meta.Ref) bool { return found.isStuck(identityOf(ref)) }
	slices.SortFunc(note.Causes, func(a, b meta.Ref) int {
		return cmp.Or(trueFirst(stuck(a), stuck(b)), cmp.Compare(a.API.Kind, b.API.Kind), cmp.Compare(a.Name, b.Name))
	})
	for _, cause := range note.Causes {
		if len(reason.Causes) == maxCauses || depth == maxDepth || len(t.visited) >= maxObjects {
			break
		}
		reason.Causes = append(reason.Causes, t.follow(ctx, cause, depth+1))
		reason.OmittedCauses--
	}
	return reason
}

// unmadeWrites names what a manager at work would have done already, bar the keeping of statuses.
func (t *trail) unmadeWrites(pending []host.Write) (reasons []Reason) {
	texts := map[string]bool{}
	for _, w := range pending {
		if w.Target.Subresource != "status" {
			texts[fmt.Sprintf("%s has yet to %s %s", w.Loop, verbs[w.Method], t.cluster.objectOf(refOf(w)))] = true
		}
	}
	for _, text := range slices.Sorted(maps.Keys(texts))[:min(len(texts), maxCauses)] {
		reasons = append(reasons, Reason{Text: text})
	}
	return reasons
}

// whyNobodyActs says so if the loops that the trail waits for are not running.
func (t *trail) whyNobodyActs() (reasons []Reason) {
	leadership := t.cluster.Leadership
	// A manager without a Lease may be at work, so a Lease that is absent matters only if something has been left undone.
	if leadership.Vacant() && (leadership.Lease != LeaseAbsent || len(t.awaited) > 0) {
		return []Reason{{Text: leadership.describe(t.cluster.Clock.Now()), Stuck: true, Advice: "start the controller manager, or read its log"}}
	}
	for _, name := range leadership.Idle {
		if slices.Contains(t.awaited, name) {
			reasons = append(reasons, Reason{
				Text: "it waits for " + name + ", which the leading manager does not run", Stuck: true,
				Advice: "check the manager's --controllers, or the other manager that runs this loop",
			})
		}
	}
	return reasons
}
