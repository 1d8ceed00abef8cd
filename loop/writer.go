package loop

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/events"
)

// A writer is the one door through which a pass changes the cluster. A pass gets a live or a dry one
// when it is made, so no other code has to know which sort of run it is in.
type writer interface {
	// write carries out a change, or records it. It returns the object as it is afterwards, if the change has one.
	write(change) (Object, error)
	event(event)
	// fight counts one round of a fight that the loop has noticed by itself.
	fight(count func())
	// callOutside makes a call to another system. Calls with one id share a back-off.
	callOutside(id string, call func() error) error
}

// A change is one write, ready for either writer.
type change struct {
	method string
	target kube.Target
	// before and after are what a dry run shows: both objects for an update, after alone for a create, and the patch itself for a patch.
	before, after any
	harm          harm
	// changesSpec is set for an update that may raise the object's generation.
	changesSpec bool
	// outside is set if the target is not in the API server.
	outside bool
	// send makes the request.
	send func() (Object, error)
	// assume returns what send would if the API server accepted the request. It is nil if that is no object.
	assume func() (Object, error)
}

type event struct {
	about                     Ref
	object                    Object
	severity, reason, message string
}

// liveWriter sends a pass's writes and Events to the API server.
type liveWriter struct{ pass *Pass }

func (w liveWriter) write(c change) (Object, error) {
	written, err := w.pass.sendAndAccount(c)
	if !c.outside && (err == nil || Routine(err)) {
		w.pass.loop.manager.written.add(c.target.API.GroupResource())
	}
	return written, err
}

func (liveWriter) fight(count func()) { count() }

func (w liveWriter) event(e event) {
	p := w.pass
	if e.severity == corev1.EventTypeWarning && p.noteWarning() {
		return
	}
	about := corev1.ObjectReference{
		APIVersion: e.about.API.GroupVersion().String(), Kind: e.about.API.Kind, Namespace: e.about.Namespace, Name: e.about.Name,
		UID: e.object.GetUID(), ResourceVersion: e.object.GetResourceVersion(),
	}
	if logger := p.loop.logger.V(2); logger.Enabled() {
		logger.Info("Event", "key", p.key, "kind", about.Kind, "object", KeyOf(e.object), "reason", e.reason, "message", e.message)
	}
	p.loop.manager.events.Record(events.Event{
		Reporter: p.loop.reporter, About: about, Type: e.severity, Reason: e.reason, Message: e.message, Time: p.Now(),
	})
}

// Event reports something normal about an object. Events are sent in the background, and
// their failure fails no pass. One that repeats raises the count of the first.
func (c *Client[T]) Event(p *Pass, o T, reason, format string, args ...any) {
	p.writer.event(event{c.Ref(o), o, corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...)})
}

// Warn is [Client.Event] for something that is wrong.
func (c *Client[T]) Warn(p *Pass, o T, reason, format string, args ...any) {
	p.writer.event(event{c.Ref(o), o, corev1.EventTypeWarning, reason, fmt.Sprintf(format, args...)})
}

// About names the object that a pass is for. It gets a warning if the pass keeps being refused and the loop sends none.
// [Reconcile] does that by itself.
func (c *Client[T]) About(p *Pass, o T) {
	p.warnSubject = func(reason, message string) { c.Warn(p, o, reason, "%s", message) }
}
