package supervisor

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/minikcm/minikcm/internal/base/panics"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/host"
	"github.com/minikcm/minikcm/internal/runtime/informer"
	"github.com/minikcm/minikcm/leaderelection"
	"github.com/minikcm/minikcm/loop"
)

// A session has one set of credentials, connections and caches, and one term as leader at most.
type session struct {
	config           Config
	rest             *rest.Config
	closeConnections func()
	cluster          *kube.Cluster
	manager          host.Manager
	elector          *leaderelection.Elector // It is nil without leader election.

	missingRights atomic.Bool // It is set while the kubeconfig's identity cannot do the loops' work.
	ended         atomic.Bool
}

// newSession starts the informers, so that a standby's caches are warm when it takes over.
// Previous is the manager of the session before, or nil.
func newSession(ctx context.Context, config Config, previous host.Manager) (*session, error) {
	shared, err := config.REST()
	if err != nil {
		return nil, err
	}
	s := &session{config: config}
	s.rest, s.closeConnections = kube.WithOwnConnections(shared)
	s.cluster, err = kube.Connect(s.rest, kube.Options{
		Component: config.Component, UseServiceAccounts: config.UseServiceAccounts,
		QPS: config.QPS, Burst: config.Burst, Fence: s.fence, Metrics: config.Metrics,
	})
	if err != nil {
		return nil, err
	}
	if config.Election != nil {
		s.elector = leaderelection.New(*config.Election, s.cluster.Unfenced("leader-election"), config.Metrics)
	}
	s.manager, err = loop.NewManager(ctx, config.Loops, host.Config{
		Cluster: s.cluster, Clock: config.Clock, Metrics: config.Metrics, Previous: previous,
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// fence is asked before each write, and refuses it unless this process holds the Lease.
func (s *session) fence() error {
	if s.elector == nil {
		return nil
	}
	return s.elector.Fence()
}

// run runs the session to its end, and returns why it ended. The supervisor is stopping when its context ends.
func (s *session) run(supervisor context.Context) error {
	defer s.ended.Store(true)
	defer s.closeConnections()

	// The first call of end gives the cause.
	ctx, end := context.WithCancelCause(supervisor)
	monitors := panics.Group{Fail: end}
	monitors.Go(func() { end(s.awaitRefusal(ctx)) })
	monitors.Go(func() { s.monitorExpiry(ctx) })
	monitors.Go(func() { s.monitorRights(ctx) })
	monitors.Go(func() { s.monitorRelease(ctx) })
	monitors.Go(func() {
		select {
		case <-s.manager.Failed():
			end(nil)
		case <-ctx.Done():
		}
	})

	if s.elector == nil {
		s.manager.Lead(ctx, time.Time{}, "")
		end(nil)
	} else {
		end(panics.Catch(func() error { return s.leadOneTerm(ctx, supervisor) }))
	}

	s.cluster.Close()
	monitors.Wait()
	switch err := s.manager.Close(); {
	case err == nil:
		return context.Cause(ctx)
	case errors.Is(err, informer.ErrRestored):
		return err
	default:
		return loopFailure{err}
	}
}

// A loopFailure is an error of a loop's background work. It is reported even if the supervisor has been told to stop since.
type loopFailure struct{ error }

func (f loopFailure) Unwrap() error { return f.error }
