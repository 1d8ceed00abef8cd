package serving

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/minikcm/minikcm/internal/base/pemfile"
)

// fakeAPIServer answers in memory, so that synctest can step the clock.
type fakeAPIServer func(http.ResponseWriter, *http.Request) error

func (f fakeAPIServer) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	if err := f(reply, r); err != nil {
		return nil, err
	}
	return reply.Result(), nil
}

func (f fakeAPIServer) kubeconfig() (*rest.Config, error) {
	return &rest.Config{Host: "https://127.0.0.1:1", Transport: f}, nil
}

func TestAReviewIsRetried(t *testing.T) {
	status := func(code int, retryAfter string) fakeAPIServer {
		return func(w http.ResponseWriter, _ *http.Request) error {
			w.Header().Set("Retry-After", retryAfter)
			w.WriteHeader(code)
			return nil
		}
	}
	broken := func(err error) fakeAPIServer { return func(http.ResponseWriter, *http.Request) error { return err } }
	const always = 100
	for name, row := range map[string]struct {
		fault       fakeAPIServer
		times       int
		answered    bool
		sent        int
		least, most time.Duration
	}{
		"shed once":                  {status(429, ""), 1, true, 2, 1, time.Second},
		"shed, with a pause":         {status(429, "3"), 1, true, 2, 3 * time.Second, 3 * time.Second},
		"shed, with a long pause":    {status(429, "60"), 1, false, 1, 0, reviewTimeout},
		"failed four times":          {status(500, ""), 4, true, 5, time.Second, 4 * time.Second},
		"timed out":                  {status(504, ""), 1, true, 2, 1, time.Second},
		"unavailable for good":       {status(503, ""), always, false, reviewTries, time.Second, 4 * time.Second},
		"forbidden":                  {status(403, ""), always, false, 1, 0, 0},
		"connections that break":     {broken(io.EOF), 2, true, 3, 1, time.Second},
		"an API server that is down": {broken(syscall.ECONNREFUSED), always, false, 2, 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			sent, began := 0, time.Now()
			api := fakeAPIServer(func(w http.ResponseWriter, r *http.Request) error {
				sent++
				if sent <= row.times {
					return row.fault(w, r)
				}
				_, err := io.WriteString(w, `{"status": {"allowed": true}}`)
				return err
			})
			authorizer := ok(newAuthorizer(Authorization{Kubeconfig: api.kubeconfig}))
			allowed, err := authorizer.allows(t.Context(), user{name: "ann"}, "get", "/metrics")
			lasted := time.Since(began)
			if allowed != row.answered || (err == nil) != row.answered || sent != row.sent || lasted < row.least || lasted > row.most {
				t.Errorf("%s: got %v and %v, after %d requests and %v", name, allowed, err, sent, lasted)
			}
		})
	}
}

func TestReasonsGoOnlyToThoseWhoMayReadMetrics(t *testing.T) {
	// A token is its user's name. Everybody may get the probes, and all but the bystander may get /metrics.
	api := fakeAPIServer(func(w http.ResponseWriter, r *http.Request) error {
		if strings.HasSuffix(r.URL.Path, "/tokenreviews") {
			var review authenticationv1.TokenReview
			ok(0, json.NewDecoder(r.Body).Decode(&review))
			review.Status.Authenticated, review.Status.User.Username = true, review.Spec.Token
			return json.NewEncoder(w).Encode(review)
		}
		var review authorizationv1.SubjectAccessReview
		ok(0, json.NewDecoder(r.Body).Decode(&review))
		metrics := review.Spec.NonResourceAttributes.Path == "/metrics"
		if metrics && review.Spec.User == "unlucky" {
			return syscall.ECONNREFUSED
		}
		review.Status.Allowed = !metrics || review.Spec.User != "bystander"
		return json.NewEncoder(w).Encode(review)
	})
	failing := func() []Check { return []Check{{"podgc", errors.New("the cause")}} }
	sources := Sources{Live: failing, Ready: failing}
	for _, open := range [][]string{nil, {"/readyz", "/healthz", "/livez"}, {"/*"}} {
		guard := ok(newGuard(Authentication{Kubeconfig: api.kubeconfig}, Authorization{Kubeconfig: api.kubeconfig, AlwaysAllowPaths: open}))
		handler := guard.protect(secureRoutes(Config{}, sources, newProbes(sources)))
		const withheld = "reason withheld"
		for token, want := range map[string]string{"": withheld, "bystander": withheld, "unlucky": withheld, "scraper": "the cause"} {
			for _, path := range []string{"/readyz", "/readyz/podgc", "/healthz", "/livez/podgc"} {
				request, reply := httptest.NewRequest(http.MethodGet, path+"?verbose", nil), httptest.NewRecorder()
				request.Header.Set("Authorization", "Bearer "+token)
				handler.ServeHTTP(reply, request)
				if reply.Code != http.StatusInternalServerError || !strings.HasPrefix(reply.Body.String(), "[-]podgc failed: "+want+"\n") {
					t.Errorf("%q at %s, with %v open: got %d %q", token, path, open, reply.Code, reply.Body)
				}
			}
		}
	}
}

func (i *identity) pem() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.certificate.Raw}))
}

func publishing(data map[string]string) fakeAPIServer {
	return func(w http.ResponseWriter, _ *http.Request) error {
		return json.NewEncoder(w).Encode(corev1.ConfigMap{Data: data})
	}
}

func TestHandshakeNamesTheCAsOfTheFilesAsTheyAreNow(t *testing.T) {
	first, second, proxyCA := issue(nil, "first", asCA), issue(nil, "second", asCA), issue(nil, "proxy", asCA)
	path := first.save(t)
	files := Authentication{ClientCA: ok(pemfile.NewBundle(path)), FrontProxy: FrontProxy{CA: proxyCA.bundle(t)}}
	address := serve(t, Config{Authentication: files})
	for _, ca := range []*identity{first, second} {
		ok(0, os.WriteFile(path, []byte(ca.pem()), 0o600))
		var named []byte
		ok(handshake(address, &tls.Config{GetClientCertificate: func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			named = bytes.Join(request.AcceptableCAs, nil)
			return &tls.Certificate{}, nil
		}}))
		if want := string(ca.certificate.RawSubject) + string(proxyCA.certificate.RawSubject); string(named) != want {
			t.Errorf("the handshake names %q, want %q", named, want)
		}
	}
}

func TestHandshakeNamesTheClustersCAsWithoutWaitingLong(t *testing.T) {
	ca, next, proxyCA := issue(nil, "ca", asCA), issue(nil, "next", asCA), issue(nil, "proxy", asCA)
	proxy := FrontProxy{CA: proxyCA.bundle(t)}
	synctest.Test(t, func(t *testing.T) {
		hanging := fakeAPIServer(func(_ http.ResponseWriter, r *http.Request) error {
			<-r.Context().Done()
			return context.Cause(r.Context())
		})
		var current fakeAPIServer
		api := fakeAPIServer(func(w http.ResponseWriter, r *http.Request) error { return current(w, r) })
		a := ok(newAuthenticator(Authentication{Kubeconfig: api.kubeconfig, FrontProxy: proxy}))
		both := func(ca *identity) *x509.CertPool {
			return pool([]*x509.Certificate{ca.certificate, proxyCA.certificate})
		}
		for _, step := range []struct {
			name string
			api  fakeAPIServer
			want *x509.CertPool
		}{
			{"none, while some are unknown", hanging, nil},
			{"all", publishing(map[string]string{"client-ca-file": ca.pem()}), both(ca)},
			{"the last that were known", hanging, both(ca)},
			{"a new one", publishing(map[string]string{"client-ca-file": next.pem()}), both(next)},
		} {
			current = step.api
			began := time.Now()
			if got := a.acceptableCAs(t.Context()); !got.Equal(step.want) || time.Since(began) > handshakePatience {
				t.Errorf("%s: other CAs are named, or it took long: %v", step.name, time.Since(began))
			}
			<-time.After(reviewTimeout + lookupTTL)
			synctest.Wait()
		}
	})
}

func TestFlagsNarrowWhatTheClusterTrusts(t *testing.T) {
	ca, proxyCA := issue(nil, "ca", asCA), issue(nil, "proxy-ca", asCA)
	api := publishing(map[string]string{
		"client-ca-file": ca.pem(), "requestheader-client-ca-file": proxyCA.pem(), "requestheader-allowed-names": `["a", "b"]`,
		"requestheader-username-headers": `["x-user"]`, "requestheader-uid-headers": `["x-uid"]`,
	})
	emptied := ca.save(t)
	withdrawn := ok(pemfile.NewBundle(emptied))
	ok(0, os.Truncate(emptied, 0))
	narrow := Authentication{FrontProxy: FrontProxy{AllowedNames: []string{"b", "c"}}}
	for name, row := range map[string]struct {
		config Authentication
		shown  *identity
		want   string
	}{
		"a proxy that the cluster allows":   {Authentication{}, issue(proxyCA, "a"), "bob/2"},
		"one that only the cluster allows":  {narrow, issue(proxyCA, "a"), ""},
		"one that both allow":               {narrow, issue(proxyCA, "b"), "bob/2"},
		"one that only the flag allows":     {narrow, issue(proxyCA, "c"), ""},
		"a proxy's UID, gated off":          {Authentication{IgnoreProxyUID: true}, issue(proxyCA, "a"), "bob/"},
		"a user":                            {Authentication{}, issue(ca, "ann", withUIDs("1")), "ann/1"},
		"a user's UIDs, gated off":          {Authentication{IgnoreCertificateUID: true}, issue(ca, "ann", withUIDs("1", "2")), "ann/"},
		"a user whose CA has left the file": {Authentication{ClientCA: withdrawn}, issue(ca, "ann"), ""},
	} {
		row.config.Kubeconfig = api.kubeconfig
		got := ""
		if caller, err := ok(newAuthenticator(row.config)).identify(&http.Request{
			Header: http.Header{"X-User": {"bob"}, "X-Uid": {"2"}},
			TLS:    &tls.ConnectionState{PeerCertificates: []*x509.Certificate{row.shown.certificate}},
		}); err == nil {
			got = caller.name + "/" + caller.uid
		}
		if got != row.want {
			t.Errorf("%s: got %q, want %q", name, got, row.want)
		}
	}
}
