package serving

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// A Check is one named part of a probe's answer. It passes if Err is nil.
// Anybody can read its name and whether it passes, but only an authorized caller can read Err.
type Check struct {
	Name string
	Err  error
}

// probes answers /healthz, /livez and /readyz, and reports them as metrics.
type probes struct {
	sources map[string]func() []Check
	state   *prometheus.Desc
	results *prometheus.CounterVec
	metrics *prometheus.Registry
}

func newProbes(sources Sources) *probes {
	p := &probes{
		sources: map[string]func() []Check{"healthz": sources.Live, "livez": sources.Live, "readyz": sources.Ready},
		state:   prometheus.NewDesc("kubernetes_healthcheck", "Whether a check passes now.", []string{"name", "type"}, nil),
		results: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "kubernetes_healthchecks_total", Help: "Checks made for probes, by outcome.",
		}, []string{"name", "type", "status"}),
		metrics: prometheus.NewRegistry(),
	}
	p.metrics.MustRegister(p, p.results)
	return p
}

func (p *probes) checks(probe string) []Check {
	if source := p.sources[probe]; source != nil {
		return slices.Clone(source())
	}
	return nil
}

// Describe implements prometheus.Collector.
func (p *probes) Describe(out chan<- *prometheus.Desc) { out <- p.state }

// Collect checks afresh, so that an alert on readiness works where nothing probes /readyz.
func (p *probes) Collect(out chan<- prometheus.Metric) {
	for probe := range p.sources {
		for _, check := range p.checks(probe) {
			passes := 0.0
			if check.Err == nil {
				passes = 1
			}
			out <- prometheus.MustNewConstMetric(p.state, prometheus.GaugeValue, passes, check.Name, probe)
		}
	}
}

// handler serves /PROBE and /PROBE/CHECK. It is nil for any other path.
func (p *probes) handler(path string, mayReadReasons disclosure) http.Handler {
	probe, only, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	if _, known := p.sources[probe]; !known {
		return nil
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		checks := slices.DeleteFunc(p.checks(probe), func(c Check) bool {
			return only != "" && c.Name != only || slices.Contains(query["exclude"], c.Name)
		})
		if only != "" && len(checks) == 0 {
			refuse(w, http.StatusNotFound, "there is no such check")
			return
		}
		failing := slices.ContainsFunc(checks, func(c Check) bool { return c.Err != nil })
		report, passed := p.report(probe, checks, failing && query.Has("verbose") && mayReadReasons())
		switch {
		case !passed:
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprintf(w, "%s%s check failed\n", report, probe)
		case query.Has("verbose"):
			fmt.Fprintf(w, "%s%s check passed\n", report, probe)
		default:
			fmt.Fprint(w, "ok")
		}
	})
}

// report counts the outcomes, and lists them in the format of Kubernetes' other components.
func (p *probes) report(probe string, checks []Check, explain bool) (string, bool) {
	var lines strings.Builder
	passed := true
	for _, check := range checks {
		if check.Err == nil {
			p.results.WithLabelValues(check.Name, probe, "success").Inc()
			fmt.Fprintf(&lines, "[+]%s ok\n", check.Name)
			continue
		}
		p.results.WithLabelValues(check.Name, probe, "error").Inc()
		passed = false
		reason := "reason withheld"
		if explain { // The reason stays on one line, so that an error's text cannot pose as another check.
			reason = strings.Join(strings.Fields(check.Err.Error()), " ")
		}
		fmt.Fprintf(&lines, "[-]%s failed: %s\n", check.Name, reason)
	}
	return lines.String(), passed
}

// startTime lets a scraper of /metrics/slis tell when the counters began.
func startTime() prometheus.Gatherer {
	gauge := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "process_start_time_seconds", Help: "When the process began to serve, in seconds since 1970.",
	})
	gauge.Set(float64(time.Now().Unix()))
	registry := prometheus.NewRegistry()
	registry.MustRegister(gauge)
	return registry
}
