package contract

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.uber.org/goleak"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/connrotation"
	"k8s.io/client-go/util/keyutil"

	"github.com/minikcm/minikcm"
	"github.com/minikcm/minikcm/examples/testbed"
)

func awaitLeader(t *testing.T, m *minikcm.Manager) {
	t.Helper()
	testbed.Eventually(t, func() error {
		if !m.Leading() {
			return errors.New("the manager does not lead")
		}
		return m.Ready()
	})
}

func standby(t *testing.T, c *testbed.Cluster) {
	leader := c.Manage(t, minikcm.Lease())
	awaitLeader(t, leader)
	standby := c.Manage(t, minikcm.Lease(), minikcm.Loops("serviceaccount"))
	testbed.Eventually(t, standby.Ready)
	ns := newNamespace(t, c)
	owner := newConfigMap(t, c, ns.Name, "owner")
	newConfigMap(t, c, ns.Name, "dependent", ownedBy(owner))
	testbed.Must(t, c.Client.Delete(t.Context(), owner))
	c.Await(t, "configmaps/"+ns.Name+"/dependent", "", testbed.Gone)
	account, err := c.Read(t.Context(), "serviceaccounts/"+ns.Name+"/default", "{.kind}")
	if err != nil || account != testbed.Gone || standby.Leading() || standby.Ready() != nil {
		t.Errorf("the standby has made %q (%v), leads is %v, and its readiness is %v", account, err, standby.Leading(), standby.Ready())
	}

	testbed.Must(t, leader.Stop())
	wantError(t, leader.Ready(), "has stopped")
	if leader.Leading() {
		t.Error("a stopped manager leads")
	}
	awaitLeader(t, standby)
	testbed.Must(t, standby.WaitForNamespace(t.Context(), ns.Name))
}

func newKey(t *testing.T) (*ecdsa.PrivateKey, []byte) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testbed.Must(t, err)
	text, err := keyutil.MarshalPrivateKeyToPEM(key)
	testbed.Must(t, err)
	return key, text
}

func newCA(t *testing.T, name string) (certificate, key []byte) {
	signer, key := newKey(t)
	parsed, err := cert.NewSelfSignedCACert(cert.Config{CommonName: name}, signer)
	testbed.Must(t, err)
	certificate, err = cert.EncodeCertificates(parsed)
	testbed.Must(t, err)
	return certificate, key
}

func awaitDecoded(t *testing.T, c *testbed.Cluster, object, template string) (decoded []byte) {
	t.Helper()
	testbed.Eventually(t, func() error {
		text, err := c.Read(t.Context(), object, template)
		if err != nil || text == "" {
			return errors.Join(err, fmt.Errorf("%s has no %s", object, template))
		}
		decoded, err = base64.StdEncoding.DecodeString(text)
		return err
	})
	return decoded
}

func keysAsBytes(t *testing.T, c *testbed.Cluster) {
	root, rootKey := newCA(t, "root")
	signer, signerKey := newCA(t, "signer")
	client, tokenKey := newKey(t)
	// The bundle is as an editor may save it, and has a key that must not reach the pods.
	bundle := "\ufeff" + strings.ReplaceAll(string(root)+string(rootKey), "\n", "\r\n")
	m := c.Manage(t, minikcm.Loops("serviceaccount", "serviceaccount-token", "root-ca-cert-publisher", "csrsigning"),
		minikcm.RootCA([]byte(bundle)), minikcm.ServiceAccountKey(tokenKey),
		minikcm.SigningCA(signer, signerKey, "kubernetes.io/kube-apiserver-client"))
	ns := newNamespace(t, c)
	testbed.Must(t, m.WaitForNamespace(t.Context(), ns.Name))
	c.Await(t, "configmaps/"+ns.Name+"/kube-root-ca.crt", `{.data.ca\.crt}`, string(root))

	request, err := cert.MakeCSR(client, &pkix.Name{CommonName: "user"}, nil, nil)
	testbed.Must(t, err)
	c.Apply(t, fmt.Sprintf(`
{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
 metadata: {namespace: %[1]s, name: token, annotations: {kubernetes.io/service-account.name: default}}}
---
{apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: %[1]s},
 spec: {signerName: kubernetes.io/kube-apiserver-client, usages: [client auth], request: %[2]q}}`,
		ns.Name, base64.StdEncoding.EncodeToString(request)))
	testbed.Run(t, c.Kubectl("certificate", "approve", ns.Name))
	issued, err := cert.ParseCertsPEM(awaitDecoded(t, c, "certificatesigningrequests//"+ns.Name, "{.status.certificate}"))
	testbed.Must(t, err)
	if issuer := issued[0].Issuer.CommonName; issuer != "signer" {
		t.Errorf("the certificate is signed by %q", issuer)
	}
	if token := awaitDecoded(t, c, "secrets/"+ns.Name+"/token", "{.data.token}"); strings.Count(string(token), ".") != 2 {
		t.Error("the Secret's token is no JWT")
	}
}

func badKeys(t *testing.T, c *testbed.Cluster) {
	ca, key := newCA(t, "a")
	_, otherKey := newKey(t)
	caFile, keyFile := testbed.File(t, ca), testbed.File(t, key)
	signingFlags := minikcm.Flags("--cluster-signing-cert-file="+caFile, "--cluster-signing-key-file="+keyFile)
	for want, options := range map[string][]minikcm.Option{
		"the root CA: ":                     {minikcm.RootCA(nil)},
		"the service account key: ":         {minikcm.ServiceAccountKey(ca)},
		"no certificate matches the key":    {minikcm.SigningCA(ca, otherKey)},
		"the signing CA: the certificate":   {minikcm.SigningCA(key, ca)},
		`"example.com/a" is not one of`:     {minikcm.SigningCA(ca, key, "example.com/a")},
		"is given two CAs":                  {minikcm.SigningCA(ca, key), minikcm.SigningCA(ca, key, "kubernetes.io/kubelet-serving")},
		"both as bytes and by":              {minikcm.SigningCA(ca, key), signingFlags, minikcm.Loops("csrsigning")},
		"the root CA is given as bytes too": {minikcm.RootCA(ca), minikcm.Flags("--root-ca-file=" + caFile)},
		"the key is given as bytes too":     {minikcm.ServiceAccountKey(key), minikcm.Flags("--service-account-private-key-file=" + keyFile)},
		"cannot stand by":                   {minikcm.Lease(), minikcm.SimulatedNode()},
		"--leader-elect-renew-deadline":     {minikcm.Lease(), minikcm.Flags("--leader-elect-renew-deadline=1s")},
	} {
		_, err := minikcm.Start(ended(), c.Config, options...)
		wantError(t, err, want)
	}
}

// countedConn takes itself off a count when it is closed.
type countedConn struct {
	net.Conn
	open   *atomic.Int64
	closed atomic.Bool
}

func (c *countedConn) Close() error {
	if !c.closed.Swap(true) {
		c.open.Add(-1)
	}
	return c.Conn.Close()
}

func leaderLeavesNothing(t *testing.T, c *testbed.Cluster) {
	ns := newNamespace(t, c)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	var open atomic.Int64
	config, registry := rest.CopyConfig(c.Config), prometheus.NewRegistry()
	config.CertFile, config.KeyFile = testbed.File(t, config.CertData), testbed.File(t, config.KeyData)
	config.CertData, config.KeyData = nil, nil
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		open.Add(1)
		return &countedConn{Conn: conn, open: &open}, nil
	}
	m, err := minikcm.Start(t.Context(), config, minikcm.Loops("*"), minikcm.Lease(), minikcm.Cluster("a"), minikcm.Metrics(registry),
		minikcm.Flags("--use-service-account-credentials"))
	testbed.Must(t, err)
	testbed.Must(t, m.WaitForNamespace(t.Context(), ns.Name))
	families, err := registry.Gather()
	testbed.Must(t, err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if !strings.Contains(fmt.Sprint(series.GetLabel()), `"cluster"`) {
				t.Errorf("a series of %s does not name its cluster", family.GetName())
			}
		}
	}
	if len(families) == 0 || open.Load() == 0 {
		t.Errorf("the leader has %d metrics and %d connections", len(families), open.Load())
	}

	testbed.Must(t, m.Stop())
	if left, err := testutil.GatherAndCount(registry); left != 0 || err != nil {
		t.Errorf("%d series are left (%v)", left, err)
	}
	testbed.Eventually(t, func() error {
		if open.Load() != 0 {
			return fmt.Errorf("%d connections are left", open.Load())
		}
		return nil
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Each of these requests is sent by another of the manager's goroutines, and none by a pass.
func panicEndsOneManager(t *testing.T, c *testbed.Cluster) {
	registry := prometheus.NewRegistry()
	c.Manage(t, minikcm.Cluster("bystander"), minikcm.Metrics(registry))
	for i, request := range []string{"GET /version", "GET /apis", "/namespaces", "GET .*/leases/", "PUT .*/leases/", "POST .*/events"} {
		fatal := regexp.MustCompile(request + `[^/]*$`)
		config := rest.CopyConfig(c.Config)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) {
				if fatal.MatchString(r.Method + " " + r.URL.Path) {
					panic("in the transport")
				}
				return next.RoundTrip(r)
			})
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		m, err := minikcm.Start(ctx, config, minikcm.Lease(), minikcm.Flags(fmt.Sprint("--leader-elect-resource-name=doomed-", i)),
			minikcm.Cluster("doomed"), minikcm.Metrics(registry))
		if err == nil {
			err = m.Wait()
		}
		cancel()
		wantError(t, err, "panic: in the transport")
	}
	config := rest.CopyConfig(c.Config)
	config.Dial = func(context.Context, string, string) (net.Conn, error) { panic("in the dialer") }
	_, err := minikcm.Start(t.Context(), config)
	wantError(t, err, "panic: in the dialer")
	seeCleanUp(t, c)
}

func readiness(t *testing.T, c *testbed.Cluster) {
	var dead atomic.Bool
	dialer := connrotation.NewDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		if dead.Load() {
			return nil, errors.New("the API server is away")
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	})
	config := rest.CopyConfig(c.Config)
	config.Dial = dialer.DialContext
	m, err := minikcm.Start(t.Context(), config)
	testbed.Must(t, err)
	defer func() { testbed.Must(t, m.Stop()) }()
	testbed.Eventually(t, m.Ready)

	dead.Store(true)
	dialer.CloseAll()
	testbed.Eventually(t, func() error {
		if err := m.Ready(); err == nil || !strings.Contains(err.Error(), "the API server is away") {
			return errors.Join(errors.New("the outage is not reported"), err)
		}
		return nil
	})
	dead.Store(false)
	testbed.Eventually(t, m.Ready)
}
