package csr

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"regexp"
	"strings"
	"testing"

	certv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

var fuzzKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func requestFor(signer string, der []byte, usages ...string) *Request {
	r := &Request{Spec: certv1.CertificateSigningRequestSpec{SignerName: signer, Request: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})}}
	for _, usage := range usages {
		r.Spec.Usages = append(r.Spec.Usages, certv1.KeyUsage(usage))
	}
	return r
}

// The kubelets' signers accept exactly what their documentation allows.
func FuzzKubeletRules(f *testing.F) {
	f.Add(false, "system:node:a", "system:nodes", "", "", "digital signature,client auth")
	f.Add(true, "system:node:a", "system:nodes", "a.example", "", "key encipherment,digital signature,server auth")
	f.Add(true, "system:node:a", "system:nodes system:masters", "a", "a@example.com", "cert sign")
	node := regexp.MustCompile(`^system:node:`)
	f.Fuzz(func(t *testing.T, serving bool, name, groups, hosts, mails, usages string) {
		asked := &x509.CertificateRequest{
			Subject: pkix.Name{CommonName: name, Organization: strings.Fields(groups)}, DNSNames: strings.Fields(hosts), EmailAddresses: strings.Fields(mails),
		}
		der, err := x509.CreateCertificateRequest(nil, asked, fuzzKey)
		if _, unreadable := x509.ParseCertificateRequest(der); err != nil || unreadable != nil {
			return
		}
		signer, purpose := certv1.KubeAPIServerClientKubeletSignerName, "client auth"
		if serving {
			signer, purpose = certv1.KubeletServingSignerName, "server auth"
		}
		want := node.MatchString(name) && strings.TrimSpace(groups) == "system:nodes" && serving == (len(asked.DNSNames) > 0) && len(asked.EmailAddresses) == 0 &&
			sets.New(strings.Split(usages, ",")...).Delete("key encipherment").Equal(sets.New("digital signature", purpose))
		if _, err := Parse(requestFor(signer, der, strings.Split(usages, ",")...)); (err == nil) != want {
			t.Errorf("it should be accepted: %v, and the error is %v", want, err)
		}
	})
}

// Nobody without the key can change what a request asks for.
func FuzzTampering(f *testing.F) {
	der, err := x509.CreateCertificateRequest(nil, &x509.CertificateRequest{Subject: pkix.Name{CommonName: "someone"}}, fuzzKey)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(der)
	f.Add(bytes.Replace(der, []byte("someone"), []byte("another"), 1))
	f.Fuzz(func(t *testing.T, changed []byte) {
		asked, err := Parse(requestFor(certv1.KubeAPIServerClientSignerName, changed, "client auth"))
		if err == nil && fuzzKey.Public().(ed25519.PublicKey).Equal(asked.PublicKey) && !bytes.Contains(der, asked.RawTBSCertificateRequest) {
			t.Errorf("a request for %s passes under another's signature", asked.Subject)
		}
		if err != nil && bytes.Equal(changed, der) {
			t.Error(err)
		}
	})
}
