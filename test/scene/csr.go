package scene

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"slices"
	"testing"
	"time"

	certv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
)

// The built-in signers.
const (
	ClientSigner  = certv1.KubeAPIServerClientSignerName
	KubeletSigner = certv1.KubeAPIServerClientKubeletSignerName
	ServingSigner = certv1.KubeletServingSignerName
)

// The key usages of clients and of servers.
var (
	ClientUsages = []certv1.KeyUsage{certv1.UsageDigitalSignature, certv1.UsageClientAuth}
	ServerUsages = []certv1.KeyUsage{certv1.UsageDigitalSignature, certv1.UsageServerAuth}
)

// NodeSubject is a kubelet's identity.
func NodeSubject(name string) pkix.Name {
	return pkix.Name{CommonName: "system:node:" + name, Organization: []string{"system:nodes"}}
}

// Request describes a CertificateSigningRequest.
type Request struct {
	x509.CertificateRequest
	Signer  string
	Usages  []certv1.KeyUsage
	Seconds int32 // expirationSeconds, if positive
}

// Ask describes a request to a signer.
func Ask(signer string, subject pkix.Name, usages []certv1.KeyUsage, dnsNames ...string) Request {
	return Request{CertificateRequest: x509.CertificateRequest{Subject: subject, DNSNames: dnsNames}, Signer: signer, Usages: usages}
}

// CSR is a submitted request and its private key.
type CSR struct {
	Object
	key *ecdsa.PrivateKey
}

// Submit files the request as the user behind client.
func (r Request) Submit(t *testing.T, c *lab.Cluster, client kubernetes.Interface) CSR {
	t.Helper()
	key := lab.OK(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	der := lab.OK(x509.CreateCertificateRequest(rand.Reader, &r.CertificateRequest, key))(t)
	spec := certv1.CertificateSigningRequestSpec{SignerName: r.Signer, Usages: r.Usages,
		Request: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})}
	if r.Seconds > 0 {
		spec.ExpirationSeconds = ptr.To(r.Seconds)
	}
	var made *certv1.CertificateSigningRequest
	lab.Eventually(t, "the request is accepted", func() (err error) {
		made, err = client.CertificatesV1().CertificateSigningRequests().Create(t.Context(),
			&certv1.CertificateSigningRequest{ObjectMeta: metav1.ObjectMeta{GenerateName: "csr-"}, Spec: spec}, metav1.CreateOptions{})
		return err
	})
	api := c.Dynamic.Resource(certv1.SchemeGroupVersion.WithResource("certificatesigningrequests"))
	return CSR{Object{lab.OK(api.Get(t.Context(), made.Name, metav1.GetOptions{}))(t), api}, key}
}

// Approved files the request and approves it by hand.
func (r Request) Approved(t *testing.T, c *lab.Cluster) CSR {
	t.Helper()
	return r.Submit(t, c, c.Client).Decide(t, certv1.CertificateApproved, 0)
}

// Decide passes a verdict that dates from some time ago.
func (r CSR) Decide(t *testing.T, verdict certv1.RequestConditionType, ago time.Duration) CSR {
	t.Helper()
	at := metav1.NewTime(time.Now().Add(-ago))
	Edit(t, r.Object, func(r *certv1.CertificateSigningRequest) {
		r.Status.Conditions = []certv1.CertificateSigningRequestCondition{
			{Type: verdict, Status: corev1.ConditionTrue, Reason: "ByHand", LastUpdateTime: at, LastTransitionTime: at},
		}
	}, "approval")
	return r
}

// Unsigned checks that there is no certificate, and that the conditions are exactly these, as type:reason.
func (r CSR) Unsigned(t *testing.T, conditions ...string) func() error {
	return func() error {
		return lab.Want(len(Read[certv1.CertificateSigningRequest](t, r.Object).Status.Certificate) == 0 && slices.Equal(r.Conditions(t),
			conditions),
			"a certificate, or the conditions %q", r.Conditions(t))
	}
}

// Conditions lists the true conditions, as type:reason.
func (r CSR) Conditions(t *testing.T) (all []string) {
	for _, c := range Read[certv1.CertificateSigningRequest](t, r.Object).Status.Conditions {
		if c.Status == corev1.ConditionTrue {
			all = append(all, string(c.Type)+":"+c.Reason)
		}
	}
	return all
}

// SignedBy checks for a certificate that ca signed.
func (r CSR) SignedBy(t *testing.T, ca *x509.Certificate) func() error {
	return func() error {
		chain, err := r.chain(t)
		if err != nil {
			return err
		}
		return chain[0].CheckSignatureFrom(ca)
	}
}

func (r CSR) chain(t *testing.T) ([]*x509.Certificate, error) {
	return certutil.ParseCertsPEM(Read[certv1.CertificateSigningRequest](t, r.Object).Status.Certificate)
}

// Issued waits for a certificate that ca signed for the request's key.
func (r CSR) Issued(t *testing.T, ca *x509.Certificate) *x509.Certificate {
	t.Helper()
	lab.Eventually(t, "a certificate is issued", r.SignedBy(t, ca))
	chain := lab.OK(r.chain(t))(t)
	roots := x509.NewCertPool()
	roots.AddCert(ca)
	lab.OK(chain[0].Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}))(t)
	if !r.key.PublicKey.Equal(chain[0].PublicKey) {
		t.Fatal("the certificate is for another key")
	}
	return chain[0]
}
