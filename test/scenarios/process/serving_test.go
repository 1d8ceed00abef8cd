package process

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestServingGuardsTheSecurePort(t *testing.T) {
	c := group(t)
	c.Apply(t, "default", `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: scraper}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: bystander}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: scraper}
rules: [{nonResourceURLs: [/metrics], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: scraper}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: scraper}
subjects: [{kind: ServiceAccount, namespace: default, name: scraper}, {kind: User, name: scraper}]
`)
	token := func(account string) caller {
		return caller{token: strings.TrimSpace(c.Do(t, "default", "create", "token", account))}
	}
	anonymous, scraper, bystander, admin := caller{}, token("scraper"), token("bystander"), certified(t, c.CA, "admin", "system:masters")
	m := c.Manage(t, "--leader-elect=true", "--leader-elect-lease-duration=120s", "--leader-elect-renew-deadline=100s")
	atWork(t, c)

	t.Run("healthz answers anyone, over TLS only", func(t *testing.T) {
		lab.Eventually(t, "the manager is healthy", anonymous.gets(m.URL+"/healthz", 200))
		_, body := anonymous.get(m.URL + "/healthz")
		lab.Must(t, lab.Want(strings.TrimSpace(body) == "ok", "%q", body))
		lab.Must(t, anonymous.gets(strings.Replace(m.URL, "https", "http", 1)+"/healthz", 0, 400)())
	})

	t.Run("metrics need a caller whom the cluster knows and allows", func(t *testing.T) {
		claims := map[string]string{"X-Remote-User": "scraper", "X-Remote-Group": "system:masters"}
		claimant := certified(t, c.CA, "bystander")
		claimant.headers = claims
		for _, try := range []struct {
			name  string
			who   caller
			codes []int
		}{
			{"allowed token", scraper, []int{200}},
			{"allowed certificate", certified(t, c.CA, "scraper"), []int{200}},
			{"anonymous", anonymous, []int{403}},
			{"bad token", caller{token: "not-a-token"}, []int{401}},
			{"token without the right", bystander, []int{403}},
			{"certificate without the right", certified(t, c.CA, "bystander"), []int{403}},
			{"certificate of another CA", certified(t, lab.NewCA("kubernetes"), "scraper", "system:masters"), []int{401, 0}},
			{"proxy headers alone", caller{headers: claims}, []int{403}},
			{"proxy headers with an ordinary certificate", claimant, []int{403}},
		} {
			if err := try.who.gets(m.URL+"/metrics", try.codes...)(); err != nil {
				t.Errorf("%s: %v", try.name, err)
			}
		}
	})

	t.Run("configz and pprof need rights of their own", func(t *testing.T) {
		for _, path := range []string{"/configz", "/debug/pprof/", "/debug/pprof/heap"} {
			lab.Must(t, admin.gets(m.URL+path, 200)())
			lab.Must(t, anonymous.gets(m.URL+path, 403)())
			lab.Must(t, scraper.gets(m.URL+path, 403)())
		}
		_, body := admin.get(m.URL + "/configz")
		lab.Must(t, lab.Want(json.Valid([]byte(body)) && !strings.Contains(body, "PRIVATE KEY"), "%.300q", body))
	})

	t.Run("metrics have the names that dashboards query", func(t *testing.T) {
		want := []string{
			`workqueue_adds_total\{name="replicaset"\} [1-9]`,
			`workqueue_retries_total\{name="replicaset"\} `,
			`workqueue_unfinished_work_seconds\{name="replicaset"\} `,
			`workqueue_longest_running_processor_seconds\{name="replicaset"\} `,
			`workqueue_queue_duration_seconds_bucket\{name="replicaset",le="\+Inf"\} [1-9]`,
			`workqueue_work_duration_seconds_bucket\{name="replicaset",le="\+Inf"\} [1-9]`,
			`rest_client_requests_total\{code="201",host="127\.0\.0\.1:\d+",method="POST"\} [1-9]`,
			`rest_client_request_duration_seconds_bucket\{.*verb="POST"`,
			`leader_election_master_status\{name="kube-controller-manager"\} 1$`,
			`process_resident_memory_bytes [1-9]`, `process_cpu_seconds_total `, `go_goroutines [1-9]`,
		}
		for _, queue := range strings.Fields(`replicaset replicationmanager endpoint namespace serviceaccount
			root_ca_cert_publisher certificate garbage_collector_attempt_to_delete node_lifecycle_controller`) {
			want = append(want, `workqueue_depth\{name="`+queue+`"\} `)
		}
		lab.Eventually(t, "every series is there", func() error {
			_, body := scraper.get(m.URL + "/metrics")
			missing := slices.DeleteFunc(slices.Clone(want),
				func(series string) bool { return regexp.MustCompile("(?m)^" + series).MatchString(body) })
			return lab.Want(len(missing) == 0, "nothing like %q", missing)
		})
	})
	m.Kill()

	t.Run("a given certificate is served, and reloaded when it changes", func(t *testing.T) {
		first, second := lab.NewCA("first"), lab.NewCA("second")
		crt, key := first.Issue("manager")
		m := c.Manage(t, fewLoops, "--tls-cert-file="+c.Write("serving.crt", crt), "--tls-private-key-file="+c.Write("serving.key", key))
		lab.Eventually(t, "the first certificate is served", caller{trusts: first}.gets(m.URL+"/healthz", 200))
		crt, key = second.Issue("manager")
		c.Write("serving.crt", crt)
		lab.Stays(t, 2*time.Second, "the old pair is served while the new one lacks its key", caller{trusts: first}.gets(m.URL+"/healthz", 200))
		c.Write("serving.key", key)
		lab.Within(t, 2*lab.Patience, "the second certificate is served", caller{trusts: second}.gets(m.URL+"/healthz", 200))
	})

	// Old probes keep working, but nothing that needs authorization is reachable without TLS.
	t.Run("the old plain port serves health checks and nothing else", func(t *testing.T) {
		lab.BeyondUpstream(t)
		port := lab.FreePort()
		m := c.Manage(t, fewLoops, "--address=127.0.0.1", fmt.Sprint("--port=", port))
		url := fmt.Sprint("http://127.0.0.1:", port)
		lab.Eventually(t, "the plain port is healthy", func() error { running(t, m); return anonymous.gets(url+"/healthz", 200)() })
		for _, path := range []string{"/metrics", "/configz", "/debug/pprof/", "/debug/pprof/heap"} {
			lab.Must(t, anonymous.gets(url+path, 401, 403, 404)())
			lab.Must(t, scraper.gets(url+path, 401, 403, 404)())
		}
		lab.Eventually(t, "the secure port still has metrics", scraper.gets(m.URL+"/metrics", 200))
	})

	// A manager that cannot yet see the cluster is alive, and not ready.
	t.Run("readyz waits for the caches and livez does not", func(t *testing.T) {
		lab.BeyondUpstream(t)
		proxy := c.NewProxy()
		asked, release := scene.Hold(t, proxy, func(r *http.Request) bool { return r.URL.Path == "/api/v1/pods" })
		m := c.Manage(t, fewLoops, proxy.Flag())
		lab.Eventually(t, "the manager asks for pods", asked)
		lab.Eventually(t, "the manager is alive", anonymous.gets(m.URL+"/livez", 200))
		lab.Stays(t, 3*time.Second, "the manager is not ready", anonymous.gets(m.URL+"/readyz", 500, 503))
		release()
		lab.Eventually(t, "the manager is ready", anonymous.gets(m.URL+"/readyz", 200))
		lab.Must(t, anonymous.gets(m.URL+"/livez", 200)())
	})
}
