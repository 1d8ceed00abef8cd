package loop

import (
	"cmp"
	"slices"
	"strings"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/record"
	"github.com/minikcm/minikcm/loop/meta"
)

// A harm is what a write destroys, and why. Its action is empty for a write that destroys nothing.
type harm struct {
	reason
	object record.Subject
	// terminating is set if the object's deletion had begun before this write.
	terminating bool
}

// harmTo describes a write to an object. Seen is the action that the request shows, if any. The loop's own word for it comes first.
func (p *Pass) harmTo(api API, o Object, seen meta.Action) harm {
	h := harm{reason: p.why, object: CauseOf(api, o).subject, terminating: Terminating(o)}
	h.action = cmp.Or(h.action, seen)
	return h
}

// harmOfCreate is for a create that sets something destructive going, as that of a recycler's pod does. The harm is then to the cause.
func (p *Pass) harmOfCreate(api API, o Object) harm {
	h := p.harmTo(api, o, "")
	if h.cause != Itself {
		h.object = h.cause.subject
	}
	return h
}

// finalizerHarm is [Pass.harmTo] for a write that leaves an object with the given finalizers.
func (p *Pass) finalizerHarm(api API, o Object, kept []string) harm {
	removed := slices.DeleteFunc(slices.Clone(o.GetFinalizers()), func(f string) bool { return slices.Contains(kept, f) })
	if len(removed) == 0 {
		return p.harmTo(api, o, "")
	}
	h := p.harmTo(api, o, meta.RemoveFinalizer)
	h.detail = strings.TrimSuffix(strings.Join(removed, ", ")+": "+h.detail, ": ")
	return h
}

// finalizersAfter returns the finalizers that an object keeps under a patch's metadata.
func finalizersAfter(o Object, metadata Fields, patch Patch) []string {
	kept := o.GetFinalizers()
	if value, given := metadata["finalizers"]; given && !patch.Apply && (!patch.Strategic || value == nil) {
		kept, _ = value.([]string)
	}
	removed, _ := metadata["$deleteFromPrimitiveList/finalizers"].([]string)
	return slices.DeleteFunc(slices.Clone(kept), func(f string) bool { return slices.Contains(removed, f) })
}

// sendAndAccount carries out a change, and puts it in the record if it is destructive and may have taken effect.
func (p *Pass) sendAndAccount(c change) (Object, error) {
	h, origins := c.harm, &p.loop.manager.origins
	if h.action == "" && h.code == "" || h.object.Name == "" {
		return c.send()
	}
	passesCauseOn := c.changesSpec && h.cause != Itself
	if !c.outside && !h.terminating && (h.action.Removes() || passesCauseOn) {
		defer origins.Begin(h.object.UID)()
	}
	written, err := c.send()
	if err != nil && !kube.Uncertain(err) {
		return written, err
	}
	entry := p.entryFor(h)
	entry.Unconfirmed = err != nil
	if err == nil && passesCauseOn && generationOf(written) > generationOf(c.before.(Object)) {
		origins.Note(h.object.UID, generationOf(written), entry.Root)
	}
	if h.action != "" {
		p.account(entry, h.terminating)
	}
	return written, err
}

// entryFor traces a write back to its root cause.
func (p *Pass) entryFor(h harm) record.Entry {
	cause, origins := h.cause, &p.loop.manager.origins
	if cause.subject == Itself.subject {
		cause.subject = h.object
		if h.terminating {
			cause = cause.Deleted()
		}
	}
	entry := record.Entry{
		At: p.Now(), Loop: p.loop.spec.Name, Action: h.action, Object: h.object, Reason: cmp.Or(h.code, "Unspecified"), Detail: h.detail,
		Cause: record.Cause{Subject: cause.subject, Deleted: cause.generation == record.Deleted},
	}
	entry.Root = entry.Cause
	if cause.generation != 0 && cause.subject.UID != "" {
		if cause.subject != h.object || h.terminating {
			origins.Await(cause.subject.UID)
		}
		if root, known := origins.Root(cause.subject.UID, cause.generation); known {
			entry.Root = root
		}
	}
	return entry
}

func (p *Pass) account(entry record.Entry, wasTerminating bool) {
	m := p.loop.manager
	entry.Log(m.logger)
	if m.witness != nil {
		m.witness(entry)
	}
	if entry.Unconfirmed { // Somebody else may have deleted it, and a root that is missing is better than a wrong one.
		return
	}
	m.metrics.destructive.WithLabelValues(entry.Loop, string(entry.Action), entry.Object.Kind, entry.Reason).Inc()
	if entry.Removes() && !wasTerminating && entry.Object.UID != "" && entry.Root.Subject != entry.Object {
		m.origins.Note(entry.Object.UID, record.Deleted, entry.Root)
	}
}
