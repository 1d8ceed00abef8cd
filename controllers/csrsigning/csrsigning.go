// Package csrsigning issues the certificates of approved requests, for Kubernetes' four built-in signers.
package csrsigning

import (
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	certv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/csr"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// Config holds the loop's settings.
type Config struct {
	// Signers maps each built-in signer name that has a CA to a function that gives its current pair.
	Signers map[string]func() *tls.Certificate
	// Duration is the longest that a certificate lasts.
	Duration time.Duration
}

// Setup watches CertificateSigningRequests.
func (c Config) Setup(l *loop.Loop) {
	requests := loop.Watch(l, kinds.CertificateSigningRequests)
	loop.Reconcile(requests, "certificate", func(p *loop.Pass, r *csr.Request) error {
		authority := c.Signers[r.Spec.SignerName]
		if authority == nil || !awaitsCertificate(r) {
			return nil
		}
		certificate, err := c.issue(r, authority(), p.Now())
		refused, isRefusal := errors.AsType[refusal](err)
		if err != nil && !isRefusal {
			return fmt.Errorf("signing for %s: %w", r.Spec.SignerName, err)
		}
		_, err = requests.UpdateStatus(p, r, func(r *csr.Request) {
			r.Status.Certificate = certificate
			if isRefusal {
				r.Status.Conditions = append(r.Status.Conditions, certv1.CertificateSigningRequestCondition{
					Type: certv1.CertificateFailed, Status: corev1.ConditionTrue, LastUpdateTime: metav1.NewTime(p.Now()),
					Reason: "SignerValidationFailure", Message: refused.Error(),
				})
			}
		})
		return err
	})
}

func awaitsCertificate(r *csr.Request) bool {
	return len(r.Status.Certificate) == 0 && csr.Is(r, certv1.CertificateApproved) && !csr.Is(r, certv1.CertificateDenied, certv1.CertificateFailed)
}
