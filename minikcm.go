// Package minikcm runs Kubernetes' controllers inside another program, such as a test that uses envtest, or a host of many clusters.
//
// [Start] runs the loops that finish deletions, and those that [Loops] names, on any [k8s.io/client-go/rest.Config].
// It has no global state, so several managers can run in one process. To write a loop, see package
// [github.com/minikcm/minikcm/loop]; to add one to the minikcm command, see [github.com/minikcm/minikcm/cmd/app].
package minikcm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/base/panics"
	"github.com/minikcm/minikcm/internal/base/telemetry"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/simulation"
	"github.com/minikcm/minikcm/internal/supervisor"
)

// Manager is a set of loops that [Start] has started.
type Manager struct {
	config     supervisor.Config
	supervisor *supervisor.Supervisor
	simulation *simulation.Simulation // It is nil if nothing is simulated.

	stop context.CancelFunc
	done chan struct{}
	err  error // It is set before done is closed.
}

// Start runs loops in this process until ctx ends or [Manager.Stop] is called, and returns when they are at work.
// By default they are those that finish deletions: the garbage collector, the namespace loop and the protection loops.
//
// With [Lease] it returns sooner, and may stand by. Without that, nothing else may be running the same loops.
// It opens no port, and logs to ctx's logger.
func Start(ctx context.Context, config *rest.Config, opts ...Option) (*Manager, error) {
	m, err := start(ctx, config, opts)
	if err != nil {
		return nil, fmt.Errorf("minikcm: %w", err)
	}
	return m, nil
}

func start(ctx context.Context, config *rest.Config, opts []Option) (*Manager, error) {
	settings, err := apply(opts)
	if err != nil {
		return nil, err
	}
	resolved, err := settings.resolve(config)
	if err != nil {
		return nil, err
	}
	if settings.cluster != "" {
		ctx = klog.NewContext(ctx, klog.FromContext(ctx).WithValues("cluster", settings.cluster))
	}
	for _, warning := range resolved.Warnings {
		klog.FromContext(ctx).Info("Warning: " + warning)
	}
	metrics, err := telemetry.NewClaim(resolved.Metrics)
	if err != nil {
		return nil, err
	}
	resolved.Metrics = metrics

	m := &Manager{config: resolved.Config, done: make(chan struct{})}
	ctx, m.stop = context.WithCancel(ctx)
	wait, err := m.run(ctx, settings.simulation)
	if err != nil {
		m.stop()
		metrics.Release()
		return nil, err
	}
	go func() {
		m.err = wait()
		metrics.Release()
		m.stop()
		close(m.done)
	}()
	if err := panics.Catch(func() error { return m.awaitLoops(ctx) }); err != nil {
		return nil, errors.Join(err, m.Stop())
	}
	return m, nil
}

// run starts the loops, in a simulation unless that is nil. It returns the function that waits for their end.
func (m *Manager) run(ctx context.Context, simulated *simulation.Config) (wait func() error, err error) {
	if simulated == nil {
		m.supervisor, err = supervisor.Start(ctx, m.config)
		return m.supervisor.Wait, err
	}
	m.simulation, err = simulation.Start(ctx, m.config, *simulated)
	if err != nil {
		return nil, err
	}
	m.supervisor, m.config.Clock = m.simulation.Supervisor, m.simulation.Clock
	return m.simulation.Wait, nil
}

// awaitLoops begins with one request of its own, because the informers would wait for ever for an API server that is not there.
func (m *Manager) awaitLoops(ctx context.Context) error {
	if _, err := m.supervisor.Reader().Do(ctx, kube.Request{Method: http.MethodGet, Path: "/version"}); err != nil {
		return fmt.Errorf("reaching the API server: %w", err)
	}
	if m.config.Election != nil {
		return nil // A standby's loops are not at work, and one cache that cannot be filled must not keep a leader from its host.
	}
	return m.supervisor.AwaitLoops(ctx)
}

// Skip moves a simulation's clock forward. It stops at each deadline until the loops have done what is due,
// so one call carries a Job through all its back-offs. It does not wait for other programs, such as the operator under test.
//
// The clock is the whole simulation's and never goes back, so a test that skips should have a simulation of its own.
func (m *Manager) Skip(ctx context.Context, d time.Duration) error {
	if m.simulation == nil {
		return errors.New("minikcm: only a simulation can skip time: start the manager with SimulatedNode or SimulatedNodes")
	}
	if err := m.simulation.Skip(ctx, d); err != nil {
		return fmt.Errorf("minikcm: %w", err)
	}
	return nil
}

// Stop ends the loops, and returns what [Manager.Wait] does. It may be called more than once.
func (m *Manager) Stop() error {
	m.stop()
	return m.Wait()
}

// Wait returns when the loops have ended and no write is in flight. It returns
// an error only if they ended by themselves: the credentials kept being refused, something other than a pass
// panicked, or a [github.com/minikcm/minikcm/loop.Loop.Background] failed.
func (m *Manager) Wait() error {
	<-m.done
	return m.err
}
