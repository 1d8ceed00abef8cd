package loop

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/internal/runtime/record"
	"github.com/minikcm/minikcm/loop/meta"
)

// A Cause is the object that leads a loop to destroy something, by its state or by its deletion.
type Cause struct {
	subject    record.Subject
	generation int64
}

// Itself is the cause of a write whose own object calls for it, as one that has expired does.
var Itself Cause

// CauseAt names an object of which only the place is known.
func CauseAt(api API, key Key) Cause {
	return Cause{subject: record.Subject{Kind: record.KindOf(api.GroupKind()), Namespace: key.Namespace, Name: key.Name}}
}

// CauseOf names an object as it now is.
func CauseOf(api API, o Object) Cause {
	c := CauseAt(api, KeyOf(o))
	c.subject.UID, c.generation = o.GetUID(), generationOf(o)
	return c
}

// Cause is [CauseOf] for an object of this kind.
func (c *Client[T]) Cause(o T) Cause { return CauseOf(c.API(), o) }

// OwnerCause names the object that a reference leads to. The namespace is empty for a cluster-scoped owner.
func OwnerCause(namespace string, ref metav1.OwnerReference) Cause {
	kind := record.KindOf(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind())
	return Cause{subject: record.Subject{Kind: kind, Namespace: namespace, Name: ref.Name, UID: ref.UID}}
}

// Deleted says that it is the object's deletion, or its absence, that leads to the write.
// If this manager has deleted it, the two have the same root cause.
func (c Cause) Deleted() Cause {
	c.generation = record.Deleted
	return c
}

// A reason is why a pass makes some of its writes.
type reason struct {
	code, detail string
	cause        Cause
	action       meta.Action
}

// Because returns the same pass with a reason, for the writes that are made with the result:
//
//	err := jobs.Delete(p.Because("TTLExpired", loop.Itself, "it finished at %v", finished), job)
//
// Each destructive write is logged and counted with its reason, and "minikcm why" reads that back. The code is a label
// of a metric, so take it from a few fixed words. The text speaks of the object that is written, and must hold no secret.
func (p *Pass) Because(code string, cause Cause, format string, args ...any) *Pass {
	return &Pass{passState: p.passState, why: reason{code: code, detail: fmt.Sprintf(format, args...), cause: cause}}
}

// As returns the same pass, for one write that is destructive in a way that the request does not show, such as a patch that adds a taint.
func (p *Pass) As(action meta.Action) *Pass {
	why := p.why
	why.action = action
	return &Pass{passState: p.passState, why: why}
}
