package loop

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/kube"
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
	// Urgent keeps the loop's writes from waiting behind other loops'.
	Urgent bool
	// Workers is the most passes that each of its queues runs at once. 0 means 5.
	Workers int
	// Setup declares what the loop watches. It sends no request. It is called again, with a
	// new Loop, whenever the manager starts afresh, so all state should be made inside it.
	Setup func(*Loop)
}

// Loop is one loop of one manager.
type Loop struct {
	spec              Spec
	manager           *Manager
	logger            klog.Logger
	asLoop, asManager *kube.Client
	workers           int
	retries           *rate.Limiter
	names             names
	component         string

	// Filled in by Setup.
	settingUp     bool
	mistakes      error
	informers     []*informer
	prerequisites []func(context.Context) bool
	subscriptions []func()
	queues        []queue
	debug         map[string]http.Handler
	background    []func(context.Context) error

	replaying, started, stopped atomic.Bool
	lastPass                    atomic.Int64 // in Unix seconds
	forbidden                   atomic.Pointer[refusal]
}

type queue interface {
	start()
	stop()
	load() queueLoad
}

type refusal struct {
	err error
	at  time.Time
}

// Now returns the time on the manager's clock.
func (l *Loop) Now() time.Time { return l.manager.clock.Now() }

// Logger names the loop.
func (l *Loop) Logger() klog.Logger { return l.logger }

// Metrics is where the loop registers series of its own. Setup can run more than once,
// so expect a [prometheus.AlreadyRegisteredError].
func (l *Loop) Metrics() prometheus.Registerer { return l.manager.registry }

// ReportAs sets the component that the loop's events name as their source, in place of its name. Call it in Setup.
func (l *Loop) ReportAs(component string) { l.component = component }

// Debug serves a page at /debug/controllers/<the loop's name>/<page> on the secure port. Call it in Setup.
func (l *Loop) Debug(page string, handler http.Handler) { l.debug[page] = handler }

// Background runs work, such as a server that answers from the caches, until its context ends. It runs on a standby
// too, and before the caches are filled: see [Kind.Problem]. An error stops the manager. Call Background in Setup.
func (l *Loop) Background(work func(context.Context) error) {
	l.background = append(l.background, work)
}

// setUp calls the loop's Setup, and returns what was wrong with its declarations.
func (l *Loop) setUp() error {
	l.settingUp = true
	defer func() { l.settingUp = false }()
	return protect(func() error {
		l.spec.Setup(l)
		return l.mistakes
	})
}

// check notes a wrong field name in a resource that Setup declares. After Setup, reading the resource fails instead.
func (l *Loop) check(s *source) {
	if !l.settingUp {
		return
	}
	if _, err := s.mask(); err != nil {
		l.mistakes = errors.Join(l.mistakes, fmt.Errorf("the fields of %s: %w", s.api().GroupResource(), err))
	}
}

func (l *Loop) startBackground() {
	m := l.manager
	for _, work := range l.background {
		m.running.Go(func() {
			if err := protect(func() error { return work(klog.NewContext(m.life, l.logger)) }); err != nil {
				m.fail(fmt.Errorf("the loop %s: %w", l.spec.Name, err))
			}
		})
	}
}

// run starts the loop as soon as its own caches allow, and stops it when ctx ends.
func (l *Loop) run(ctx context.Context) {
	if !l.awaitContact() {
		return
	}
	for _, i := range l.informers {
		i.caughtUp() // begins them all before any is waited for
	}
	for _, i := range l.informers {
		select {
		case <-i.caughtUp():
		case <-ctx.Done():
			return
		}
	}
	for _, met := range l.prerequisites {
		if !met(ctx) {
			return
		}
	}
	l.replaying.Store(true)
	for _, subscribe := range l.subscriptions {
		subscribe()
	}
	l.replaying.Store(false)
	for _, q := range l.queues {
		q.start()
	}
	l.started.Store(true)
	l.manager.changes.announce()
	running := l.manager.metrics.running.WithLabelValues("kube-controller-manager", l.spec.Name)
	running.Set(1)
	l.logger.V(1).Info("Started")

	<-ctx.Done()
	l.stopped.Store(true)
	for _, q := range l.queues {
		q.stop()
	}
	running.Set(0)
}

var errCutOff = errors.New("the cache does not follow the API server")

// cutOff returns an error if one of the loop's caches, or of the others given, cannot be trusted.
func (l *Loop) cutOff(others ...*informer) error {
	for _, informers := range [...][]*informer{l.informers, others} {
		for _, i := range informers {
			if i == nil {
				continue
			}
			if err := i.link.problem(); err != nil {
				return fmt.Errorf("%s: %w: %s", i, errCutOff, err.Error())
			}
		}
	}
	return nil
}

// awaitContact reports false if the term ends first.
func (l *Loop) awaitContact() bool {
	return l.manager.changes.await(l.manager.term.ctx, func() bool { return l.cutOff() == nil })
}

// judge records how a pass ended, and reports whether it is to be tried again.
func (l *Loop) judge(p *Pass, err error, earlierFailures int) (again bool) {
	m := l.manager.metrics
	l.lastPass.Store(time.Now().Unix())
	if err == nil || every(err, namespaceTerminating) || p.ctx.Err() != nil {
		m.passes.WithLabelValues(l.spec.Name, "success").Inc()
		return false
	}
	// A race, such as a conflict, is no failure unless the key loses it again and again.
	const patience = 8
	failures := earlierFailures + 1
	if Routine(err) && failures < patience {
		m.passes.WithLabelValues(l.spec.Name, "retry").Inc()
		p.Logger().V(4).Info("A pass met a race, and will be tried again", "err", err)
		return true
	}
	m.passes.WithLabelValues(l.spec.Name, "error").Inc()
	if errors.Is(err, errPanic) {
		m.panics.WithLabelValues(l.spec.Name).Inc()
	}
	// Admission also answers Forbidden, but about one object. Only RBAC's answer is about the loop.
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), `is forbidden: User "`) {
		l.forbidden.Store(&refusal{err, time.Now()})
	}
	if bits.OnesCount(uint(failures)) == 1 {
		p.Logger().Error(firstOf(err), "A pass failed, and will be tried again", "failures", failures)
	} else {
		p.Logger().V(4).Info("A pass failed, and will be tried again", "err", err, "failures", failures)
	}
	return true
}

// firstOf keeps a batch of 500 refusals from filling the log.
func firstOf(err error) error {
	if lines := strings.Split(err.Error(), "\n"); len(lines) > 3 && !errors.Is(err, errPanic) {
		return fmt.Errorf("%s (and %d more)", lines[0], len(lines)-1)
	}
	return err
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
	for _, q := range l.queues {
		switch load := q.load(); {
		case load.longest > stuckAfter:
			return fmt.Errorf("stuck: a pass has been running for %v", load.longest.Round(time.Second))
		case load.longestWait > stuckAfter:
			return fmt.Errorf("stuck: the caches have not shown a write that was made %v ago", load.longestWait.Round(time.Second))
		}
	}
	return nil
}
