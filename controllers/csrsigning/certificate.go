package csrsigning

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"time"

	certv1 "k8s.io/api/certificates/v1"

	"github.com/minikcm/minikcm/controllers/internal/csr"
)

const (
	// The time by which a certificate is backdated comes out of its lifetime, unless that is below shortLifetime.
	shortLifetime = 8 * time.Hour
	minLifetime   = 10 * time.Minute
)

// refusal is a fault of the request, which no retry mends.
type refusal struct{ error }

// issue copies the subject, the names and the key from the request, and none of its extensions, so it never makes a CA.
func (c Config) issue(r *csr.Request, authority *tls.Certificate, now time.Time) ([]byte, error) {
	asked, err := csr.Parse(r)
	if err != nil {
		return nil, refusal{err}
	}
	ca, err := x509.ParseCertificate(authority.Certificate[0])
	if err != nil {
		return nil, err
	}
	if !now.Before(ca.NotAfter) {
		return nil, fmt.Errorf("the CA expired at %s", ca.NotAfter.Format(time.RFC3339))
	}
	template := &x509.Certificate{
		Subject: asked.Subject, DNSNames: asked.DNSNames, IPAddresses: asked.IPAddresses, EmailAddresses: asked.EmailAddresses, URIs: asked.URIs,
		NotBefore: now.Add(-csr.Backdate), NotAfter: now.Add(c.lifetime(r.Spec.ExpirationSeconds)), BasicConstraintsValid: true,
	}
	if template.NotAfter.After(ca.NotAfter) {
		template.NotAfter = ca.NotAfter
	}
	if err := setUsages(template, r.Spec.Usages); err != nil {
		return nil, refusal{err}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca, asked.PublicKey, authority.PrivateKey)
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), nil
}

// lifetime returns how long from now a certificate lasts.
func (c Config) lifetime(askedSeconds *int32) time.Duration {
	lifetime := c.Duration
	if askedSeconds != nil {
		lifetime = min(lifetime, max(time.Duration(*askedSeconds)*time.Second, minLifetime))
	}
	if lifetime >= shortLifetime {
		return lifetime - csr.Backdate
	}
	return lifetime
}

func setUsages(template *x509.Certificate, usages []certv1.KeyUsage) error {
	for _, usage := range usages {
		if bit, ok := keyUsages[usage]; ok {
			template.KeyUsage |= bit
		} else if purpose, ok := purposes[usage]; ok {
			template.ExtKeyUsage = append(template.ExtKeyUsage, purpose)
		} else {
			return fmt.Errorf("the usage %q is not known", usage)
		}
	}
	slices.Sort(template.ExtKeyUsage)
	template.ExtKeyUsage = slices.Compact(template.ExtKeyUsage)
	return nil
}

var keyUsages = map[certv1.KeyUsage]x509.KeyUsage{
	certv1.UsageCRLSign:           x509.KeyUsageCRLSign,
	certv1.UsageCertSign:          x509.KeyUsageCertSign,
	certv1.UsageContentCommitment: x509.KeyUsageContentCommitment,
	certv1.UsageDataEncipherment:  x509.KeyUsageDataEncipherment,
	certv1.UsageDecipherOnly:      x509.KeyUsageDecipherOnly,
	certv1.UsageDigitalSignature:  x509.KeyUsageDigitalSignature,
	certv1.UsageEncipherOnly:      x509.KeyUsageEncipherOnly,
	certv1.UsageKeyAgreement:      x509.KeyUsageKeyAgreement,
	certv1.UsageKeyEncipherment:   x509.KeyUsageKeyEncipherment,
	certv1.UsageSigning:           x509.KeyUsageDigitalSignature,
}

var purposes = map[certv1.KeyUsage]x509.ExtKeyUsage{
	certv1.UsageAny:             x509.ExtKeyUsageAny,
	certv1.UsageClientAuth:      x509.ExtKeyUsageClientAuth,
	certv1.UsageCodeSigning:     x509.ExtKeyUsageCodeSigning,
	certv1.UsageEmailProtection: x509.ExtKeyUsageEmailProtection,
	certv1.UsageIPsecEndSystem:  x509.ExtKeyUsageIPSECEndSystem,
	certv1.UsageIPsecTunnel:     x509.ExtKeyUsageIPSECTunnel,
	certv1.UsageIPsecUser:       x509.ExtKeyUsageIPSECUser,
	certv1.UsageMicrosoftSGC:    x509.ExtKeyUsageMicrosoftServerGatedCrypto,
	certv1.UsageNetscapeSGC:     x509.ExtKeyUsageNetscapeServerGatedCrypto,
	certv1.UsageOCSPSigning:     x509.ExtKeyUsageOCSPSigning,
	certv1.UsageSMIME:           x509.ExtKeyUsageEmailProtection,
	certv1.UsageServerAuth:      x509.ExtKeyUsageServerAuth,
	certv1.UsageTimestamping:    x509.ExtKeyUsageTimeStamping,
}
