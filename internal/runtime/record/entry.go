// Package record is the account of all that the loops destroy. It is kept in the log, one line for each write, so it needs no store.
package record

import (
	"strconv"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/loop/meta"
)

// Message is that of every line of the record.
const Message = "Destructive write"

// maxText keeps a line far below the 16 KiB at which a container runtime would split it.
const maxText = 500

// An Entry is one line of the record.
type Entry struct {
	At     time.Time
	Loop   string
	Action meta.Action
	Object Subject
	// Reason is one word, and Detail a sentence.
	Reason, Detail string
	// Cause is what has led to the write, and Root is where that began, as far as this process knows.
	Cause, Root Cause
	// Unconfirmed is set if the API server's answer was lost or a call to another system has failed, so
	// that the write may not have been carried out.
	Unconfirmed bool
}

// A Subject is an object. Its UID is empty if that is not known.
type Subject struct {
	// Kind is in lower case, with its group if it has one.
	Kind, Namespace, Name string
	UID                   types.UID
}

// A Cause is an object that has led to a write, by its deletion or by its state.
type Cause struct {
	Subject
	// Deleted is set if the object is being deleted, is gone, or was looked for and not found.
	Deleted bool
}

// KindOf spells a kind as a [Subject] has it.
func KindOf(kind schema.GroupKind) string { return strings.ToLower(kind.String()) }

// Path names the object as in pod/shop/web or node/worker.
func (s Subject) Path() string {
	if s.Namespace == "" {
		return s.Kind + "/" + s.Name
	}
	return s.Kind + "/" + s.Namespace + "/" + s.Name
}

// Removes reports whether the write has begun or finished its object's deletion.
func (e Entry) Removes() bool { return e.Action.Removes() }

// Log writes the entry at the default level.
func (e Entry) Log(logger klog.Logger) {
	values := []any{
		"action", string(e.Action), "object", oneLine(e.Object.Path()), "uid", oneLine(e.Object.UID),
		"loop", e.Loop, "reason", oneLine(e.Reason), "detail", oneLine(e.Detail),
		"cause", oneLine(e.Cause.Path()), "causeUID", oneLine(e.Cause.UID), "causeGone", e.Cause.Deleted,
		"root", oneLine(e.Root.Path()), "rootUID", oneLine(e.Root.UID), "rootGone", e.Root.Deleted,
		// The text format's own timestamp has neither a year nor a zone.
		"at", e.At.UTC().Format("2006-01-02T15:04:05.000Z07:00"),
	}
	if e.Unconfirmed {
		values = append(values, "unconfirmed", true)
	}
	logger.Info(Message, values...)
}

// oneLine escapes control characters, because klog spreads a value with a line break over several lines,
// and an owner reference can hold any text.
func oneLine[S ~string](value S) string {
	text := string(value)
	if len(text) > maxText {
		text = strings.ToValidUTF8(text[:maxText], "") + "…"
	}
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strings.Trim(strconv.Quote(text), `"`)
	}
	return text
}
