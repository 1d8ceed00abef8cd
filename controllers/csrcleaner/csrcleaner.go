// Package csrcleaner deletes CertificateSigningRequests that have served their purpose, or never will.
package csrcleaner

import (
	"cmp"
	"time"

	"github.com/minikcm/minikcm/controllers/internal/csr"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

type cleaner struct {
	requests  *loop.Kind[*csr.Request]
	sightings *loop.Memory[sighting]
}

// Setup watches CertificateSigningRequests, and reconciles each one when it changes and when it expires.
func Setup(l *loop.Loop) {
	c := &cleaner{requests: loop.Watch(l, kinds.CertificateSigningRequests)}
	c.sightings = loop.NewMemory[sighting](c.requests)
	queue := loop.NewQueue(l, "certificate_cleaner", c.reconcile)
	c.requests.OnChange(func(old, current *csr.Request) {
		if current != nil && issued(current) && (old == nil || !issued(old)) {
			watchingSince := timing.Latest(l.LeadingSince(), l.Now().Add(-c.requests.ConnectedFor()))
			c.sightings.Set(current, sighting{at: l.Now(), atStart: old == nil, watchingSince: watchingSince})
		}
		queue.Add(loop.KeyOf(cmp.Or(current, old)))
	})
	loop.Explainer(c.requests, c.explain)
}

func (c *cleaner) reconcile(p *loop.Pass, key loop.Key) error {
	r, exists := c.requests.Get(key.Namespace, key.Name)
	if !exists || loop.Terminating(r) {
		return nil
	}
	switch at := expiry(r, c.sightingOf(r, p.Now())); {
	case at.IsZero():
		return nil
	case p.Now().Before(at):
		p.WakeAt(at)
		return nil
	default:
		expired := p.Because("Expired", loop.Itself, "it has been kept for as long as a request in its state is")
		return c.requests.Delete(expired, r, loop.IfUnchanged())
	}
}

// sightingOf counts a certificate as new if the cache has it, and the handler of that change has yet to run.
func (c *cleaner) sightingOf(r *csr.Request, now time.Time) sighting {
	seen, _ := c.sightings.Get(r)
	return cmp.Or(seen, sighting{at: now})
}
