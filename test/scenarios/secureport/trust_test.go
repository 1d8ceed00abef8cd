package secureport

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/minikcm/minikcm/test/lab"
)

func TestTrustIsWhatTheFilesAndFlagsSay(t *testing.T) {
	c, scraper := cluster(t)
	anonymous, admin := caller{}, certified(c.CA, "admin", "system:masters")
	retired := lab.NewCA("retired")
	former := certified(retired, "admin", "system:masters")

	t.Run("a CA that is commented out is not trusted, before or after a restart", func(t *testing.T) {
		flag := "--client-ca-file=" + c.Write("clients.crt", slices.Concat(c.CA.CertPEM, retired.CertPEM))
		m := start(t, c, flag)
		lab.Must(t, former.gets(m, "/metrics", 200)())
		c.Write("clients.crt", slices.Concat(c.CA.CertPEM, commentedOut(retired.CertPEM)))
		for _, m := range []*lab.Manager{m, start(t, c, flag)} {
			lab.Eventually(t, "only the other CA is trusted", lab.All(former.gets(m, "/metrics", 401), admin.gets(m, "/metrics", 200)))
		}
	})

	t.Run("the last CA of a file can be withdrawn too", func(t *testing.T) {
		lab.BeyondUpstream(t)
		m := start(t, c, "--client-ca-file="+c.Write("last.crt", retired.CertPEM))
		for _, content := range [][]byte{commentedOut(retired.CertPEM), nil} {
			c.Write("last.crt", retired.CertPEM)
			lab.Must(t, former.gets(m, "/metrics", 200)())
			c.Write("last.crt", content)
			lab.Stays(t, lab.Quiet, "no certificate is trusted", lab.All(former.gets(m, "/metrics", 401), admin.gets(m, "/metrics", 401)))
		}
		lab.Must(t, lab.All(anonymous.gets(m, "/healthz", 200), scraper.gets(m, "/metrics", 200))())
	})

	t.Run("what the manager has no use for does not keep it from starting", func(t *testing.T) {
		config := lab.OK(clientcmd.LoadFromFile(c.Path("controller-manager.conf")))(t)
		config.Clusters["lab"].CertificateAuthorityData = slices.Concat(withNegativeSerial(t, retired), c.CA.CertPEM)
		opensslForm := bytes.ReplaceAll(retired.CertPEM, []byte(" CERTIFICATE"), []byte(" TRUSTED CERTIFICATE"))
		m := start(t, c,
			"--kubeconfig="+c.Write("old-root.conf", lab.OK(clientcmd.Write(*config))(t)), "--root-ca-file=",
			"--client-ca-file="+c.Write("trusted.crt", slices.Concat(opensslForm, c.CA.CertPEM)),
			"--cluster-signing-key-file="+c.Path("absent.key"),
			"--cluster-cidr=pods", "--node-monitor-period=0s", "--concurrent-gc-syncs=0",
			"--requestheader-client-ca-file=", "--requestheader-allowed-names=front-proxy-client")
		c.Namespace(t)
		lab.Eventually(t, "callers are told apart", lab.All(
			admin.gets(m, "/metrics", 200), former.gets(m, "/metrics", 401), frontProxy(t, c).naming("scraper").gets(m, "/metrics", 200)))
	})

	for source, flags := range map[string][]string{"flags": nil, "the cluster": byLookup} {
		t.Run("a client with several certificates is told the CAs of "+source, func(t *testing.T) {
			m := start(t, c, flags...)
			var held []tls.Certificate
			for _, who := range []caller{former, admin} {
				held = append(held, lab.OK(tls.X509KeyPair(who.crt, who.key))(t))
			}
			lab.Eventually(t, "it is let in", fetches(&tls.Config{InsecureSkipVerify: true, Certificates: held}, m.URL+"/metrics"))
		})
	}

	t.Run("reviews", func(t *testing.T) { testReviews(t, c) })

	t.Run("healthz has a check for the election and for each loop", func(t *testing.T) {
		m := start(t, c, "--controllers=serviceaccount,podgc", "--leader-elect=true")
		for _, check := range []string{"leaderElection", "serviceaccount-controller", "pod-garbage-collector-controller"} {
			lab.Eventually(t, "it is listed, and has a series", lab.All(
				anonymous.reads(m, "/healthz?verbose", 200, "[+]"+check+" ok"),
				scraper.reads(m, "/metrics/slis", 200, `kubernetes_healthcheck{name="`+check+`",type="healthz"} 1`)))
		}
	})

	t.Run("a loop that lacks a right is alive, and only authorized callers learn why it is not ready", func(t *testing.T) {
		lab.BeyondUpstream(t)
		const user, withheld = "manager-without-rights", "[-]serviceaccount-controller failed: reason withheld"
		m := start(t, c, "--kubeconfig="+c.Kubeconfig(user+".conf", c.Addr(), user), "--authorization-always-allow-paths=/healthz,/readyz*")
		for _, path := range []string{"/readyz?verbose", "/readyz/serviceaccount-controller?verbose"} {
			lab.Eventually(t, "they read the reason", lab.All(scraper.reads(m, path, 500, user), admin.reads(m, path, 500, user)))
			lab.Must(t, lab.All(anonymous.reads(m, path, 500, withheld), certified(c.CA, "bystander").reads(m, path, 500, withheld))())
		}
		lab.Must(t, anonymous.reads(m, "/healthz?verbose", 200, "[+]serviceaccount-controller ok")())
	})

	t.Run("status sends a token only to a port that it has verified", func(t *testing.T) {
		lab.BeyondUpstream(t)
		m := start(t, c, "--cert-dir="+c.Path("serving"))
		config := lab.OK(clientcmd.LoadFromFile(c.Path("admin.conf")))(t)
		config.AuthInfos["lab"] = &clientcmdapi.AuthInfo{Token: scraper.token}
		kubeconfig := c.Write("token.conf", lab.OK(clientcmd.Write(*config))(t))
		for flag, want := range map[string]string{
			"--manager-ca-file=" + c.Path("serving/kube-controller-manager.crt"): "LAST PASS",
			"--insecure-skip-tls-verify":                                         `"system:anonymous" cannot get`,
		} {
			lab.Eventually(t, "status reports what the port answered", func() error {
				status := exec.CommandContext(t.Context(), lab.Subject(), "status", "--kubeconfig="+kubeconfig, "--manager="+m.URL, flag)
				out, err := status.CombinedOutput()
				return lab.Want(strings.Contains(string(out), want), "with %s: %v: %s", flag, err, out)
			})
		}
	})
}

// testReviews sends a manager's questions about its callers through a proxy.
func testReviews(t *testing.T, c *lab.Cluster) {
	proxy := c.NewProxy()
	path := strings.TrimPrefix(proxy.Flag(), "--kubeconfig=")
	m := start(t, c, "--authentication-kubeconfig="+path, "--authorization-kubeconfig="+path)

	for _, resource := range []string{"tokenreviews", "subjectaccessreviews"} {
		for _, code := range []int{http.StatusTooManyRequests, http.StatusInternalServerError} {
			t.Run(fmt.Sprint("a scrape survives one ", code, " on ", resource), func(t *testing.T) {
				account := fmt.Sprint(resource, code) // a new caller, of whom nothing is remembered
				c.Do(t, "default", "create", "serviceaccount", account)
				c.Do(t, "default", "create", "clusterrolebinding", account,
					"--clusterrole=system:monitoring", "--serviceaccount=default:"+account)
				lab.Eventually(t, "the grant holds", func() error {
					_, err := c.Kubectl("", "auth", "can-i", "get", "/metrics", "--as=system:serviceaccount:default:"+account)
					return err
				})
				var struck atomic.Bool
				proxy.Intercept(func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
					if strings.HasSuffix(r.URL.Path, "/"+resource) && !struck.Swap(true) {
						w.WriteHeader(code)
						return
					}
					forward(w)
				})
				newcomer := caller{token: strings.TrimSpace(c.Do(t, "default", "create", "token", account))}
				lab.Must(t, newcomer.gets(m, "/metrics", 200)())
				lab.Must(t, lab.Want(struck.Load(), "no review"))
			})
		}
	}

	t.Run("the authorizer hears a certificate's fingerprint and its one UID", func(t *testing.T) {
		var asked atomic.Pointer[string]
		proxy.Intercept(func(w http.ResponseWriter, r *http.Request, forward func(http.ResponseWriter)) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			if strings.HasSuffix(r.URL.Path, "/subjectaccessreviews") {
				asked.Store(new(string(body)))
			}
			forward(w)
		})
		holder := withUIDs(t, c.CA, "the-uid")
		lab.Must(t, holder.gets(m, "/metrics", 200)())
		block, _ := pem.Decode(holder.crt)
		fingerprint := fmt.Sprintf("X509SHA256=%x", sha256.Sum256(block.Bytes))
		for _, want := range []string{"the-uid", "authentication.kubernetes.io/credential-id", fingerprint} {
			lab.Must(t, lab.Want(strings.Contains(*asked.Load(), want), "no %s in the review %q", want, *asked.Load()))
		}
		lab.Must(t, lab.All(withUIDs(t, c.CA, "1", "2").gets(m, "/metrics", 401), withUIDs(t, c.CA, "").gets(m, "/metrics", 401))())
	})
}

// fetches checks that a client which chooses its certificate as crypto/tls does gets a page.
func fetches(config *tls.Config, url string) func() error {
	return func() error {
		reply, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}).Get(url)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		return lab.Want(reply.StatusCode == http.StatusOK, "%s", reply.Status)
	}
}

func commentedOut(text []byte) []byte {
	return regexp.MustCompile(`(?m)^.`).ReplaceAll(text, []byte("# $0"))
}

// withNegativeSerial sets the sign bit of a CA's serial number, as some old roots have it. Go refuses to parse those.
func withNegativeSerial(t *testing.T, ca *lab.CA) []byte {
	der, serial := slices.Clone(ca.Cert.Raw), lab.OK(asn1.Marshal(ca.Cert.SerialNumber))(t)
	const tagAndLength = 2
	der[bytes.Index(der, serial)+tagAndLength] = 0x80
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// withUIDs returns the user "scraper", with a certificate that has these UIDs.
func withUIDs(t *testing.T, ca *lab.CA, uids ...string) caller {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "scraper"}, NotBefore: ca.Cert.NotBefore, NotAfter: ca.Cert.NotAfter,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	for _, uid := range uids {
		attribute := pkix.AttributeTypeAndValue{Type: asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 57683, 2}, Value: uid}
		template.Subject.ExtraNames = append(template.Subject.ExtraNames, attribute)
	}
	own := lab.NewCA("only its key is used")
	der := lab.OK(x509.CreateCertificate(rand.Reader, template, ca.Cert, own.Key.Public(), ca.Key))(t)
	return caller{crt: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), key: own.KeyPEM}
}
