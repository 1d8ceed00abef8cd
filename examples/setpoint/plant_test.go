package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/minikcm/minikcm/examples/testbed"
)

// plant is the system under control: a Deployment whose pods share a load, and agents that use all of their limit.
type plant struct {
	cluster   *testbed.Cluster
	abandoned time.Time // the time of one series' last sample

	mu       sync.Mutex
	load     float64
	fault    string  // "", or the reason that the loop should give
	replicas []int32 // each scale that the Deployment has had under this load
}

func (p *plant) set(load float64, fault string) (replicas []int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	replicas, p.replicas, p.load, p.fault = p.replicas, nil, load, fault
	return replicas
}

func (p *plant) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	read := func(object, template string) float64 {
		text, err := p.cluster.Read(r.Context(), object, template)
		if err != nil {
			panic(http.ErrAbortHandler) // fails this scrape
		}
		n, _ := strconv.ParseFloat(text, 64) // what is not there yet counts as 0
		return n
	}
	replicas, limit := read("deployments.apps/default/web", "{.spec.replicas}"), read("configmaps/default/agents", "{.data.limit}")
	p.mu.Lock()
	defer p.mu.Unlock()
	p.replicas = slices.Compact(append(p.replicas, int32(replicas)))
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	fmt.Fprintln(w, "agent_requests", limit*10)
	fmt.Fprintln(w, "abandoned_load", 900, p.abandoned.UnixMilli())
	switch p.fault {
	case "":
		fmt.Fprintln(w, "load_per_pod", p.load/replicas)
	case "SignalNotANumber":
		fmt.Fprintln(w, "load_per_pod NaN")
	}
}

// startPrometheus has a real Prometheus scrape the plant, and returns its URL.
func startPrometheus(t *testing.T, program string, p *plant) (url string, stop func()) {
	exporter, address := httptest.NewServer(p), testbed.Address(t)
	t.Cleanup(exporter.Close)
	config := fmt.Appendf(nil, "scrape_configs: [{job_name: plant, scrape_interval: 200ms, static_configs: [{targets: [%q]}]}]", exporter.Listener.Addr())
	return "http://" + address, testbed.Spawn(t, exec.Command(program, "--log.level=error",
		"--config.file="+testbed.File(t, config), "--storage.tsdb.path="+t.TempDir(), "--web.listen-address="+address))
}
