// Package secureport tests the secure port against the API server that it delegates to.
package secureport

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/minikcm/minikcm/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// cluster has an account and a user called scraper, who may read /metrics.
func cluster(t *testing.T) (c *lab.Cluster, token caller) {
	t.Parallel()
	c = lab.Private(t)
	c.Do(t, "default", "create", "serviceaccount", "scraper")
	c.Do(t, "default", "create", "clusterrolebinding", "scraper", "--clusterrole=system:monitoring", "--serviceaccount=default:scraper",
		"--user=scraper")
	return c, caller{token: strings.TrimSpace(c.Do(t, "default", "create", "token", "scraper"))}
}

func start(t *testing.T, c *lab.Cluster, flags ...string) *lab.Manager {
	m := c.Manage(t, append([]string{"--controllers=serviceaccount"}, flags...)...)
	lab.Within(t, lab.Startup, "the port answers", caller{}.gets(m, "/healthz", 200))
	return m
}

// byLookup takes back the CA flags that the lab gives every manager.
var byLookup = []string{"--client-ca-file=", "--requestheader-client-ca-file="}

type caller struct {
	token    string
	crt, key []byte
	header   http.Header
}

func certified(ca *lab.CA, user string, groups ...string) (c caller) {
	c.crt, c.key = ca.Issue(user, groups...)
	return c
}

func frontProxy(t *testing.T, c *lab.Cluster) caller {
	return caller{crt: lab.OK(os.ReadFile(c.Path("front-proxy.crt")))(t), key: lab.OK(os.ReadFile(c.Path("front-proxy.key")))(t)}
}

func (c caller) naming(user string, groups ...string) caller {
	c.header = http.Header{"X-Remote-User": {user}, "X-Remote-Group": groups}
	return c
}

func (c caller) gets(m *lab.Manager, path string, want int) func() error {
	return c.sends(m, http.MethodGet, path, "", want)
}

func (c caller) reads(m *lab.Manager, path string, want int, phrase string) func() error {
	return c.exchanges(m, http.MethodGet, path, "", want, phrase)
}

func (c caller) sends(m *lab.Manager, method, path, body string, want int) func() error {
	return c.exchanges(m, method, path, body, want, "")
}

func (c caller) exchanges(m *lab.Manager, method, path, body string, want int, phrase string) func() error {
	return func() error {
		transport, err := rest.TransportFor(&rest.Config{
			BearerToken: c.token, TLSClientConfig: rest.TLSClientConfig{Insecure: true, CertData: c.crt, KeyData: c.key},
		})
		if err != nil {
			return err
		}
		request, err := http.NewRequest(method, m.URL+path, strings.NewReader(body))
		if err != nil {
			return err
		}
		request.Header = c.header
		if c.header == nil {
			request.Header = http.Header{}
		}
		reply, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if text, _ := io.ReadAll(reply.Body); reply.StatusCode != want || !strings.Contains(string(text), phrase) {
			return fmt.Errorf("%s %s: got %d, want %d %q: %.400s", method, path, reply.StatusCode, want, phrase, text)
		}
		return nil
	}
}
