package loop

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/internal/runtime/events"
)

// Event reports something normal about an object. Events are sent in the background, and
// their failure fails no pass. One that repeats raises the count of the first.
func (c *Client[T]) Event(p *Pass, o T, reason, format string, args ...any) {
	if !p.Rehearsal() {
		c.record(p, o, corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...))
	}
}

// Warn is [Client.Event] for something that is wrong.
func (c *Client[T]) Warn(p *Pass, o T, reason, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if p.Rehearsal() {
		c.note(p, o, Finding{Text: message}, reason)
		return
	}
	p.mu.Lock()
	p.writes.warned = true
	repeated := p.writes.repeated
	p.mu.Unlock()
	if !repeated {
		c.record(p, o, corev1.EventTypeWarning, reason, message)
	}
}

// About names the object that a pass is for, which gets a warning if the pass keeps being refused and the loop sends none.
// [Reconcile] does that by itself.
func (c *Client[T]) About(p *Pass, o T) {
	p.warnSubject = func(reason, message string) { c.Warn(p, o, reason, "%s", message) }
}

func (c *Client[T]) record(p *Pass, o T, severity, reason, message string) {
	about := corev1.ObjectReference{
		APIVersion: c.API().GroupVersion().String(), Kind: c.API().Kind,
		Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID(), ResourceVersion: o.GetResourceVersion(),
	}
	if logger := c.loop.logger.V(2); logger.Enabled() {
		logger.Info("Event", "key", p.key, "kind", about.Kind, "object", KeyOf(o), "reason", reason, "message", message)
	}
	c.loop.manager.events.Record(events.Event{Reporter: c.loop.reporter, About: about, Type: severity, Reason: reason, Message: message, Time: p.Now()})
}
