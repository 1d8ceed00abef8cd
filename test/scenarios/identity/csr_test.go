package identity

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"net"
	"slices"
	"testing"
	"time"

	certv1 "k8s.io/api/certificates/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

const year = 365 * 24 * time.Hour

// user is a client for someone who holds some ClusterRoles.
func user(t *testing.T, c *lab.Cluster, name string, groups []string, roles ...string) kubernetes.Interface {
	grant(t, c, "User", name, roles...)
	config := rest.CopyConfig(c.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: name, Groups: groups}
	return kubernetes.NewForConfigOrDie(config)
}

func TestCSRApproverApprovesOnlyEntitledKubeletClientRequests(t *testing.T) {
	c, ns := lab.Shared(t)
	subject := scene.NodeSubject(ns)
	joiner := user(t, c, ns+"-joiner", nil, mayJoin, mayAsk)
	node := user(t, c, subject.CommonName, subject.Organization, mayRenew)
	good := scene.Ask(scene.KubeletSigner, subject, scene.ClientUsages)
	pending := []scene.CSR{
		good.Submit(t, c, user(t, c, ns+"-nobody", nil, mayAsk)),
		good.Submit(t, c, user(t, c, ns+"-someone-else", nil, mayRenew, mayAsk)),
		scene.Ask(scene.KubeletSigner, pkix.Name{CommonName: subject.CommonName, Organization: []string{"system:nodes", "admins"}},
			scene.ClientUsages).Submit(t, c, joiner),
		scene.Ask(scene.KubeletSigner, pkix.Name{CommonName: "admin", Organization: subject.Organization}, scene.ClientUsages).Submit(t, c,
			joiner),
		scene.Ask(scene.KubeletSigner, subject, scene.ClientUsages, "node.example.com").Submit(t, c, joiner),
		scene.Ask(scene.KubeletSigner, subject, append(scene.ClientUsages, certv1.UsageServerAuth)).Submit(t, c, joiner),
		scene.Ask(scene.ClientSigner, subject, scene.ClientUsages).Submit(t, c, joiner),
		scene.Ask(scene.ServingSigner, subject, scene.ServerUsages, "node.example.com").Submit(t, c, node),
	}
	for _, client := range []kubernetes.Interface{joiner, node} {
		r := good.Submit(t, c, client)
		r.Issued(t, c.CA.Cert)
		if got := r.Conditions(t); !slices.Equal(got, []string{"Approved:AutoApproved"}) {
			t.Errorf("the conditions are %q", got)
		}
	}
	var checks []func() error
	for _, r := range pending {
		checks = append(checks, r.Unsigned(t))
	}
	lab.Stays(t, lab.Quiet, "the other requests are pending", lab.All(checks...))
}

func TestCSRSignerIssuesWhatWasApproved(t *testing.T) {
	c, ns := lab.Shared(t)
	person := scene.Ask(scene.ClientSigner, pkix.Name{CommonName: "builder", Organization: []string{"ci"}},
		append(scene.ClientUsages, certv1.UsageKeyEncipherment))
	person.Seconds = 3600
	serving := scene.Ask(scene.ServingSigner, scene.NodeSubject(ns), scene.ServerUsages, "node.example.com")
	serving.IPAddresses, serving.Seconds = []net.IP{net.ParseIP("192.0.2.9")}, int32(2*year/time.Second)
	for _, want := range []struct {
		scene.Request
		usage    x509.KeyUsage
		purpose  x509.ExtKeyUsage
		lifetime time.Duration
	}{
		{person, x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment, x509.ExtKeyUsageClientAuth, time.Hour},
		{serving, x509.KeyUsageDigitalSignature, x509.ExtKeyUsageServerAuth, year},
		{scene.Ask(scene.KubeletSigner, scene.NodeSubject(ns), scene.ClientUsages), x509.KeyUsageDigitalSignature,
			x509.ExtKeyUsageClientAuth, year},
	} {
		got := want.Approved(t, c).Issued(t, c.CA.Cert)
		if got.Subject.String() != want.Subject.String() || !slices.Equal(got.DNSNames, want.DNSNames) || !slices.EqualFunc(got.IPAddresses, want.IPAddresses, net.IP.Equal) {
			t.Errorf("%s issued a certificate for %v %v %v", want.Signer, got.Subject, got.DNSNames, got.IPAddresses)
		}
		if got.KeyUsage != want.usage || !slices.Equal(got.ExtKeyUsage, []x509.ExtKeyUsage{want.purpose}) {
			t.Errorf("%s issued the usages %v and %v", want.Signer, got.KeyUsage, got.ExtKeyUsage)
		}
		lasts(t, got, want.lifetime)
	}
}

func TestCSRSignerRefusesWhatItsRulesForbid(t *testing.T) {
	c, ns := lab.Shared(t)
	person := pkix.Name{CommonName: "builder"}
	denied := scene.Ask(scene.ClientSigner, person, scene.ClientUsages).Submit(t, c, c.Client).Decide(t, certv1.CertificateDenied, 0)
	foreign := scene.Ask("example.com/signer", person, scene.ClientUsages).Approved(t, c)
	for _, invalid := range []scene.Request{
		scene.Ask(scene.ClientSigner, person, scene.ServerUsages),
		scene.Ask(scene.ClientSigner, person, append(scene.ClientUsages, certv1.UsageCertSign)),
		scene.Ask(scene.KubeletSigner, person, scene.ClientUsages),
		scene.Ask(scene.ServingSigner, scene.NodeSubject(ns), scene.ServerUsages),
		scene.Ask(scene.ServingSigner, scene.NodeSubject(ns), scene.ClientUsages, "node.example.com"),
	} {
		lab.Eventually(t, "the request has failed", invalid.Approved(t, c).Unsigned(t, "Approved:ByHand", "Failed:SignerValidationFailure"))
	}

	authority := scene.Ask(scene.ClientSigner, person, scene.ClientUsages)
	basicConstraints := lab.OK(asn1.Marshal(struct{ IsCA bool }{true}))(t)
	authority.ExtraExtensions = []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, 19}, Critical: true, Value: basicConstraints}}
	if authority.Approved(t, c).Issued(t, c.CA.Cert).IsCA {
		t.Error("a CA certificate was issued")
	}
	lab.Stays(t, 2*time.Second, "denied and foreign requests are left alone",
		lab.All(denied.Unsigned(t, "Denied:ByHand"), foreign.Unsigned(t, "Approved:ByHand")))
}

func TestCSR(t *testing.T) {
	c := scene.Private(t)
	person := pkix.Name{CommonName: "builder"}
	// expiring is the cluster's authority with another end date.
	expiring := func(in time.Duration) (*x509.Certificate, []byte) {
		template := *c.CA.Cert
		template.NotAfter = time.Now().Add(in)
		der := lab.OK(x509.CreateCertificate(rand.Reader, &template, &template, c.CA.Key.Public(), c.CA.Key))(t)
		return lab.OK(x509.ParseCertificate(der))(t), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	}

	t.Run("signer issues nothing that outlives its authority", func(t *testing.T) {
		ca, caPEM := expiring(2 * time.Hour)
		scene.Manage(t, c, "--cluster-signing-cert-file="+c.Write("expiring.crt", caPEM))
		if got := scene.Ask(scene.ClientSigner, person, scene.ClientUsages).Approved(t, c).Issued(t, ca); !got.NotAfter.Equal(ca.NotAfter) {
			t.Errorf("the certificate ends at %v and its authority at %v", got.NotAfter, ca.NotAfter)
		}
	})

	// The first sweep follows the start of the manager; it does not wait an hour.
	t.Run("cleaner removes requests that are an hour past use", func(t *testing.T) {
		lab.BeyondUpstream(t)
		submit := func() scene.CSR {
			return scene.Ask("example.com/signer", person, scene.ClientUsages).Submit(t, c, c.Client)
		}
		issued := func(ago, validFor time.Duration) scene.CSR {
			r := submit().Decide(t, certv1.CertificateApproved, ago)
			scene.Edit(t, r.Object, func(r *certv1.CertificateSigningRequest) { _, r.Status.Certificate = expiring(validFor) }, "status")
			return r
		}
		kept := lab.All(submit().Intact, issued(30*time.Minute, year).Intact,
			submit().Decide(t, certv1.CertificateDenied, 30*time.Minute).Intact,
			submit().Decide(t, certv1.CertificateApproved, 2*time.Hour).Intact)
		removed := lab.All(issued(2*time.Hour, year).Gone, issued(0, -time.Minute).Gone,
			submit().Decide(t, certv1.CertificateDenied, 2*time.Hour).Gone)
		scene.Manage(t, c)
		lab.Eventually(t, "old and expired requests are gone", removed)
		lab.Stays(t, 2*time.Second, "the others remain", kept)
	})
}

// lasts checks a new certificate's lifetime, give or take an allowance for clock skew.
func lasts(t *testing.T, cert *x509.Certificate, d time.Duration) {
	t.Helper()
	if left := time.Until(cert.NotAfter); left > d || left < d-7*time.Minute || time.Since(cert.NotBefore) > 10*time.Minute {
		t.Errorf("a certificate meant to last %v is valid from %v to %v", d, cert.NotBefore, cert.NotAfter)
	}
}

// grant binds built-in ClusterRoles to a user or a group.
func grant(t *testing.T, c *lab.Cluster, kind, name string, roles ...string) {
	t.Helper()
	for _, role := range roles {
		scene.Create(t, c, "", `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {generateName: grant-},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %q}, subjects: [{kind: %s, name: %q}]}`, role, kind, name)
	}
}

const (
	mayAsk   = "system:node-bootstrapper"
	mayJoin  = "system:certificates.k8s.io:certificatesigningrequests:nodeclient"
	mayRenew = "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient"
)
