package loop

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/base/panics"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/events"
	"github.com/minikcm/minikcm/internal/runtime/informer"
	"github.com/minikcm/minikcm/internal/runtime/queue"
)

// Spec describes one loop.
type Spec struct {
	// Name and Alias are what --controllers takes.
	Name, Alias string
	// Account is the service account in kube-system that the loop acts as under
	// --use-service-account-credentials. If it is empty, the kubeconfig's identity is used.
	Account string
	// OffByDefault leaves the loop out of "*".
	OffByDefault bool
	// Urgent is for what keeps a cluster alive. The requests of urgent loops never wait behind those of the others.
	Urgent bool
	// Workers is the most passes that its queues together have at work; 0 means 5. A pass that waits for a slow request does not count,
	// and one that has run for a second counts only against its own namespace.
	Workers int
	// RefusalPause is the first and the shortest pause before a refused write is sent again; 0 means half a second.
	RefusalPause time.Duration
	// Setup declares what the loop watches. It sends no request. It is called again, with a
	// new Loop, whenever the manager starts afresh, so all state should be made inside it.
	Setup func(*Loop)
}

// Loop is one loop of one manager.
type Loop struct {
	spec              Spec
	manager           *manager
	logger            klog.Logger
	asLoop, asManager *kube.Client
	pool              *queue.Pool
	reporter          *events.Reporter
	names             names
	fights            fights

	// Filled in by Setup.
	settingUp     bool
	mistakes      error
	informers     []*informer.Informer
	prerequisites []func(context.Context) bool
	subscriptions []func()
	debug         map[string]http.Handler
	explainers    []explainer
	background    []func(context.Context) error

	startedAt atomic.Pointer[time.Time]
	started   atomic.Bool
	lastPass  atomic.Int64 // in Unix seconds
	forbidden atomic.Pointer[refusal]
}

type refusal struct {
	err error
	at  time.Time
}

// Name returns the name in the loop's [Spec].
func (l *Loop) Name() string { return l.spec.Name }

// Now returns the time on the manager's clock.
func (l *Loop) Now() time.Time { return l.manager.clock.Now() }

// LeadingSince returns when the loop started under this leader, on the manager's clock. Time as a standby does not count.
// Call it in a handler or a pass.
func (l *Loop) LeadingSince() time.Time { return *l.startedAt.Load() }

// Logger names the loop.
func (l *Loop) Logger() klog.Logger { return l.logger }

// Metrics is where the loop registers series of its own. Setup can run more than once,
// so expect a [prometheus.AlreadyRegisteredError].
func (l *Loop) Metrics() prometheus.Registerer { return l.manager.registry }

// ReportAs sets the component that the loop's events name as their source, in place of its name. Call it in Setup.
func (l *Loop) ReportAs(component string) { l.reporter.Component = component }

// ReportWithoutAccount sends the loop's events with the kubeconfig's identity, for an account that may not create any. Call it in Setup.
func (l *Loop) ReportWithoutAccount() { l.reporter.Client = l.asManager }

// Debug serves a page at /debug/controllers/<the loop's name>/<page> on the secure port. Call it in Setup.
func (l *Loop) Debug(page string, handler http.Handler) { l.debug[page] = handler }

// Background runs work, such as a server that answers from the caches, until its context ends. It runs on a standby
// too, and before the caches are filled: see [Kind.Problem]. An error stops the manager. Call Background in Setup.
func (l *Loop) Background(work func(context.Context) error) {
	l.background = append(l.background, work)
}

// BeforeFirstPass runs prepare once this process leads and the loop's caches are filled. A dry run calls it too.
// Its context ends with the term. An error stops the manager. Call BeforeFirstPass in Setup.
func (l *Loop) BeforeFirstPass(prepare func(context.Context) error) {
	l.prerequisites = append(l.prerequisites, func(ctx context.Context) bool {
		err := panics.Catch(func() error { return prepare(klog.NewContext(ctx, l.logger)) })
		if err != nil && ctx.Err() == nil {
			l.manager.fail(fmt.Errorf("the loop %s: %w", l.spec.Name, err))
		}
		return err == nil
	})
}

// DryRun reports whether the loop runs for plan, explain or status. Writes need not ask, since a dry run sends none.
func (l *Loop) DryRun() bool { return l.manager.dryRun != nil }

// setUp calls the loop's Setup, and returns what was wrong with its declarations.
func (l *Loop) setUp() error {
	l.settingUp = true
	defer func() { l.settingUp = false }()
	return panics.Catch(func() error {
		l.spec.Setup(l)
		return l.mistakes
	})
}

// check notes a wrong field name in a resource that Setup declares. After Setup, reading the resource fails instead.
func (l *Loop) check(s *informer.Source) {
	if !l.settingUp {
		return
	}
	if err := s.Check(); err != nil {
		l.mistakes = errors.Join(l.mistakes, fmt.Errorf("the fields of %s: %w", s.API().GroupResource(), err))
	}
}

func (l *Loop) startBackground() {
	m := l.manager
	for _, work := range l.background {
		m.running.Go(func() {
			if err := panics.Catch(func() error { return work(klog.NewContext(m.life, l.logger)) }); err != nil {
				m.fail(fmt.Errorf("the loop %s: %w", l.spec.Name, err))
			}
		})
	}
}

// run starts the loop as soon as its own caches allow, and stops it when ctx ends.
func (l *Loop) run(ctx context.Context, term informer.Term) {
	if !l.awaitContact() {
		return
	}
	for _, i := range l.informers {
		i.CatchUp(term) // All informers begin to catch up before any is waited for.
	}
	for _, i := range l.informers {
		select {
		case <-i.CatchUp(term):
		case <-ctx.Done():
			return
		}
	}
	for _, met := range l.prerequisites {
		if !met(ctx) {
			return
		}
	}
	l.startedAt.Store(new(l.Now().Add(-l.manager.headStart)))
	l.pool.Start(func() {
		for _, subscribe := range l.subscriptions {
			subscribe()
		}
	})
	l.started.Store(true)
	l.manager.changes.Announce()
	running := l.manager.metrics.running.WithLabelValues(l.manager.cluster.Component(), l.spec.Name)
	running.Set(1)
	l.logger.V(1).Info("Started")

	<-ctx.Done()
	l.pool.Stop()
	running.Set(0)
}

var errCutOff = errors.New("the cache does not follow the API server")

// cutOff returns an error if one of the loop's caches, or of the others given, cannot be trusted.
func (l *Loop) cutOff(others ...*informer.Informer) error {
	for _, informers := range [...][]*informer.Informer{l.informers, others} {
		for _, i := range informers {
			if i == nil {
				continue
			}
			if err := i.Problem(); err != nil {
				return fmt.Errorf("%s: %w: %s", i, errCutOff, err.Error())
			}
		}
	}
	return nil
}

// awaitContact reports false if the term ends first.
func (l *Loop) awaitContact() bool {
	return l.manager.changes.Await(l.manager.term, func() bool { return l.cutOff() == nil })
}

const (
	// stuckAfter is how long a pass, or a wait for the caches, takes before the loop counts as not ready.
	stuckAfter = 5 * time.Minute
	// refusalLifetime is longer than the longest pause between retries.
	refusalLifetime = 45 * time.Second
)

// problem returns why the loop is not ready, or nil.
func (l *Loop) problem(leading bool) error {
	if err := l.cutOff(); err != nil {
		return fmt.Errorf("unsynced: %w", err)
	}
	if leading && !l.started.Load() {
		return errors.New("unsynced: still catching up with the cluster")
	}
	if r := l.forbidden.Load(); r != nil && time.Since(r.at) < refusalLifetime {
		return fmt.Errorf("forbidden: %w", firstOf(r.err))
	}
	for _, load := range l.pool.Loads() {
		switch {
		case load.Longest > stuckAfter:
			return fmt.Errorf("stuck: a pass has been running for %v", load.Longest.Round(time.Second))
		case load.LongestWait > stuckAfter:
			return fmt.Errorf("stuck: the caches have not shown a write that was made %v ago", load.LongestWait.Round(time.Second))
		}
	}
	return nil
}
