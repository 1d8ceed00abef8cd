package csrsigning

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509/pkix"
	"encoding/base64"
	"errors"
	"fmt"
	"testing"
	"time"

	certv1 "k8s.io/api/certificates/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/minikcm/minikcm/controllers/internal/csr"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

func TestSigning(t *testing.T) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	ca, caErr := certutil.NewSelfSignedCACert(certutil.Config{CommonName: "ca"}, key)
	pem, csrErr := certutil.MakeCSR(key, &pkix.Name{CommonName: "user"}, nil, nil)
	if err := errors.Join(caErr, csrErr); err != nil {
		t.Fatal(err)
	}
	config := Config{Duration: time.Hour, Signers: map[string]func() *tls.Certificate{
		certv1.KubeAPIServerClientSignerName: func() *tls.Certificate { return &tls.Certificate{Certificate: [][]byte{ca.Raw}, PrivateKey: key} },
	}}
	const reference, approved = "certificatesigningrequest/user", `{status: {conditions: [{type: Approved, status: "True"}]}}`
	pending := fmt.Sprintf(`{kind: CertificateSigningRequest, metadata: {name: user},
		spec: {request: %s, signerName: kubernetes.io/kube-apiserver-client, usages: [client auth, digital signature]}}`,
		base64.StdEncoding.EncodeToString(pem))

	looptest.Run(t, loop.Spec{Setup: config.Setup}, []looptest.Row{{
		Name:  "a request is signed once it is approved",
		Given: []string{pending},
		Then: []looptest.Step{{
			Do:   func(w *looptest.World) { w.Edit(reference, approved) },
			Want: []looptest.Call{looptest.UpdateStatus(reference)},
			Check: func(w *looptest.World) {
				chain, err := certutil.ParseCertsPEM(looptest.Object[csr.Request](w, reference).Status.Certificate)
				if err != nil || chain[0].CheckSignatureFrom(ca) != nil || chain[0].Subject.CommonName != "user" || chain[0].IsCA {
					w.T.Errorf("got %v and the error %v", chain, err)
				}
			},
		}},
	}, {
		Name:  "one that breaks its signer's rules fails",
		Given: []string{looptest.With(pending, approved, `{spec: {usages: [cert sign]}}`)},
		Want:  []looptest.Call{looptest.UpdateStatus(reference).With(`{status: {certificate: null, conditions: [{type: Approved}, {type: Failed}]}}`)},
	}, {
		Name:  "another signer's is left alone",
		Given: []string{looptest.With(pending, approved, `{spec: {signerName: example.com/own}}`)},
	}})
}
