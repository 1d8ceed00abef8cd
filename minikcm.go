// Package minikcm runs Kubernetes' controllers inside another program, such as a test that uses envtest.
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

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/base/telemetry"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/supervisor"
	"github.com/minikcm/minikcm/loop"
)

// Manager is a set of loops that [Start] has started.
type Manager struct {
	supervisor *supervisor.Supervisor
	// furnishings are the objects that the running loops put into each namespace.
	furnishings []loop.Ref
	stop        context.CancelFunc
	done        chan struct{}
}

// Start runs loops in this process until ctx ends or [Manager.Stop] is called, and returns when they are at work.
// By default they are those that finish deletions: the garbage collector, the namespace loop and the protection loops.
//
// It takes no Lease and opens no port, so nothing else may be running the same loops. It logs to ctx's logger.
func Start(ctx context.Context, config *rest.Config, opts ...Option) (*Manager, error) {
	m, err := start(ctx, config, opts)
	if err != nil {
		return nil, fmt.Errorf("minikcm: %w", err)
	}
	return m, nil
}

func start(ctx context.Context, config *rest.Config, opts []Option) (*Manager, error) {
	resolved, err := resolve(config, opts)
	if err != nil {
		return nil, err
	}
	for _, warning := range resolved.Warnings {
		klog.FromContext(ctx).Info("Warning: " + warning)
	}
	metrics, err := telemetry.NewClaim(resolved.Metrics)
	if err != nil {
		return nil, err
	}
	resolved.Metrics = metrics

	m := &Manager{furnishings: furnishingsOf(resolved.Loops), done: make(chan struct{})}
	ctx, m.stop = context.WithCancel(ctx)
	m.supervisor, err = startSupervisor(ctx, resolved.Config)
	if err != nil {
		m.stop()
		metrics.Release()
		return nil, err
	}
	go func() {
		<-m.supervisor.Done()
		metrics.Release()
		m.stop()
		close(m.done)
	}()
	if err := m.awaitLoops(ctx); err != nil {
		return nil, errors.Join(err, m.Stop())
	}
	return m, nil
}

// startSupervisor turns the one panic that a caller can cause, a clash of names in its registry, into an error.
func startSupervisor(ctx context.Context, config supervisor.Config) (s *supervisor.Supervisor, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("registering metrics (prometheus.WrapRegistererWithPrefix avoids a clash of names): %v", cause)
		}
	}()
	return supervisor.Start(ctx, config)
}

// awaitLoops begins with one request of its own, because the informers would wait for ever for an API server that is not there.
func (m *Manager) awaitLoops(ctx context.Context) error {
	if _, err := m.supervisor.Reader().Do(ctx, kube.Request{Method: http.MethodGet, Path: "/version"}); err != nil {
		return fmt.Errorf("reaching the API server: %w", err)
	}
	return m.supervisor.AwaitLoops(ctx)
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
	return m.supervisor.Wait()
}
