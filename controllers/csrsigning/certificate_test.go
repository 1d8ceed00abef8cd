package csrsigning

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509/pkix"
	"errors"
	"testing"
	"time"

	certv1 "k8s.io/api/certificates/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/minikcm/minikcm/controllers/internal/csr"
)

func TestLifetime(t *testing.T) {
	config := Config{Duration: 24 * time.Hour}
	for asked, want := range map[int32]time.Duration{1: minLifetime, 3600: time.Hour, 8 * 3600: 8*time.Hour - csr.Backdate, 1 << 30: 24*time.Hour - csr.Backdate} {
		if got := config.lifetime(&asked); got != want {
			t.Errorf("%d seconds give %v", asked, got)
		}
	}
}

func TestOnlyTheRequestsOwnFaultFailsIt(t *testing.T) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	ca, caErr := certutil.NewSelfSignedCACert(certutil.Config{CommonName: "ca"}, key)
	good, csrErr := certutil.MakeCSR(key, &pkix.Name{CommonName: "user"}, nil, nil)
	if err := errors.Join(caErr, csrErr); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name            string
		request         []byte
		at              time.Time
		issued, refused bool
	}{
		{"in order", good, ca.NotBefore, true, false},
		{"not PEM", []byte("hello"), ca.NotBefore, false, true},
		{"the CA has expired", good, ca.NotAfter, false, false},
	} {
		r := &csr.Request{Spec: certv1.CertificateSigningRequestSpec{
			Request: c.request, SignerName: certv1.KubeAPIServerClientSignerName, Usages: []certv1.KeyUsage{certv1.UsageClientAuth},
		}}
		certificate, err := Config{Duration: time.Hour}.issue(r, &tls.Certificate{Certificate: [][]byte{ca.Raw}, PrivateKey: key}, c.at)
		if (certificate != nil) != c.issued || errors.As(err, new(refusal)) != c.refused {
			t.Errorf("%s: %d bytes and the error %v", c.name, len(certificate), err)
		}
	}
}
