package inspect

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/minikcm/minikcm/internal/base/pemfile"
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

// Check refuses an address or a pair of flags that cannot be meant.
func (p Port) Check() error {
	if p.Address == "" {
		return nil
	}
	if p.Insecure && p.CAFile != "" {
		return errors.New("--manager-ca-file and --insecure-skip-tls-verify exclude each other")
	}
	address, err := url.Parse(p.url())
	if err != nil || address.Scheme != "https" || address.Host == "" || address.User != nil {
		return errors.New("--manager: it must be an https URL without a user or password, such as https://127.0.0.1:10257")
	}
	return nil
}

func (p Port) url() string {
	if strings.Contains(p.Address, "://") {
		return p.Address
	}
	return "https://" + p.Address
}

// config turns the cluster's configuration into one for the port.
func (p Port) config(cluster *rest.Config) (*rest.Config, error) {
	if err := p.Check(); err != nil {
		return nil, err
	}
	config := rest.CopyConfig(cluster)
	switch {
	case p.Insecure:
		// Whoever answers could replay a token or a password at the API server. A client certificate
		// is safe to show, because the handshake proves the key without revealing it.
		config = rest.AnonymousClientConfig(cluster)
		config.TLSClientConfig = rest.TLSClientConfig{
			CertFile: cluster.CertFile, CertData: cluster.CertData, KeyFile: cluster.KeyFile, KeyData: cluster.KeyData,
		}
	case p.CAFile != "":
		text, err := pemfile.Read(p.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--manager-ca-file: %w", err)
		}
		if _, err := pemfile.Certificates(text); err != nil {
			return nil, fmt.Errorf("--manager-ca-file: %s: %w", p.CAFile, err)
		}
		config.CAFile, config.CAData = "", text
	}
	config.Host, config.ServerName, config.Insecure = p.url(), "", p.Insecure
	return config, nil
}

func (c *Cluster) scrape(ctx context.Context, port Port) ([]byte, error) {
	const verify = "give --manager-ca-file the CA of the port's certificate, or kube-controller-manager.crt from the manager's --cert-dir"
	config, err := port.config(c.Config)
	if err != nil {
		return nil, err
	}
	connection, err := kube.Connect(config, kube.Options{ReadOnly: true, Metrics: prometheus.NewRegistry()})
	if err != nil {
		return nil, err
	}
	defer connection.Close()
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	reply, err := connection.Unfenced("status").Do(ctx, kube.Request{Method: http.MethodGet, Path: "/metrics", Accept: "text/plain"})
	if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); unverified {
		return nil, fmt.Errorf("%w; %s", err, verify)
	}
	if port.Insecure && (apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)) {
		return nil, fmt.Errorf("%w; --insecure-skip-tls-verify sends only a client certificate. To use a token, %s", err, verify)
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
	// Of the passes, byLoop takes only those that failed.
	byLoop := func(family string) map[string]float64 {
		values := map[string]float64{}
		for _, series := range families[family].GetMetric() {
			labels := map[string]string{}
			for _, pair := range series.GetLabel() {
				labels[pair.GetName()] = pair.GetValue()
			}
			if result := labels["result"]; result == "" || result == "error" {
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
			last = when(state.LastPass, s.Now)
		}
		s.line(plain, row, state.Name, state.Queued, state.Errors, last)
	}
}
