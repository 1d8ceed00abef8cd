package csrcleaner

import (
	"time"

	certv1 "k8s.io/api/certificates/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/minikcm/minikcm/controllers/internal/csr"
	"github.com/minikcm/minikcm/internal/base/timing"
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
	// watchingSince is when this leader began to act on an unbroken watch.
	watchingSince time.Time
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
	return timing.Latest(timing.Earliest(issuedAt, s.at).Add(keepIssued), s.watchingSince.Add(keepFound))
}
