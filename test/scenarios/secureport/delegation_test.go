package secureport

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/minikcm/minikcm/test/lab"
)

func TestDelegation(t *testing.T) {
	c, scraper := cluster(t)
	anonymous, admin, proxy := caller{}, certified(c.CA, "admin", "system:masters"), frontProxy(t, c)

	t.Run("each caller gets what the cluster grants", func(t *testing.T) {
		m := start(t, c)
		callers := []caller{anonymous, {token: "bad"}, certified(c.CA, "bystander"), scraper, admin}
		for path, codes := range map[string][]int{
			"/healthz?verbose": {200, 401, 200, 200, 200},
			"/metrics":         {403, 401, 403, 200, 200},
			"/metrics/slis":    {403, 401, 403, 200, 200},
			"/configz":         {403, 401, 403, 403, 200},
			"/debug/pprof/":    {403, 401, 403, 403, 200},
			"/nothing":         {403, 401, 403, 403, 404},
		} {
			for i, who := range callers {
				lab.Eventually(t, path, who.gets(m, path, codes[i]))
			}
		}
		lab.Must(t, scraper.sends(m, http.MethodPut, "/metrics", "", 403)())
		lab.Must(t, scraper.sends(m, http.MethodPut, "/debug/flags/v", "2", 403)())
		lab.Must(t, admin.sends(m, http.MethodPut, "/debug/flags/v", "2", 200)())
	})

	for source, flags := range map[string][]string{"flags": nil, "the cluster": byLookup} {
		t.Run("certificates and the front proxy are trusted by "+source, func(t *testing.T) {
			m := start(t, c, flags...)
			lab.Eventually(t, "a user is known", certified(c.CA, "scraper").gets(m, "/metrics", 200))
			lab.Eventually(t, "the proxy names a user", proxy.naming("scraper").gets(m, "/metrics", 200))
			lab.Must(t, lab.All(
				proxy.naming("anyone", "system:monitoring").gets(m, "/metrics", 200),
				proxy.naming("bystander").gets(m, "/metrics", 403),
				proxy.gets(m, "/metrics", 401),
				certified(c.CA, "front-proxy-client").naming("scraper").gets(m, "/metrics", 403),
				certified(lab.NewCA("front-proxy-ca"), "front-proxy-client").naming("scraper").gets(m, "/metrics", 401),
			)())
		})
	}

	t.Run("a proxy of another name is refused", func(t *testing.T) {
		lab.Must(t, proxy.naming("scraper").gets(start(t, c, "--requestheader-allowed-names=other"), "/metrics", 401)())
	})

	t.Run("without the look-up a certificate counts for nothing", func(t *testing.T) {
		lab.Must(t, admin.gets(start(t, c, append(byLookup, "--authentication-skip-lookup")...), "/metrics", 403)())
	})

	t.Run("a replaced client CA holds for open connections too", func(t *testing.T) {
		next := lab.NewCA("next")
		m := start(t, c, "--client-ca-file="+c.Write("clients.crt", c.CA.CertPEM))
		lab.Must(t, admin.gets(m, "/configz", 200)())
		c.Write("clients.crt", next.CertPEM)
		lab.Eventually(t, "the CA is replaced", lab.All(admin.gets(m, "/configz", 401), certified(next, "scraper").gets(m, "/metrics", 200)))
	})

	t.Run("a withdrawn grant and a deleted account stop working", func(t *testing.T) {
		m := start(t, c, "--authentication-token-webhook-cache-ttl=1s", "--authorization-webhook-cache-authorized-ttl=1s")
		c.Do(t, "default", "create", "serviceaccount", "visitor")
		c.Do(t, "default", "create", "clusterrolebinding", "visitor", "--clusterrole=system:monitoring", "--serviceaccount=default:visitor")
		visitor := caller{token: strings.TrimSpace(c.Do(t, "default", "create", "token", "visitor"))}
		lab.Eventually(t, "it is let in", visitor.gets(m, "/metrics", 200))
		c.Do(t, "default", "delete", "clusterrolebinding", "visitor")
		lab.Eventually(t, "it is forbidden", visitor.gets(m, "/metrics", 403))
		c.Do(t, "default", "delete", "serviceaccount", "visitor")
		lab.Eventually(t, "it is unknown", visitor.gets(m, "/metrics", 401))
	})

	t.Run("a token is not logged at any level", func(t *testing.T) {
		lab.BeyondUpstream(t)
		m := start(t, c, "--v=10")
		lab.Eventually(t, "it is let in", scraper.gets(m, "/metrics", 200))
		lab.Must(t, lab.Want(!strings.Contains(m.Log(), scraper.token[len(scraper.token)-20:]), "the token is in the log"))
	})

	t.Run("a look-up that is forbidden", func(t *testing.T) {
		lab.BeyondUpstream(t)
		powerless := append(byLookup, "--authentication-kubeconfig="+c.Kubeconfig("powerless.conf", c.Addr(), "powerless"))
		m := start(t, c, powerless...)
		lab.Must(t, admin.gets(m, "/healthz", 401)())
		lab.Eventually(t, "the log names the flag", func() error {
			return lab.Want(strings.Contains(m.Log(), "with --authentication-kubeconfig"), "%s", m.LogTail(5))
		})
		m = start(t, c, append(powerless, "--authentication-tolerate-lookup-failure")...)
		lab.Must(t, lab.All(admin.gets(m, "/healthz", 200), admin.gets(m, "/metrics", 403))())
	})

	t.Run("a renewed kubeconfig is taken up", func(t *testing.T) {
		lab.BeyondUpstream(t)
		renewed := lab.OK(os.ReadFile(c.Path("controller-manager.conf")))(t)
		path := c.Write("renewed.conf", renewed)
		c.Do(t, "default", "config", "set", "users.lab.token", "revoked", "--kubeconfig="+path)
		c.Do(t, "default", "config", "unset", "users.lab.client-certificate-data", "--kubeconfig="+path)
		c.Do(t, "default", "config", "unset", "users.lab.client-key-data", "--kubeconfig="+path)
		m := start(t, c, "--authentication-kubeconfig="+path, "--authorization-kubeconfig="+path)
		lab.Must(t, lab.All(scraper.gets(m, "/metrics", 401), anonymous.gets(m, "/metrics", 500))())
		c.Write("renewed.conf", renewed)
		lab.Eventually(t, "callers are reviewed again", scraper.gets(m, "/metrics", 200))
	})
}

func TestNobodyNewIsLetInWithoutTheAPIServer(t *testing.T) {
	lab.BeyondUpstream(t)
	c, scraper := cluster(t)
	anonymous, admin := caller{}, certified(c.CA, "admin", "system:masters")
	newToken := caller{token: strings.TrimSpace(c.Do(t, "default", "create", "token", "scraper", "--duration=2h"))}
	remembering := start(t, c, "--authentication-token-webhook-cache-ttl=1h", "--authorization-webhook-cache-authorized-ttl=1h")
	lab.Eventually(t, "the scraper is let in", scraper.gets(remembering, "/metrics", 200))

	c.APIServer.Kill()
	lab.Must(t, lab.All(
		anonymous.gets(remembering, "/healthz", 200),
		scraper.gets(remembering, "/metrics", 200),
		admin.gets(remembering, "/debug/pprof/heap", 200),
		scraper.gets(remembering, "/configz", 500),
		newToken.gets(remembering, "/metrics", 401),
		certified(c.CA, "scraper").gets(remembering, "/metrics", 500),
		anonymous.gets(remembering, "/metrics", 500),
	)())
	early := start(t, c, byLookup...)
	lab.Must(t, lab.All(admin.gets(early, "/metrics", 401), scraper.gets(early, "/metrics", 401))())

	c.StartAPIServer()
	lab.Eventually(t, "callers are let in again", lab.All(
		admin.gets(early, "/metrics", 200), scraper.gets(early, "/metrics", 200), newToken.gets(remembering, "/metrics", 200)))
}
