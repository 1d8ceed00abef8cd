package inspect

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/client-go/rest"

	"github.com/minikcm/minikcm/internal/kube"
)

// Port says where a manager's secure port is, and how to trust it. The zero Port is none.
type Port struct {
	Address  string
	CAFile   string
	Insecure bool
}

// LoopState is what a running manager's metrics say of one loop.
type LoopState struct {
	Name     string    `json:"name"`
	Queued   int       `json:"queued"`
	Errors   int       `json:"errors"`
	LastPass time.Time `json:"lastPass,omitzero"`
}

func (c *Cluster) scrape(ctx context.Context, port Port) ([]byte, error) {
	config := rest.CopyConfig(c.Config)
	config.Host, config.ServerName, config.Insecure = "https://"+strings.TrimPrefix(port.Address, "https://"), "", port.Insecure
	if port.Insecure {
		config.CAFile, config.CAData = "", nil
	} else if port.CAFile != "" {
		config.CAFile, config.CAData = port.CAFile, nil
	}
	connection, err := kube.Connect(config, kube.Options{ReadOnly: true, Metrics: prometheus.NewRegistry()})
	if err != nil {
		return nil, err
	}
	defer connection.Close()
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	reply, err := connection.Unfenced("status").Do(ctx, kube.Request{Method: http.MethodGet, Path: "/metrics", Accept: "text/plain"})
	if err != nil && strings.Contains(err.Error(), "x509") {
		return nil, fmt.Errorf("%w; give --manager-ca-file or, for a self-signed certificate, --insecure-skip-tls-verify", err)
	}
	return reply.Body, err
}

func (c *Cluster) loopStates(ctx context.Context, port Port) (states []LoopState, err error) {
	text, err := c.scrape(ctx, port)
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	// byLoop leaves out the series of passes that succeeded.
	byLoop := func(family string) map[string]float64 {
		values := map[string]float64{}
		for _, series := range families[family].GetMetric() {
			labels := map[string]string{}
			for _, pair := range series.GetLabel() {
				labels[pair.GetName()] = pair.GetValue()
			}
			if labels["result"] != "success" {
				values[labels["loop"]] = series.GetGauge().GetValue() + series.GetCounter().GetValue()
			}
		}
		return values
	}
	failures, lastPasses := byLoop("minikcm_loop_passes_total"), byLoop("minikcm_loop_last_pass_timestamp_seconds")
	for name, depth := range byLoop("minikcm_loop_queue_depth") {
		state := LoopState{Name: name, Queued: int(depth), Errors: int(failures[name])}
		if at := lastPasses[name]; at > 0 {
			state.LastPass = time.Unix(int64(at), 0)
		}
		states = append(states, state)
	}
	if len(states) == 0 {
		return nil, errors.New("they name no loop; only minikcm's do")
	}
	slices.SortFunc(states, func(a, b LoopState) int { return cmp.Compare(a.Name, b.Name) })
	return states, nil
}

func printLoops(s *Screen, states []LoopState) {
	const row = "%-48s %6v %6v  %s"
	if len(states) > 0 {
		s.section(heading, fmt.Sprintf(row, "LOOP", "QUEUED", "ERRORS", "LAST PASS"))
	}
	for _, state := range states {
		last := "none"
		if !state.LastPass.IsZero() {
			last = when(state.LastPass)
		}
		s.line(plain, row, state.Name, state.Queued, state.Errors, last)
	}
}
