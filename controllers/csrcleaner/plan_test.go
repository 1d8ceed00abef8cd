package csrcleaner

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"testing"
	"time"

	certv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/csr"
)

func TestExpiry(t *testing.T) {
	created := time.Unix(1000, 0)
	decided := metav1.NewTime(created.Add(time.Minute))
	for _, c := range []struct {
		name        string
		conditions  []certv1.RequestConditionType
		certificate string
		want        time.Duration
	}{
		{"pending", nil, "", 24 * time.Hour},
		{"approved and never signed", []certv1.RequestConditionType{certv1.CertificateApproved}, "", 24*time.Hour + time.Minute},
		{"issued", []certv1.RequestConditionType{certv1.CertificateApproved}, "does not parse", 61 * time.Minute},
		{"denied", []certv1.RequestConditionType{certv1.CertificateDenied}, "", 61 * time.Minute},
		{"failed", []certv1.RequestConditionType{certv1.CertificateApproved, certv1.CertificateFailed}, "", 61 * time.Minute},
	} {
		r := &csr.Request{}
		r.CreationTimestamp.Time, r.Status.Certificate = created, []byte(c.certificate)
		for _, kind := range c.conditions {
			r.Status.Conditions = append(r.Status.Conditions, certv1.CertificateSigningRequestCondition{Type: kind, Status: corev1.ConditionTrue, LastUpdateTime: decided})
		}
		if got := expiry(r, sighting{at: decided.Time}).Sub(created); got != c.want {
			t.Errorf("%s: goes after %v", c.name, got)
		}
	}
}

func certificate(t *testing.T, notBefore, notAfter time.Time) []byte {
	t.Helper()
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{NotBefore: notBefore, NotAfter: notAfter}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func TestACertificateThatIsIssuedLongAfterItsApprovalCanBeRead(t *testing.T) {
	now := time.Unix(1e9, 0)
	signed := func(ago time.Duration) []byte { return certificate(t, now.Add(-ago-csr.Backdate), now.Add(time.Hour)) }
	for name, c := range map[string]struct {
		certificate []byte
		atStart     bool
		want        time.Duration
	}{
		"seen to be issued, with any dates":    {signed(time.Hour), false, 10 * time.Minute},
		"issued lately under the last leader":  {signed(3 * time.Minute), true, 7*time.Minute + time.Second},
		"issued long before the start":         {signed(time.Hour), true, 30 * time.Second},
		"found at the start, and unreadable":   {[]byte("text"), true, 30 * time.Second},
		"found at the start, and not yet good": {signed(-30 * time.Minute), true, 10 * time.Minute},
		"expired, and so of use to nobody":     {certificate(t, now.Add(-time.Hour), now), false, 0},
	} {
		r := &csr.Request{}
		r.Status.Certificate = c.certificate
		r.Status.Conditions = []certv1.CertificateSigningRequestCondition{
			{Type: certv1.CertificateApproved, Status: corev1.ConditionTrue, LastUpdateTime: metav1.NewTime(now.Add(-2 * time.Hour))},
		}
		if got := expiry(r, sighting{now, c.atStart, now}).Sub(now); got != c.want {
			t.Errorf("%s: goes after %v, not %v", name, got, c.want)
		}
	}
}
