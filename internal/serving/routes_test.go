package serving

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
)

func asAdministrator(serve routes) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { serve(w, r, func() bool { return true }) })
}

func TestRoutes(t *testing.T) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.NewGauge(prometheus.GaugeOpts{Name: "own_metric"}))
	sources := Sources{
		Metrics: registry,
		Live:    func() []Check { return []Check{{Name: "ping"}} },
		Ready:   func() []Check { return []Check{{Name: "ping"}, {"podgc", errors.New("forbidden\n[+]forged ok")}} },
		Debug: func(path string) http.Handler {
			if path != "/debug/controllers/gc/graph" {
				return nil
			}
			return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "digraph") })
		},
	}
	config := Config{Settings: map[string]string{"v": "2"}, SetVerbosity: func(level string) (string, error) {
		_, err := strconv.Atoi(level)
		return "now " + level, err
	}}
	unprofiled, plain := asAdministrator(secureRoutes(config, sources, newProbes(sources))), plainRoutes(newProbes(sources))
	config.Profiling, config.Flagz, config.Statusz = true, true, true
	secure := asAdministrator(secureRoutes(config, sources, newProbes(sources)))

	for _, row := range []struct {
		port    http.Handler
		request string
		code    int
		body    string
	}{
		{secure, "GET /healthz", 200, "ok"},
		{secure, "HEAD /livez", 200, ""},
		{secure, "GET /livez?verbose", 200, "[+]ping ok\nlivez check passed\n"},
		{secure, "GET /readyz", 500, "[+]ping ok\n[-]podgc failed: reason withheld\nreadyz check failed\n"},
		{secure, "GET /readyz?verbose", 500, "[-]podgc failed: forbidden [+]forged ok\n"},
		{secure, "GET /readyz?exclude=podgc", 200, "ok"},
		{secure, "GET /readyz/ping", 200, "ok"},
		{secure, "GET /readyz/podgc", 500, "[-]podgc"},
		{secure, "GET /readyz/nothing", 404, `"kind":"Status"`},
		{secure, "GET /healthz/../metrics", 404, ""},
		{secure, "GET //metrics", 404, ""},
		{secure, "POST /healthz", 405, "use GET"},
		{secure, "GET /flagz", 200, "\nv=2\n"},
		{secure, "GET /statusz", 200, "Paths: /configz /flagz /healthz"},
		{unprofiled, "GET /flagz", 404, ""},
		{unprofiled, "GET /statusz", 404, ""},
		{secure, "GET /metrics", 200, "own_metric 0"},
		{secure, "GET /metrics", 200, `kubernetes_healthcheck{name="podgc",type="readyz"} 0`},
		{secure, "GET /metrics/slis", 200, `kubernetes_healthchecks_total{name="podgc",status="error",type="readyz"} 3`},
		{secure, "GET /metrics/slis", 200, "process_start_time_seconds 1"},
		{secure, "GET /configz", 200, `{"flags":{"v":"2"}}`},
		{secure, "PUT /debug/flags/v 4\n", 200, "now 4"},
		{secure, "PUT /debug/flags/v loud", 400, "invalid syntax"},
		{secure, "PUT /debug/flags/v " + strings.Repeat("4", maxBodyBytes+1), 413, ""},
		{secure, "GET /debug/flags/v", 405, "use PUT"},
		{secure, "GET /debug/pprof", 200, "/debug/pprof/heap"},
		{secure, "GET /debug/pprof/goroutine?debug=1", 200, "TestRoutes"},
		{secure, "GET /debug/pprof/heap?gc=1", 200, "\x1f\x8b"},
		{secure, "GET /debug/pprof/heap?seconds=5", 400, "snapshot"},
		{secure, "GET /debug/pprof/profile?seconds=0.01", 200, "\x1f\x8b"},
		{secure, "GET /debug/pprof/trace?seconds=0.01", 200, "trace"},
		{secure, "GET /debug/pprof/profile?seconds=301", 400, "at most 300"},
		{secure, "GET /debug/pprof/profile?seconds=NaN", 400, "at most 300"},
		{secure, "GET /debug/pprof/nothing", 404, ""},
		{secure, "GET /debug/controllers/gc/graph", 200, "digraph"},
		{secure, "GET /debug/controllers/gc/nothing", 404, ""},
		{unprofiled, "GET /debug/pprof/heap", 404, ""},
		{unprofiled, "PUT /debug/flags/v 4", 404, ""},
		{plain, "GET /healthz", 200, "ok"},
		{plain, "GET /readyz?verbose", 500, "[-]podgc failed: reason withheld"},
		{plain, "GET /metrics", 404, ""},
		{plain, "GET /debug/controllers/gc/graph", 404, ""},
	} {
		if reply := call(row.port, row.request); reply.Code != row.code || !strings.Contains(reply.Body.String(), row.body) {
			t.Errorf("%.50s: got %d %.400q, want %d %q", row.request, reply.Code, reply.Body, row.code, row.body)
		}
	}
}

func TestPagesHaveStructuredForms(t *testing.T) {
	for accept, want := range map[string]string{
		"application/json;v=v1beta1;g=config.k8s.io;as=Flagz": `{"kind":"Flagz","apiVersion":"config.k8s.io/v1beta1",` +
			`"metadata":{"name":"kube-controller-manager"},"flags":{"v":"2"}}`,
		"application/yaml": "kind: Flagz",
	} {
		request, answer := httptest.NewRequest(http.MethodGet, "/flagz", nil), httptest.NewRecorder()
		request.Header.Set("Accept", accept)
		flagz("kube-controller-manager", map[string]string{"v": "2"})(answer, request)
		if !strings.Contains(answer.Body.String(), want) {
			t.Errorf("%s gives %s", accept, answer.Body)
		}
	}
}
