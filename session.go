package minikcm

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/host"
	"github.com/minikcm/minikcm/leaderelection"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/options"
)

// session is one set of credentials, one set of caches, and one term as leader at most.
type session struct {
	config  *options.Config
	rest    *rest.Config
	metrics prometheus.Registerer
	cluster *kube.Cluster
	manager host.Manager
	elector *leaderelection.Elector // nil without leader election
	hangUp  func()
	guest   bool
	misfit  atomic.Pointer[error] // set if the credentials cannot do the loops' work
}

func (p *process) newSession(ctx context.Context, previous host.Manager) (_ *session, err error) {
	config, metrics := p.config, p.metrics
	s := &session{config: config, metrics: metrics, guest: p.guest}
	if s.rest, err = config.REST(); err != nil {
		return nil, err
	}
	s.hangUp = func() {}
	if !p.guest { // The next session must not inherit a connection to an API server that has frozen.
		s.rest, s.hangUp = withOwnConnections(s.rest)
	}
	s.cluster, err = kube.Connect(s.rest, kube.Options{
		UseServiceAccounts: config.UseServiceAccounts, QPS: config.QPS, Burst: config.Burst, Fence: s.fence, Metrics: metrics,
	})
	if err != nil {
		return nil, err
	}
	if config.Election != nil {
		s.elector = leaderelection.New(*config.Election, s.cluster.Unfenced("leader-election"), metrics)
	}
	if s.manager, err = loop.NewManager(ctx, config.Loops, host.Config{Cluster: s.cluster, Clock: p.clock, Metrics: metrics, Previous: previous}); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *session) fence() error {
	if s.elector == nil {
		return nil
	}
	return s.elector.Fence()
}

// run returns why the session ended.
func (s *session) run(parent context.Context) error {
	defer s.hangUp()
	ctx, end := context.WithCancelCause(parent)
	var chores sync.WaitGroup
	chores.Go(func() { end(s.watchCredentials(ctx)) })
	chores.Go(func() { s.checkIdentity(ctx) })
	chores.Go(func() { s.watchRelease(ctx) })
	chores.Go(func() {
		select {
		case <-s.manager.Failed():
			end(nil)
		case <-ctx.Done():
		}
	})
	if s.elector == nil {
		s.manager.Lead(ctx, time.Time{}, "")
	} else {
		end(s.campaign(ctx, parent))
	}
	end(nil)
	s.cluster.Close()
	chores.Wait()
	defer s.cluster.Close() // once more, for the connections that the watches held
	if err := s.manager.Close(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// errSteppedDown ends a session whose leader has made way for the preferred holder of a coordinated election.
var errSteppedDown = errors.New("the Lease has a preferred holder")

// campaign waits for the Lease and leads. It releases the Lease only if the whole process is stopping, or if it steps down.
func (s *session) campaign(ctx, process context.Context) error {
	logger := klog.FromContext(ctx).WithValues("identity", s.config.Election.Identity)
	logger.Info("Standing by for the Lease")
	note, err := s.elector.Acquire(ctx)
	if err != nil {
		return err
	}
	began, announce := time.Now(), s.elector.Announcement()
	logger.Info("Leading")

	term, endTerm := context.WithCancelCause(ctx)
	stepDown := func(preferred string) { endTerm(fmt.Errorf("%w, %q", errSteppedDown, preferred)) }
	holding, stopHolding := context.WithCancel(context.WithoutCancel(ctx)) // goes on while the loops drain
	var lost error
	var background sync.WaitGroup
	background.Go(func() {
		defer endTerm(nil)
		lost = s.elector.Hold(holding, stepDown)
		if lost != nil {
			s.cluster.Close()
		}
	})
	background.Go(func() {
		if err := announce(term); err != nil {
			logger.V(2).Info("Could not record the election's event", "err", err)
		}
	})
	note = s.manager.Lead(term, began, note)
	stopHolding()
	background.Wait()
	var steppedDown error
	if cause := context.Cause(term); errors.Is(cause, errSteppedDown) {
		steppedDown = cause
	}
	if lost != nil || process.Err() == nil && steppedDown == nil {
		return lost
	}
	if err := s.elector.Release(context.WithoutCancel(ctx), note); err != nil {
		logger.Error(err, "Leaving the Lease to lapse")
	} else {
		logger.Info("Released the Lease")
	}
	return steppedDown
}
