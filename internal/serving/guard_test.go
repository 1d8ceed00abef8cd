package serving

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestWhoACertificateIs(t *testing.T) {
	ca, proxyCA := issue(nil, "ca", asCA), issue(nil, "proxy-ca", asCA)
	intermediate, impostor := issue(ca, "intermediate", asCA), issue(nil, "ca", asCA)
	authenticator := ok(newAuthenticator(Authentication{ClientCA: ca.bundle(t), FrontProxy: FrontProxy{
		CA: proxyCA.bundle(t), AllowedNames: []string{"proxy"}, UsernameHeaders: []string{"x-first", "x-user"},
		UIDHeaders: []string{"x-uid"}, GroupHeaders: []string{"x-group"}, ExtraHeaderPrefixes: []string{"X-Extra-", ""},
	}}))
	ann := issue(ca, "ann", withUIDs("1"), func(c *x509.Certificate) { c.Subject.Organization = []string{"ops"} })
	claims := http.Header{"X-User": {"bob"}, "X-Uid": {"2"}, "X-Group": {"a", "b"}, "X-Extra-A%2fb": {"c"}}
	const anonymous, refused = "{system:anonymous  [system:unauthenticated] map[]}", "refused"
	for name, row := range map[string]struct {
		chain  []*identity
		header http.Header
		want   string
	}{
		"nothing":                    {nil, nil, anonymous},
		"claims alone":               {nil, claims, anonymous},
		"a token with nobody to ask": {nil, http.Header{"Authorization": {"Bearer x"}}, anonymous},
		"a user":                     {[]*identity{ann}, nil, "{ann 1 [ops system:authenticated] FINGERPRINT}"},
		"a user with claims":         {[]*identity{ann}, claims, "{ann 1 [ops system:authenticated] FINGERPRINT}"},
		"a user named as the proxy":  {[]*identity{issue(ca, "proxy")}, claims, "{proxy  [system:authenticated] FINGERPRINT}"},
		"with its intermediate":      {[]*identity{issue(intermediate, "cy"), intermediate}, nil, "{cy  [system:authenticated] FINGERPRINT}"},
		"without its intermediate":   {[]*identity{issue(intermediate, "cy")}, nil, refused},
		"with a root of its own":     {[]*identity{issue(impostor, "cy"), impostor}, nil, refused},
		"before a good certificate":  {[]*identity{issue(nil, "cy"), ann}, nil, refused},
		"with two UIDs":              {[]*identity{issue(ca, "cy", withUIDs("1", "1"))}, nil, refused},
		"with an empty UID":          {[]*identity{issue(ca, "cy", withUIDs(""))}, nil, refused},
		"expired":                    {[]*identity{issue(ca, "cy", func(c *x509.Certificate) { c.NotAfter = time.Unix(1, 0) })}, nil, refused},
		"for servers only":           {[]*identity{issue(ca, "cy", func(c *x509.Certificate) { c.ExtKeyUsage[0] = x509.ExtKeyUsageServerAuth })}, nil, refused},
		"the proxy":                  {[]*identity{issue(proxyCA, "proxy")}, claims, "{bob 2 [a b system:authenticated] map[a/b:[c]]}"},
		"the proxy naming nobody":    {[]*identity{issue(proxyCA, "proxy")}, nil, refused},
		"the proxy naming anonymous": {[]*identity{issue(proxyCA, "proxy")}, http.Header{"X-User": {anonymousUser}}, "{system:anonymous  [] map[]}"},
		"a proxy of another name":    {[]*identity{issue(proxyCA, "other")}, claims, refused},
	} {
		request := &http.Request{Header: row.header, TLS: &tls.ConnectionState{}}
		for _, link := range row.chain {
			request.TLS.PeerCertificates = append(request.TLS.PeerCertificates, link.certificate)
		}
		if len(row.chain) > 0 {
			sum := sha256.Sum256(row.chain[0].certificate.Raw)
			extra := fmt.Sprintf("map[authentication.kubernetes.io/credential-id:[X509SHA256=%x]]", sum)
			row.want = strings.Replace(row.want, "FINGERPRINT", extra, 1)
		}
		got := refused
		if caller, err := authenticator.identify(request); err == nil {
			got = fmt.Sprint(caller)
		}
		if got != row.want {
			t.Errorf("%s: got %s, want %s", name, got, row.want)
		}
	}
}

func TestOnlyOpenPathsAnswerWithoutAKubeconfig(t *testing.T) {
	guard := ok(newGuard(Authentication{}, Authorization{AlwaysAllowPaths: []string{"/healthz", "livez", "/readyz/*"}}))
	handler := guard.protect(func(http.ResponseWriter, *http.Request, disclosure) {})
	for path, want := range map[string]int{
		"/healthz": 200, "/healthz?verbose": 200, "/livez": 200, "/readyz/podgc": 200,
		"/healthz/ping": 403, "/healthzz": 403, "/readyz": 403, "/metrics": 403, "/": 403, "/metrics?/healthz": 403,
	} {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
		if reply.Code != want {
			t.Errorf("%s: got %d, want %d", path, reply.Code, want)
		}
	}
}

func TestDamagedClusterSettingsAreRefusedWhole(t *testing.T) {
	for _, key := range []string{"client-ca-file", "requestheader-client-ca-file", "requestheader-allowed-names"} {
		if trusted, err := parseTrust(map[string]string{key: "damaged", "requestheader-username-headers": `["x"]`}); err == nil || trusted.proxy.UsernameHeaders != nil {
			t.Errorf("%s: got %v and %v", key, trusted, err)
		}
	}
}

func TestAnswersAreKeptWithinBounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers, asked := newAnswers[int](), 0
		get := func(question string, ttl time.Duration, err error) int {
			answer, _ := answers.get(t.Context(), question, func(context.Context) (int, time.Duration, error) {
				asked++
				return asked, ttl, err
			})
			return answer
		}
		expect := func(what string, got, want int) {
			if got != want {
				t.Errorf("%s: got answer %d, want %d", what, got, want)
			}
		}
		down := errors.New("down")
		expect("at first", get("q", time.Minute, nil), 1)
		expect("in an outage, while it is fresh", get("q", time.Minute, down), 1)
		time.Sleep(time.Minute + 1)
		expect("in an outage, once it is stale", get("q", time.Minute, down), 0)
		expect("after the outage", get("q", 0, nil), 3)
		expect("after a TTL of 0", get("q", time.Minute, nil), 4)
		for i := range 2 * maxAnswers {
			get(strconv.Itoa(i), time.Minute, nil)
		}
		if kept := len(answers.known.Keys()); kept != maxAnswers {
			t.Errorf("%d answers are kept", kept)
		}
	})
}
