package inspect

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/internal/inspect/why"
	"github.com/minikcm/minikcm/internal/runtime/record"
)

// History is the answer to why an object is gone or going.
type History struct {
	Object Object `json:"object"`
	// DeletedByManager is false if the log has no delete of the object.
	DeletedByManager bool `json:"deletedByManager"`
	// RecordLines counts the lines of the record that the log has.
	RecordLines int `json:"recordLines"`
	// Origins are the causes above the first step, the root cause first. The log has no delete of them.
	Origins []Origin `json:"origins"`
	// Steps leads from the first deletion that the log has down to the object's own.
	Steps []Step `json:"steps"`
	// Others holds the manager's other destructive writes to the object.
	Others []Step   `json:"otherWrites"`
	Notes  []string `json:"notes"`
}

// Origin is an object that has led to a deletion, by its state or by its own deletion.
type Origin struct {
	Object Object      `json:"object"`
	UID    types.UID   `json:"uid,omitempty"`
	State  OriginState `json:"state"`
}

// OriginState says what is known of an origin.
type OriginState string

// An origin is missing if the manager has looked for it and not found it, and has not seen it go.
const (
	OriginPresent OriginState = "present"
	OriginDeleted OriginState = "deleted"
	OriginMissing OriginState = "missing"
)

// Step is one line of the record.
type Step struct {
	At          time.Time `json:"at"`
	Loop        string    `json:"loop"`
	Action      string    `json:"action"`
	Object      Object    `json:"object"`
	UID         types.UID `json:"uid"`
	Reason      string    `json:"reason"`
	Detail      string    `json:"detail"`
	Unconfirmed bool      `json:"unconfirmed,omitempty"`
}

const auditAdvice = "The API server's audit log says who has deleted what: look there for delete, deletecollection and evictions."

// historyOf words what a search has found.
func historyOf(asked Object, search *why.Search) *History {
	chain := search.Chain()
	h := &History{
		Object: asked, DeletedByManager: len(chain) > 0, RecordLines: search.Lines,
		Origins: []Origin{}, Steps: []Step{}, Others: []Step{}, Notes: []string{},
	}
	for _, e := range chain {
		h.Steps = append(h.Steps, stepOf(e))
	}
	for _, e := range search.Writes {
		h.Object = recorded(e.Object)
		if !slices.Contains(chain, e) {
			h.Others = append(h.Others, stepOf(e))
		}
	}
	if h.DeletedByManager {
		h.addOrigins(chain[0], chain[len(chain)-1].Root)
	} else {
		h.noteAbsence(search)
	}
	if search.Namesakes > 0 {
		h.note("Other objects of this name that the manager has deleted: %d.", search.Namesakes)
	}
	if search.Damaged > 0 {
		h.note("Lines of the record that are cut short, and were passed over: %d.", search.Damaged)
	}
	return h
}

// addOrigins names what is above the chain. The last step's root goes furthest back, unless the manager was restarted on the way.
func (h *History) addOrigins(first record.Entry, lastRoot record.Cause) {
	inChain := func(c record.Cause) bool {
		return slices.ContainsFunc(h.Steps, func(s Step) bool { return s.Object == recorded(c.Subject) && s.UID == c.UID })
	}
	for _, cause := range []record.Cause{lastRoot, first.Root, first.Cause} {
		origin := Origin{recorded(cause.Subject), cause.UID, stateOf(cause, first)}
		if !inChain(cause) && !slices.Contains(h.Origins, origin) {
			h.Origins = append(h.Origins, origin)
		}
	}
	switch {
	case len(h.Origins) > 0 && h.Origins[0].State == OriginDeleted:
		h.note("This log has no delete of %s by the manager. %s", h.Origins[0].Object, auditAdvice)
	case len(h.Origins) > 0 && h.Origins[0].State == OriginMissing:
		h.note("The manager did not see %s go. It may have been deleted, restored with another UID, or never have been there.", h.Origins[0].Object)
		h.note("%s", auditAdvice)
	case len(h.Origins) == 0 && first.Cause.Deleted:
		h.note("The deletion of %s had begun before the manager ended it. %s", recorded(first.Object), auditAdvice)
	}
}

// stateOf goes by the first step's reason. Those for a cause that was only found to be absent end in "Missing".
func stateOf(cause record.Cause, first record.Entry) OriginState {
	switch {
	case !cause.Deleted:
		return OriginPresent
	case cause.UID == "" || cause == first.Cause && strings.HasSuffix(first.Reason, "Missing"):
		return OriginMissing
	default:
		return OriginDeleted
	}
}

func (h *History) noteAbsence(search *why.Search) {
	if search.Lines == 0 {
		h.note("It has no line of the record. If it is minikcm's whole log, and is not compressed, the manager did not delete the object.")
	} else {
		h.note("The record in this log is from %s to %s. What an earlier log or another manager holds is not known.", clockTime(search.From), clockTime(search.To))
	}
	if search.Caused > 0 {
		h.note("Its deletion has led the manager to delete other objects: %d.", search.Caused)
	}
	if search.Elsewhere != "" {
		h.note("The log has an object of this name in another namespace: add -n %s.", search.Elsewhere)
	}
	h.note("%s", auditAdvice)
}

func (h *History) note(format string, args ...any) {
	h.Notes = append(h.Notes, fmt.Sprintf(format, args...))
}

func stepOf(e record.Entry) Step {
	return Step{e.At, e.Loop, string(e.Action), recorded(e.Object), e.Object.UID, e.Reason, e.Detail, e.Unconfirmed}
}

// recorded names an object of the record. It leaves out the groups that Kubernetes' oldest kinds are known by, as kubectl does.
func recorded(s record.Subject) Object {
	kind, group, _ := strings.Cut(s.Kind, ".")
	if builtIn := !strings.Contains(group, ".") || group == "discovery.k8s.io" || group == "storage.k8s.io"; !builtIn {
		kind = s.Kind
	}
	return Object{kind, s.Namespace, s.Name}
}

func clockTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Print writes the chain from the root cause down.
func (h *History) Print(s *Screen) {
	if h.RecordLines == 0 {
		s.line(heading, "This log does not show that the manager has deleted %s, or anything else.", h.Object)
	} else if !h.DeletedByManager {
		s.line(heading, "The manager did not delete %s.", h.Object)
	}
	// Each line is below the one before. Past some depth the indent stops growing, so that a long chain stays readable.
	depth := 0
	line := func(look style, format string, args ...any) {
		const deepest = 12
		prefix := ""
		if depth > 0 {
			prefix = strings.Repeat("   ", min(depth, deepest)-1) + "└─ "
		}
		s.line(look, "%s%s", prefix, fmt.Sprintf(format, args...))
		depth++
	}
	for _, origin := range h.Origins {
		line(heading, "%s%s", origin.Object, map[OriginState]string{OriginDeleted: " was deleted", OriginMissing: " was not found"}[origin.State])
	}
	for _, step := range h.Steps {
		line(plain, "%s", step)
	}
	var others []string
	for _, step := range h.Others {
		others = append(others, step.String())
	}
	s.list(heading, "Other writes to it", others, 0)
	if len(h.Notes) > 0 {
		s.line(plain, "")
	}
	for _, note := range h.Notes {
		s.line(advice, "%s", note)
	}
}

func (step Step) String() string {
	text := fmt.Sprintf("%s: %s by %s at %s (%s)", step.Object, step.Action, step.Loop, clockTime(step.At), step.Reason)
	if step.Detail != "" {
		text += ": " + step.Detail
	}
	if step.Unconfirmed {
		text += "; no answer confirms it"
	}
	return text
}
