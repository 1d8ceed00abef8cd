package csrcleaner

import (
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
		if got := expiry(r).Sub(created); got != c.want {
			t.Errorf("%s: goes after %v", c.name, got)
		}
	}
}
