// Package csrcleaner deletes CertificateSigningRequests that have served their purpose, or never will.
package csrcleaner

import (
	"time"

	certv1 "k8s.io/api/certificates/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/minikcm/minikcm/controllers/internal/csr"
	"github.com/minikcm/minikcm/controllers/internal/kinds"
	"github.com/minikcm/minikcm/internal/timing"
	"github.com/minikcm/minikcm/loop"
)

// A request that has its answer is kept for an hour, and one that is still waiting for a day.
const keepAnswered, keepWaiting = time.Hour, 24 * time.Hour

// Setup is the loop.
func Setup(l *loop.Loop) {
	requests := loop.Watch(l, kinds.SigningRequests)
	loop.Reconcile(requests, "certificate_cleaner", func(p *loop.Pass, r *csr.Request) error {
		at := expiry(r)
		if at.IsZero() || loop.Terminating(r) {
			return nil
		}
		if p.Now().Before(at) {
			p.WakeAt(at)
			requests.Explain(p, r, loop.Finding{Text: "it will be cleaned up", Due: at})
			return nil
		}
		return requests.Delete(p, r, loop.IfUnchanged())
	})
}

// expiry returns when a request is to go, or the zero time for never.
func expiry(r *csr.Request) (at time.Time) {
	after := func(kind certv1.RequestConditionType, keep time.Duration) {
		if c, is := csr.Condition(r, kind); is && !c.LastUpdateTime.IsZero() {
			at = timing.Earliest(at, c.LastUpdateTime.Add(keep))
		}
	}
	after(certv1.CertificateDenied, keepAnswered)
	after(certv1.CertificateFailed, keepAnswered)
	switch {
	case len(r.Status.Certificate) > 0:
		after(certv1.CertificateApproved, keepAnswered)
		if chain, err := certutil.ParseCertsPEM(r.Status.Certificate); err == nil {
			at = timing.Earliest(at, chain[0].NotAfter)
		}
	case csr.Is(r, certv1.CertificateApproved):
		after(certv1.CertificateApproved, keepWaiting)
	case !csr.Is(r, certv1.CertificateDenied, certv1.CertificateFailed):
		at = timing.Earliest(at, r.CreationTimestamp.Add(keepWaiting))
	}
	return at
}
