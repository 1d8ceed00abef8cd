package looptest

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Call describes requests of a loop. A row expects calls, a fault applies to them, and [World.Count] counts them.
type Call struct {
	verb        string
	object      string
	subresource string
	reason      string
	fields      string
	failed      bool
	// The call is expected between least and most times. For a fault, counted says that most is a limit.
	least, most int
	counted     bool
}

const unlimited = 1 << 30

func once(verb, reference string) Call { return Call{verb: verb, object: reference, least: 1, most: 1} }

// Create is the creation of an object.
func Create(reference string) Call { return once("create", reference) }

// Update is an update of an object.
func Update(reference string) Call { return once("update", reference) }

// UpdateStatus is an update of an object's status.
func UpdateStatus(reference string) Call { return Update(reference).Subresource("status") }

// Patch is a patch of an object.
func Patch(reference string) Call { return once("patch", reference) }

// PatchStatus is a patch of an object's status.
func PatchStatus(reference string) Call { return Patch(reference).Subresource("status") }

// Delete is the deletion of an object.
func Delete(reference string) Call { return once("delete", reference) }

// DeleteAll is the deletion of a collection, such as "secret -n shop".
func DeleteAll(reference string) Call { return once("deletecollection", reference) }

// Write is any of those, to any subresource.
func Write(reference string) Call { return once("write", reference).Subresource("*") }

// Get is a live read of an object. A row does not list reads, so it is only for faults and counts.
func Get(reference string) Call { return once("get", reference) }

// List is a list, such as "pod" or "pod -n shop". A list of all namespaces matches either. It is only for faults and counts.
func List(reference string) Call { return once("list", reference) }

// Watch is the start of a watch. It is only for faults and counts.
func Watch(reference string) Call { return once("watch", reference) }

// Event is one or more normal Events about an object.
func Event(reference, reason string) Call {
	return Call{verb: corev1.EventTypeNormal, object: reference, reason: reason, least: 1, most: unlimited}
}

// Warning is one or more warning Events about an object.
func Warning(reference, reason string) Call {
	return Call{verb: corev1.EventTypeWarning, object: reference, reason: reason, least: 1, most: unlimited}
}

// Subresource makes it a call to a subresource, such as "scale".
func (c Call) Subresource(name string) Call {
	c.subresource = name
	return c
}

// With names fields, in YAML, that the object must have after the write. For a delete they are those of the DeleteOptions,
// for an Event those of the Event, and for a write that has failed, or in a fault, those of the request's body.
//
// Other fields may be anything. A list must have as many items as are named, in any order. A * in a string is any text.
// Null means that the field is absent, while 0, false, "" and [] also match an absent field.
func (c Call) With(format string, args ...any) Call {
	c.fields = fmt.Sprintf(format, args...)
	return c
}

// Failing expects a write that the server has not carried out. Otherwise only those that it has carried out match.
func (c Call) Failing() Call {
	c.failed = true
	return c
}

// Times expects the call exactly n times. A fault applies only to the first n.
func (c Call) Times(n int) Call { return c.Between(n, n) }

// AtLeast expects the call n times or more.
func (c Call) AtLeast(n int) Call { return c.Between(n, unlimited) }

// Between expects the call from least to most times.
func (c Call) Between(least, most int) Call {
	c.least, c.most, c.counted = least, most, true
	return c
}

func (c Call) String() string {
	text := describe(c.verb, c.object, strings.TrimSuffix(c.subresource, "*"), c.reason)
	if c.failed {
		text += ", failing"
	}
	switch {
	case c.least > 1 && c.most == unlimited:
		text += fmt.Sprintf(", %d times or more", c.least)
	case c.least > 1:
		text += fmt.Sprintf(", %d times", c.least)
	}
	return strings.TrimSpace(text + " " + strings.Join(strings.Fields(c.fields), " "))
}

func describe(verb, object, subresource, reason string) string {
	switch {
	case reason != "":
		return fmt.Sprintf("%s Event %s on %s", verb, reason, object)
	case subresource != "":
		return fmt.Sprintf("%s %s (%s)", verb, object, subresource)
	default:
		return verb + " " + object
	}
}

// A record is one request that was made. For an Event its verb is the Event's type, and its object the one that the Event is about.
type record struct {
	verb                string
	object              objectName
	subresource, reason string
	time                time.Time
	// before is the object as it was stored, or nil. fields is what [Call.With] is compared with.
	before, fields map[string]any
	err            error
}

func (r *record) isRead() bool { return r.verb == "get" || r.verb == "list" || r.verb == "watch" }

// addresses reports whether the request has the call's verb and target, whatever its content and its outcome.
func (c Call) addresses(r *record) bool {
	sameVerb := c.verb == r.verb || c.verb == "write" && !r.isRead() && r.reason == ""
	return sameVerb && c.reason == r.reason && matchText(c.subresource, r.subresource) && parseReference(c.object).matches(r.object)
}
