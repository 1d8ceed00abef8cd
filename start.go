package minikcm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/minikcm/minikcm/internal/base/telemetry"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/simulation"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/meta"
	"github.com/minikcm/minikcm/options"
)

// An Option changes what [Start] does.
type Option func(*settings)

type settings struct {
	loops, flags []string
	extra        []loop.Spec
	settle       time.Duration
	clock        loop.Clock
	metrics      prometheus.Registerer
}

// defaultLoops finish what a test deletes, and never fight a test that sets statuses by hand.
// The API server puts a protection finalizer on each claim, volume and attributes class, and only their loops take it off.
var defaultLoops = []string{"garbagecollector", "namespace", "pvc-protection", "pv-protection", "volumeattributesclass-protection-controller"}

// Loops adds built-in loops to the default ones, by the names that --controllers takes: "deployment",
// "*" for all that the command runs by default, or "-namespace" to leave one out.
func Loops(names ...string) Option {
	return func(s *settings) { s.loops = append(s.loops, names...) }
}

// Add runs loops of the caller's own.
func Add(specs ...loop.Spec) Option {
	return func(s *settings) { s.extra = append(s.extra, specs...) }
}

// SimulatedNode stands in for the scheduler and a kubelet. It registers the Node "minikcm", binds pods to it,
// makes them ready, and finishes their deletion. It runs no container, and leaves a running pod's status to the test.
// It never touches another node's pods, and beside real kubelets it takes only the pods that ask for its node.
func SimulatedNode() Option { return Add(loop.Spec{Name: "simulated-node", Setup: simulation.Setup}) }

// Flags sets up the loops with the command's flags, such as "--service-account-private-key-file=sa.key".
// Those for the kubeconfig, the Lease and the ports have no effect.
func Flags(flags ...string) Option {
	return func(s *settings) { s.flags = append(s.flags, flags...) }
}

// Clock gives the loops their time, so that a test can step past a deadline. Retries, batching
// and the API server's own timestamps keep to the real clock, so start a fake one at the present.
func Clock(c loop.Clock) Option { return func(s *settings) { s.clock = c } }

// Metrics registers the manager's metrics until it stops. A registry serves one manager at a time. Some names are
// also controller-runtime's, so wrap its registry in [prometheus.WrapRegistererWithPrefix].
func Metrics(r prometheus.Registerer) Option { return func(s *settings) { s.metrics = r } }

// NamespaceSettle delays the emptying of a deleted namespace. With several API servers, give
// them 5 seconds to stop admitting content, as the command does.
func NamespaceSettle(d time.Duration) Option { return func(s *settings) { s.settle = d } }

// Manager is a set of loops that [Start] has started.
type Manager struct {
	reader *kube.Client
	loops  []loop.Spec
	stop   context.CancelFunc
	done   chan struct{}
	err    error
}

// Start runs loops in this process until ctx ends or [Manager.Stop] is called, and returns when they are at work.
// By default they are those that finish deletions: the garbage collector, the namespace loop and the protection loops of storage.
//
// It takes no Lease and opens no port, so nothing else may be running the same loops. It logs to ctx's logger.
func Start(ctx context.Context, config *rest.Config, opts ...Option) (*Manager, error) {
	if config == nil {
		return nil, errors.New("minikcm: the rest.Config is nil")
	}
	config, hangUp := withOwnConnections(config)
	p, err := newGuest(ctx, config, opts)
	if err != nil {
		return nil, fmt.Errorf("minikcm: %w", err)
	}
	metrics, err := telemetry.NewClaim(p.metrics)
	if err != nil {
		return nil, fmt.Errorf("minikcm: %w", err)
	}
	p.metrics = metrics
	first, err := p.firstSession(ctx)
	if err != nil {
		metrics.Release()
		return nil, fmt.Errorf("minikcm: %w", err)
	}
	m := &Manager{reader: first.cluster.Unfenced("embedded"), loops: p.config.Loops, done: make(chan struct{})}
	ctx, m.stop = context.WithCancel(ctx)
	go func() {
		defer close(m.done)
		defer m.stop()
		defer hangUp()
		defer metrics.Release()
		m.err = p.run(ctx, first)
	}()
	if _, err = m.reader.Do(ctx, kube.Request{Method: http.MethodGet, Path: "/version"}); err != nil {
		err = fmt.Errorf("reaching the API server: %w", err)
	} else {
		err = first.manager.AwaitLoops(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("minikcm: %w", errors.Join(err, m.Stop()))
	}
	return m, nil
}

// withOwnConnections keeps client-go from sharing the caller's connections, so that all can be closed, idle or not.
func withOwnConnections(config *rest.Config) (own *rest.Config, hangUp func()) {
	own = rest.CopyConfig(config)
	if own.Dial == nil {
		own.Dial = (&net.Dialer{Timeout: 30 * time.Second}).DialContext
	}
	dialer := connrotation.NewDialer(own.Dial)
	var over atomic.Bool
	own.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if over.Load() { // a dial outlasts the request that began it
			dialer.CloseAll()
		}
		return conn, err
	}
	return own, func() {
		over.Store(true)
		dialer.CloseAll()
	}
}

// firstSession turns the one panic that a caller can cause, a clash in its registry, into an error.
func (p *process) firstSession(ctx context.Context) (s *session, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("registering metrics (prometheus.WrapRegistererWithPrefix avoids a clash of names): %v", cause)
		}
	}()
	return p.newSession(ctx, nil)
}

func newGuest(ctx context.Context, config *rest.Config, opts []Option) (*process, error) {
	s := settings{clock: clock.RealClock{}, metrics: prometheus.NewRegistry()}
	for _, apply := range opts {
		if apply == nil {
			return nil, errors.New("an Option is nil")
		}
		apply(&s)
	}
	if s.clock == nil || s.metrics == nil {
		return nil, errors.New("the clock and the metrics registry may not be nil")
	}
	names := slices.Concat(s.loops, defaultLoops) // the first mention decides
	for _, spec := range s.extra {
		if spec.Name == "" || spec.Setup == nil {
			return nil, fmt.Errorf("the loop %q needs a Name and a Setup", spec.Name)
		}
		names = append(names, spec.Name)
	}
	resolved, err := options.New(s.extra...).Guest(config, s.settle, append(s.flags, "--controllers="+strings.Join(names, ",")))
	if err != nil {
		return nil, err
	}
	for _, warning := range resolved.Warnings {
		klog.FromContext(ctx).Info("Warning: " + warning)
	}
	return &process{config: resolved, metrics: s.metrics, clock: s.clock, guest: true}, nil
}

// Stop ends the loops, and returns what [Manager.Wait] does. It may be called more than once.
func (m *Manager) Stop() error {
	m.stop()
	return m.Wait()
}

// Wait returns when the loops have ended and no write is in flight. It returns
// an error only if they ended by themselves, because the credentials kept being refused or a [loop.Loop.Background] failed.
func (m *Manager) Wait() error {
	<-m.done
	return m.err
}

// furnishings are what loops put into each namespace, by loop.
var furnishings = map[string]kube.Target{
	"serviceaccount-controller":                {API: kube.ServiceAccounts, Name: "default"},
	"root-ca-certificate-publisher-controller": {API: meta.API{Version: "v1", Resource: "configmaps", Namespaced: true}, Name: "kube-root-ca.crt"},
}

// WaitForNamespace returns when a namespace is usable: it exists, and has the default ServiceAccount and
// the root CA's ConfigMap if the loops that make those are running. One that is being deleted is an error.
func (m *Manager) WaitForNamespace(ctx context.Context, name string) error {
	const period = 10 * time.Millisecond
	for {
		final, err := m.checkNamespace(ctx, name)
		if err == nil {
			return nil
		}
		if final || !timing.Sleep(ctx, period) {
			return fmt.Errorf("minikcm: the namespace %q is not usable: %w", name, errors.Join(err, ctx.Err()))
		}
	}
}

func (m *Manager) checkNamespace(ctx context.Context, name string) (final bool, err error) {
	select {
	case <-m.done:
		return true, errors.New("the manager has stopped")
	default:
	}
	if name == "" {
		return true, errors.New("it has no name")
	}
	ns, err := kube.Exchange[corev1.Namespace](ctx, m.reader, http.MethodGet, kube.Target{API: meta.API{Version: "v1", Resource: "namespaces"}, Name: name}, nil)
	if err == nil && loop.Terminating(ns) {
		return true, errors.New("it is being deleted")
	}
	for _, l := range m.loops {
		if target, furnishes := furnishings[l.Name]; furnishes && err == nil {
			target.Namespace = name
			_, err = kube.Exchange[metav1.PartialObjectMetadata](ctx, m.reader, http.MethodGet, target, nil)
		}
	}
	return false, err
}
