// Package supervisor runs one cluster's loops for as long as a process or a test wants them.
//
// It works in sessions. A session has one set of credentials, connections and caches, and one term as leader at most.
// When any of those can no longer be trusted, the supervisor ends the session and begins another.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/base/panics"
	"github.com/minikcm/minikcm/internal/base/telemetry"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/host"
	"github.com/minikcm/minikcm/internal/runtime/informer"
	"github.com/minikcm/minikcm/leaderelection"
	"github.com/minikcm/minikcm/loop"
)

// pauseBetweenSessions keeps a fault that ends every session from becoming a flood of lists.
const pauseBetweenSessions = time.Second

// Config says which loops to run, and how to reach their cluster.
type Config struct {
	// Component is the program that the process stands in for. If it is empty, that is kube-controller-manager.
	Component string
	// REST is called at the start of each session, so that renewed credentials are picked up.
	REST func() (*rest.Config, error)
	// WarnOfExpiry logs an error each day once the client certificate is about to expire.
	WarnOfExpiry bool
	// UseServiceAccounts makes each loop write as its own account in kube-system.
	UseServiceAccounts bool
	// QPS and Burst limit each loop's requests. Both are 0 for no limit.
	QPS   float32
	Burst int
	// Loops are the loops to run. Each has a Setup.
	Loops []loop.Spec
	// Election is nil if the loops run without a Lease.
	Election *leaderelection.Config

	Clock   loop.Clock
	Metrics prometheus.Registerer
}

// Supervisor is a running set of loops. Its methods are safe for concurrent use.
type Supervisor struct {
	config   Config
	rebuilds *prometheus.CounterVec
	// latest is the session that runs. Between two sessions, it is the one that has ended.
	latest atomic.Pointer[session]

	done chan struct{}
	err  error // It is set before done is closed.
}

// Start runs the loops until ctx ends. It sends no request before it returns, so its errors are those of the configuration.
func Start(ctx context.Context, config Config) (_ *Supervisor, err error) {
	// The one panic that a caller can cause is a clash of names in its registry.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("registering metrics (prometheus.WrapRegistererWithPrefix avoids a clash of names): %v", cause)
		}
	}()
	s := &Supervisor{config: config, done: make(chan struct{})}
	s.rebuilds = telemetry.Counter(config.Metrics, "minikcm_rebuilds_total", "Times that the manager started afresh, by cause.", "reason")
	// Each series begins at 0, so that an alert on its increase sees the first rebuild.
	for _, reason := range []string{leaseLost, restored, credentialsRefused} {
		s.rebuilds.WithLabelValues(reason)
	}
	first, err := newSession(ctx, config, nil)
	if err != nil {
		return nil, err
	}
	s.latest.Store(first)
	go func() {
		defer close(s.done)
		s.err = panics.Catch(func() error { return s.runSessions(ctx, first) })
	}()
	return s, nil
}

// Done is closed when the loops have ended for good, and no write is in flight.
func (s *Supervisor) Done() <-chan struct{} { return s.done }

// Wait blocks until Done is closed. The supervisor outlasts an API server that is away, the loss
// of the Lease and a restore of etcd, so an error is something that needs an operator.
func (s *Supervisor) Wait() error {
	<-s.done
	return s.err
}

// AwaitLoops waits until every loop is at work. It fails when ctx or the supervisor ends, or as soon as a list or a watch is refused.
func (s *Supervisor) AwaitLoops(ctx context.Context) error {
	for {
		err := s.latest.Load().manager.AwaitLoops(ctx)
		if ctx.Err() != nil || !errors.Is(err, context.Canceled) {
			return err
		}
		select { // The session has ended, and another may follow.
		case <-s.done:
			return err
		case <-time.After(pauseBetweenSessions):
		}
	}
}

// Leading reports whether the loops may write.
func (s *Supervisor) Leading() bool {
	current := s.latest.Load()
	return !current.ended.Load() && current.fence() == nil
}

// Manager returns the latest session's manager. It works only until its session ends, so ask for it anew each time.
func (s *Supervisor) Manager() host.Manager { return s.latest.Load().manager }

// Reader returns a client for reads. It works only until its session ends, so ask for it anew each time.
func (s *Supervisor) Reader() *kube.Client { return s.latest.Load().cluster.Unfenced("embedded") }

// These are the values of the label "reason" of minikcm_rebuilds_total.
const (
	leaseLost          = "lease_lost"
	restored           = "restore"
	credentialsRefused = "credentials"
)

func (s *Supervisor) runSessions(ctx context.Context, current *session) error {
	logger := klog.FromContext(ctx)
	rebuild := func(reason string, cause error) {
		s.rebuilds.WithLabelValues(reason).Inc()
		logger.Error(cause, "Stopped all loops, and starting afresh")
	}
	credentialsWereReread := false
	for {
		err := current.run(ctx)
		_, everAccepted := current.cluster.Refusal()
		switch {
		case errors.As(err, new(loopFailure)), errors.Is(err, panics.Err):
			return err
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, errSteppedDown):
			logger.Info("Stepped down", "cause", err)
		case errors.Is(err, leaderelection.ErrNotLeader):
			rebuild(leaseLost, err)
		case errors.Is(err, informer.ErrRestored):
			rebuild(restored, err)
		case errors.Is(err, errRefused) && (everAccepted || !credentialsWereReread):
			// The kubeconfig may have been renewed. If what it holds now is never accepted either, the process ends.
			credentialsWereReread = true
			rebuild(credentialsRefused, err)
		default:
			return err
		}
		if !timing.Sleep(ctx, pauseBetweenSessions) {
			return nil
		}
		current, err = newSession(ctx, s.config, current.manager)
		if err != nil {
			return err
		}
		s.latest.Store(current)
	}
}
