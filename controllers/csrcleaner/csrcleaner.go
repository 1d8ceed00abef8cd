// Package csrcleaner deletes CertificateSigningRequests that have served their purpose, or never will.
package csrcleaner

import (
	"cmp"
	"sync"
	"time"

	certv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/types"
	certutil "k8s.io/client-go/util/cert"

	"github.com/minikcm/minikcm/controllers/internal/csr"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

const (
	// A request that has its answer is kept for an hour, and one that is still waiting for a day.
	keepAnswered, keepWaiting = time.Hour, 24 * time.Hour
	// keepIssued is the least time that a certificate can be fetched for, however long ago its request was approved.
	keepIssued = 10 * time.Minute
	// keepFound is that time for a certificate that a new leader finds, and whose dates do not show it to be recent.
	keepFound = 30 * time.Second
)

// A sighting is when this leader first saw a request with its certificate.
type sighting struct {
	at      time.Time
	atStart bool // The certificate was there already, so it may be of any age.
}

type cleaner struct {
	requests *loop.Kind[*csr.Request]

	mu        sync.Mutex
	sightings map[types.UID]sighting
}

// Setup is the loop.
func Setup(l *loop.Loop) {
	c := &cleaner{requests: loop.Watch(l, kinds.CertificateSigningRequests), sightings: map[types.UID]sighting{}}
	queue := loop.NewQueue(l, "certificate_cleaner", c.sync)
	c.requests.OnChange(func(old, current *csr.Request) {
		c.noteSighting(old, current, l.Now())
		queue.Add(loop.KeyOf(cmp.Or(current, old)))
	})
}

func (c *cleaner) noteSighting(old, current *csr.Request, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case current == nil:
		delete(c.sightings, old.UID)
	case issued(current) && (old == nil || !issued(old)):
		c.sightings[current.UID] = sighting{at: now, atStart: old == nil}
	}
}

// sightingOf counts a certificate as new if the cache has it, and the handler of that change has yet to run.
func (c *cleaner) sightingOf(r *csr.Request, now time.Time) sighting {
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(c.sightings[r.UID], sighting{at: now})
}

func (c *cleaner) sync(p *loop.Pass, key loop.Key) error {
	r, exists := c.requests.Get(key.Namespace, key.Name)
	if !exists || loop.Terminating(r) {
		return nil
	}
	seen := c.sightingOf(r, p.Now())
	if p.Rehearsal() {
		seen.at = seen.at.Add(-keepFound) // A plan is to show what goes right after the start.
	}
	at := expiry(r, seen)
	if at.IsZero() {
		return nil
	}
	if p.Now().Before(at) {
		p.WakeAt(at)
		c.requests.Explain(p, r, loop.Finding{Text: "it will be cleaned up", Due: at})
		return nil
	}
	return c.requests.Delete(p, r, loop.IfUnchanged())
}

func issued(r *csr.Request) bool { return len(r.Status.Certificate) > 0 }

// expiry returns when a request is to go, or the zero time for never.
func expiry(r *csr.Request, seen sighting) (at time.Time) {
	after := func(kind certv1.RequestConditionType, keep time.Duration) {
		if c, is := csr.Condition(r, kind); is && !c.LastUpdateTime.IsZero() {
			at = timing.Earliest(at, c.LastUpdateTime.Add(keep))
		}
	}
	after(certv1.CertificateDenied, keepAnswered)
	after(certv1.CertificateFailed, keepAnswered)
	switch {
	case issued(r):
		after(certv1.CertificateApproved, keepAnswered)
		var notBefore, notAfter time.Time
		if chain, err := certutil.ParseCertsPEM(r.Status.Certificate); err == nil {
			notBefore, notAfter = chain[0].NotBefore, chain[0].NotAfter
		}
		if until := seen.readableUntil(notBefore); !at.IsZero() && at.Before(until) {
			at = until
		}
		at = timing.Earliest(at, notAfter)
	case csr.Is(r, certv1.CertificateApproved):
		after(certv1.CertificateApproved, keepWaiting)
	case !csr.Is(r, certv1.CertificateDenied, certv1.CertificateFailed):
		at = timing.Earliest(at, r.CreationTimestamp.Add(keepWaiting))
	}
	return at
}

// readableUntil returns until when a certificate is kept for whoever asked for it. The API does not record when it was
// issued, so a new leader goes by the start of its validity, which for the built-in signers is a fixed time earlier.
func (s sighting) readableUntil(notBefore time.Time) time.Time {
	if !s.atStart {
		return s.at.Add(keepIssued)
	}
	issuedAt := notBefore.Add(csr.Backdate + time.Second) // A certificate's times are cut to whole seconds.
	left := keepIssued - max(s.at.Sub(issuedAt), 0)
	return s.at.Add(max(left, keepFound))
}
