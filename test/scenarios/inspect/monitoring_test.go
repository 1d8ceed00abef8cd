package inspect

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/programs"
	"github.com/minikcm/minikcm/test/scene"
)

// selector matches a series in a query, with its labels.
var selector = regexp.MustCompile(`\b(up|(?:minikcm|node|rest|leader|kubernetes|workqueue|process)_\w+)(\{[^}]*\})?`)

func TestMonitoring(t *testing.T) {
	lab.BeyondUpstream(t)
	c := scene.Private(t)
	bin, folder := lab.OK(programs.FindPrometheus(t.Context(), os.Stderr))(t), filepath.Join(lab.Root(), "manifests", "monitoring")
	if out, err := exec.Command(filepath.Join(bin, "promtool"), "test", "rules", filepath.Join(folder, "alerts_test.yaml")).CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, out)
	}

	c.Nodes.AddThree()
	crd := scene.NewCRD(t, c, "example.com", "Widget")
	scene.Named(t, c, "default", "example.com/v1", "Widget", "unreadable")
	scene.MakeUnlistable(t, c, crd)
	manager := c.Manage(t, "--leader-elect=true", "--deletion-brake=hold")
	crt, key := c.CA.Issue("scraper", "system:monitoring")
	config := c.Write("prometheus.yaml", fmt.Appendf(nil, `
global: {scrape_interval: 1s}
scrape_configs:
- job_name: kube-controller-manager
  scheme: https
  tls_config: {cert_file: %q, key_file: %q, insecure_skip_verify: true}
  static_configs: [{targets: [%q]}, {targets: [%[3]q], labels: {__metrics_path__: /metrics/slis, path: slis}}]
`, c.Write("scraper.crt", crt), c.Write("scraper.key", key), strings.TrimPrefix(manager.URL, "https://")))
	address := fmt.Sprint("127.0.0.1:", lab.FreePort())
	c.Run(filepath.Join(bin, "prometheus"), "--config.file="+config, "--storage.tsdb.path="+c.Path("tsdb"), "--web.listen-address="+address)

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	var alerts struct {
		Groups []struct{ Rules []struct{ Expr string } }
	}
	lab.Must(t, json.Unmarshal(lab.OK(os.ReadFile(filepath.Join(folder, "dashboard.json")))(t), &dashboard))
	lab.Must(t, yaml.Unmarshal(lab.OK(os.ReadFile(filepath.Join(folder, "alerts.yaml")))(t), &alerts))
	for _, panel := range dashboard.Panels {
		lab.Eventually(t, "each panel has data", answers(address, panel.Targets[0].Expr, 1))
	}
	for _, rule := range alerts.Groups[0].Rules {
		lab.Must(t, answers(address, rule.Expr, 0)())
		// An alert on a series that does not exist would be silent too.
		series := selector.FindString(strings.ReplaceAll(rule.Expr, "401|", "200|"))
		lab.Eventually(t, "each alert's series exists", answers(address, series, 1))
	}

	t.Run("healthy rollouts count no failed pass", func(t *testing.T) {
		ns := c.Namespace(t)
		before := failedPasses(t, c, manager)
		web := scene.Create(t, c, ns, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 8, selector: {matchLabels: {app: web}},
			template: {metadata: {labels: {app: web}}, spec: {nodeName: node-0, containers: [{name: app, image: app}]}}}}`)
		for i := range 5 {
			web.Patch(t, "spec: {template: {metadata: {annotations: {round: '%d'}}}}", i)
			c.Do(t, ns, "rollout", "status", "deployment/web", "--timeout=2m")
		}
		if after := failedPasses(t, c, manager); after != before {
			t.Errorf("the failed passes went from\n%s\nto\n%s", before, after)
		}
	})
}

func failedPasses(t *testing.T, c *lab.Cluster, m *lab.Manager) string {
	series := regexp.MustCompile(`minikcm_loop_passes_total\{.*result="error"\} .*`).FindAllString(string(lab.OK(c.Page(m, "/metrics"))(t)), -1)
	lab.Must(t, lab.Want(len(series) > 0, "no series of failed passes"))
	return strings.Join(series, "\n")
}

// answers checks that Prometheus runs a query, and finds at least some series.
func answers(address, query string, atLeast int) func() error {
	return func() error {
		response, err := http.PostForm("http://"+address+"/api/v1/query", url.Values{"query": {query}})
		if err != nil {
			return err
		}
		defer response.Body.Close()
		var answer struct {
			Status, Error string
			Data          struct{ Result []json.RawMessage }
		}
		if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
			return err
		}
		return lab.Want(answer.Status == "success" && len(answer.Data.Result) >= atLeast, "%d series for %s %s", len(answer.Data.Result),
			query, answer.Error)
	}
}
