// Package minikcm runs Kubernetes' controllers inside another program, such as a test that uses envtest.
//
// [Start] runs the loops that finish deletions, and those that [Loops] names, on any [k8s.io/client-go/rest.Config].
// It has no global state, so several managers can run in one process. To write a loop, see package
// [github.com/minikcm/minikcm/loop]; to add one to the minikcm command, see [github.com/minikcm/minikcm/cmd/app].
package minikcm

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/minikcm/minikcm/internal/base/telemetry"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/base/version"
	"github.com/minikcm/minikcm/internal/runtime/informer"
	"github.com/minikcm/minikcm/internal/serving"
	"github.com/minikcm/minikcm/leaderelection"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/options"
)

// Run is the minikcm command once its flags are read. It serves its ports, campaigns for the Lease and runs
// the loops until ctx ends, and then returns nil. It outlasts an API server that is away, the loss of
// the Lease and a restore of etcd, and returns an error only for what needs an operator.
func Run(ctx context.Context, config *options.Config, metrics *prometheus.Registry) error {
	logger := klog.FromContext(ctx)
	for _, warning := range config.Warnings {
		logger.Info("Warning: " + warning)
	}
	server, err := serving.Listen(config.Serving)
	if err != nil {
		return err
	}
	logger.Info("Starting", "version", version.Number, "loops", len(config.Loops))
	p := &process{config: config, metrics: metrics, clock: clock.RealClock{}}

	// The ports outlast the loops, so that no probe fails during a hand-over.
	ports, closePorts := context.WithCancel(context.WithoutCancel(ctx))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return server.Serve(ports, serving.Sources{Metrics: metrics, Live: p.live, Ready: p.ready, Debug: p.debugPage})
	})
	group.Go(func() error {
		notifySystemd(ctx, func() { p.ready() })
		return nil
	})
	group.Go(func() error {
		defer closePorts()
		first, err := p.newSession(ctx, nil)
		if err != nil {
			return err
		}
		return p.run(ctx, first)
	})
	return group.Wait()
}

// process is what outlasts sessions.
type process struct {
	config  *options.Config
	metrics prometheus.Registerer
	clock   loop.Clock
	guest   bool // it runs inside another program, whose credentials are that program's concern
	session atomic.Pointer[session]
}

// run starts afresh whenever a session's caches, term or credentials can no longer be trusted.
func (p *process) run(ctx context.Context, s *session) error {
	rebuilds := telemetry.Counter(p.metrics, "minikcm_rebuilds_total", "Times that the manager started afresh, by cause.", "reason")
	for _, reason := range []string{"lease_lost", "restore", "credentials"} {
		rebuilds.WithLabelValues(reason) // from 0, so that an alert sees the first
	}
	for reread := false; ; {
		p.session.Store(s)
		err := s.run(ctx)
		p.session.Store(nil)
		_, accepted := s.cluster.Refusal()
		var reason string
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, errSteppedDown): // nothing is wrong, so it has no reason to count
		case errors.Is(err, leaderelection.ErrNotLeader):
			reason = "lease_lost"
		case errors.Is(err, informer.ErrRestored):
			reason = "restore"
		case errors.Is(err, errRefused) && (accepted || !reread):
			reason, reread = "credentials", true
		default:
			return err
		}
		if reason == "" {
			klog.FromContext(ctx).Info("Stepped down", "cause", err)
		} else {
			rebuilds.WithLabelValues(reason).Inc()
			klog.FromContext(ctx).Error(err, "Stopped all loops, and starting afresh")
		}
		timing.Sleep(ctx, time.Second)
		previous := s.manager
		if s, err = p.newSession(ctx, previous); err != nil {
			return err
		}
	}
}

// live asks nothing of the API server, since a restart would not bring that back. Dashboards expect upstream's check for
// each loop, which passes for as long as the process answers. Whether a loop can work is a matter for ready.
func (p *process) live() []serving.Check {
	checks := []serving.Check{{Name: "ping"}}
	if p.config.Election != nil {
		election := serving.Check{Name: "leaderElection"}
		if s := p.session.Load(); s != nil {
			election.Err = s.elector.Overdue()
		}
		checks = append(checks, election)
	}
	for _, spec := range p.config.Loops {
		checks = append(checks, serving.Check{Name: spec.Name})
	}
	return checks
}

func (p *process) ready() []serving.Check {
	s := p.session.Load()
	if s == nil {
		return []serving.Check{{Name: "manager", Err: errors.New("starting")}}
	}
	checks := []serving.Check{{Name: "credentials", Err: s.credentialsProblem()}}
	if s.elector != nil {
		checks = append(checks, serving.Check{Name: "leaderElection", Err: s.elector.Problem()})
	}
	problems := s.manager.Problems()
	for _, name := range slices.Sorted(maps.Keys(problems)) {
		checks = append(checks, serving.Check{Name: name, Err: problems[name]})
	}
	return checks
}

func (p *process) debugPage(path string) http.Handler {
	s := p.session.Load()
	if s == nil {
		return nil
	}
	name, page, _ := strings.Cut(strings.TrimPrefix(path, "/debug/controllers/"), "/")
	return s.manager.DebugPage(name, page)
}
