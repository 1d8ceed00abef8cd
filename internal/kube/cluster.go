// Package kube speaks to the API server over client-go's transport.
//
// It stands in for client-go's clientsets, which link every API type and decode a list
// whole. Here a response is decoded one object at a time, bodies are never logged, and
// each write meets the leader's fence and a bound on writes in flight.
package kube

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/minikcm/minikcm/internal/base/telemetry"
	"github.com/minikcm/minikcm/internal/base/version"
)

// Options says how loops use a cluster.
type Options struct {
	// Component is the program that this process stands in for. If it is empty, that is kube-controller-manager.
	Component string
	// UseServiceAccounts makes each loop act as its own account in kube-system.
	UseServiceAccounts bool
	// QPS and Burst limit each loop's requests, unless QPS is 0.
	QPS   float32
	Burst int
	// Fence returns an error while this process may not write. It may be nil.
	Fence func() error
	// ReadOnly refuses every write, even of a client that is otherwise unfenced.
	ReadOnly bool
	// Metrics receives the rest_client_* series.
	Metrics prometheus.Registerer
}

// Cluster is a connection to one API server.
type Cluster struct {
	options  Options
	base     *url.URL
	jsonOnly bool
	// A client certificate outranks a token, so tokens need a connection without one.
	own, bearer *http.Client
	// Urgent loops and events have gates of their own, so that they neither wait for the others nor hold them up.
	writes, urgentWrites, events, reads, urgentReads *gate
	life                                             context.Context
	end                                              context.CancelFunc
	requests                                         *prometheus.CounterVec
	latency                                          *prometheus.HistogramVec
	overtaken                                        sync.Map // the Selections whose last list ran out of pages

	mu           sync.Mutex
	accounts     map[string]*account
	refusedSince time.Time
	accepted     bool
}

// Connect prepares a connection. It sends nothing.
func Connect(config *rest.Config, o Options) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.Timeout = 0 // A timeout would cut watches short.
	config.DisableCompression = true
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("reading the API server's address: %w", err)
	}
	c := &Cluster{options: o, base: base, jsonOnly: config.ContentType == JSON, accounts: map[string]*account{}}
	c.writes, c.urgentWrites, c.events = newGate(false), newGate(false), newGate(false)
	c.reads, c.urgentReads = newGate(true), newGate(true)
	c.own, err = httpClient(config)
	if err != nil {
		return nil, err
	}
	c.bearer, err = httpClient(rest.AnonymousClientConfig(config))
	if err != nil {
		return nil, err
	}
	c.life, c.end = context.WithCancel(context.Background())
	c.requests = telemetry.Counter(o.Metrics, "rest_client_requests_total",
		"Requests to the API server, by status code, method and host.", "code", "method", "host")
	c.latency = telemetry.Histogram(o.Metrics, "rest_client_request_duration_seconds",
		"Time until the API server began to answer, by verb and host.",
		[]float64{0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60}, "verb", "host")
	return c, nil
}

func httpClient(config *rest.Config) (*http.Client, error) {
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("preparing the connection to the API server: %w", err)
	}
	// An aggregated API could otherwise send a token elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: transport, CheckRedirect: stay}, nil
}

// Component names the program that this process stands in for.
func (c *Cluster) Component() string { return cmp.Or(c.options.Component, version.Manager) }

// AbandonWrites cancels the loops' writes in flight, which the API server then gives up on unless it is storing them already.
func (c *Cluster) AbandonWrites() { c.end() }

// Close abandons the writes in flight and drops idle connections.
func (c *Cluster) Close() {
	c.end()
	utilnet.CloseIdleConnectionsFor(c.own.Transport)
	utilnet.CloseIdleConnectionsFor(c.bearer.Transport)
}

// Unfenced returns a client with the kubeconfig's identity that meets no fence and no limit.
// It is for caches, reviews and the Lease.
func (c *Cluster) Unfenced(purpose string) *Client {
	return &Client{cluster: c, purpose: purpose}
}

// ForLoop returns a loop's two clients, which share its rate limit: one with the loop's
// account, if it has one and accounts are in use, and one with the kubeconfig's identity.
// An urgent loop's requests never wait behind those of others.
func (c *Cluster) ForLoop(name, accountName string, urgent bool) (asLoop, asManager *Client) {
	asManager = &Client{cluster: c, purpose: name, fence: c.options.Fence, writes: c.writes, reads: c.reads}
	if urgent {
		asManager.writes, asManager.reads = c.urgentWrites, c.urgentReads
	}
	if c.options.QPS > 0 {
		asManager.rate = rate.NewLimiter(rate.Limit(c.options.QPS), max(c.options.Burst, 1))
	}
	if !c.options.UseServiceAccounts || accountName == "" {
		return asManager, asManager
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.accounts[accountName] == nil {
		issuer := &Client{cluster: c, purpose: "tokens", fence: c.options.Fence}
		c.accounts[accountName] = &account{name: accountName, issuer: issuer}
	}
	asLoop = new(*asManager)
	asLoop.account = c.accounts[accountName]
	return asLoop, asManager
}

// Refusal says for how long every request of the kubeconfig's identity has met 401, or a server that its CA
// does not vouch for, and whether that identity was ever accepted.
func (c *Cluster) Refusal() (lasted time.Duration, everAccepted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refusedSince.IsZero() {
		return 0, c.accepted
	}
	return time.Since(c.refusedSince), c.accepted
}

// noteFailure tells a server that is away, and is waited for, from one whose CA has been replaced.
func (c *Cluster) noteFailure(err error) {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		c.noteAnswer(http.StatusUnauthorized)
	} else {
		c.noteAnswer(http.StatusServiceUnavailable)
	}
}

func (c *Cluster) noteAnswer(code int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case code < http.StatusBadRequest:
		c.refusedSince, c.accepted = time.Time{}, true
	case code != http.StatusUnauthorized:
		c.refusedSince = time.Time{}
	case c.refusedSince.IsZero():
		c.refusedSince = time.Now()
	}
}
