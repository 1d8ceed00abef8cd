package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/events"
	"github.com/minikcm/minikcm/internal/runtime/informer"
	"github.com/minikcm/minikcm/internal/runtime/queue"
	"github.com/minikcm/minikcm/internal/runtime/signal"
)

const (
	defaultWorkers = 5
	// drainTime is how long a leader that stops waits for its writes. One that takes longer hangs in a webhook,
	// which can hold it for longer than the Lease lasts, so waiting would only delay everybody else.
	drainTime = 2 * time.Second
	// It then waits for the caches to show those writes, and for its events.
	settleTime, flushTime = 500 * time.Millisecond, 200 * time.Millisecond
)

// Clock is the source of [Pass.Now] and of the deadlines that loops wake at. k8s.io/utils/clock/testing has one that a test can step.
type Clock = clock.WithDelayedExecution

// ErrRestored ends a manager whose API server has gone back in time, as after a restore of etcd.
var ErrRestored = informer.ErrRestored

// Manager runs loops on shared caches, for one term as leader at most.
// It is the runtime's side of package minikcm, which is the way to start one.
type Manager struct {
	cluster   *kube.Cluster
	clock     Clock
	logger    klog.Logger
	registry  prometheus.Registerer
	metrics   *metrics
	loops     []*Loop
	informers *informer.Factory
	events    *events.Recorder
	rehearsal *rehearsal // nil for a manager that acts

	life    context.Context
	fail    context.CancelCauseFunc
	running sync.WaitGroup
	changes signal.Broadcast // of caches, loops and discovery

	term    context.Context
	leading atomic.Bool
	// These count the passes that run, those whose writes the caches have yet to show, and the senders of events.
	passes, unsettled, sending *signal.Tally
}

// NewManager sets the loops up and begins to fill their caches. It writes nothing until Lead is called.
func NewManager(ctx context.Context, cluster *kube.Cluster, specs []Spec, c Clock, registry prometheus.Registerer) (*Manager, error) {
	return newManager(ctx, cluster, specs, c, registry, nil)
}

func newManager(ctx context.Context, cluster *kube.Cluster, specs []Spec, c Clock, registry prometheus.Registerer, r *rehearsal) (*Manager, error) {
	m := &Manager{cluster: cluster, rehearsal: r, logger: klog.FromContext(ctx), clock: c, registry: registry, metrics: newMetrics(registry)}
	m.life, m.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	m.passes, m.unsettled, m.sending = m.changes.NewTally(), m.changes.NewTally(), m.changes.NewTally()
	caches := informer.Options{
		Reader: cluster.Unfenced("shared-informers"), Logger: m.logger, Metrics: registry,
		Life: m.life, Fail: m.fail, Running: &m.running, Changes: &m.changes,
	}
	if r != nil {
		caches.Snapshot = r.snapshot
	}
	m.informers = informer.NewFactory(caches)
	for _, spec := range specs {
		if err := m.add(spec); err != nil {
			return nil, err
		}
	}
	m.metrics.loads.source.Store(m)
	m.events = events.Start(m.life, m.sending)
	m.informers.Start()
	if r == nil {
		for _, l := range m.loops {
			l.startBackground()
		}
	}
	return m, nil
}

func (m *Manager) add(spec Spec) error {
	if slices.ContainsFunc(m.loops, func(l *Loop) bool { return l.spec.Name == spec.Name }) {
		return fmt.Errorf("two loops are named %q", spec.Name)
	}
	l := &Loop{spec: spec, manager: m, logger: m.logger.WithName(spec.Name), debug: map[string]http.Handler{}}
	l.asLoop, l.asManager = m.cluster.ForLoop(spec.Name, spec.Account, spec.Urgent)
	l.reporter = &events.Reporter{Component: spec.Name, Client: l.asLoop, Logger: l.logger}
	l.pool = queue.NewPool(queue.Options{
		Workers: cmp.Or(spec.Workers, defaultWorkers), Clock: m.clock, AwaitReady: l.awaitContact, Busy: m.passes, Hasty: m.rehearsal != nil,
		RefusalPause: spec.RefusalPause,
	})
	if err := l.setUp(); err != nil {
		return fmt.Errorf("setting up the loop %s: %w", spec.Name, err)
	}
	m.metrics.declare(spec.Name)
	m.loops = append(m.loops, l)
	return nil
}

// Succeed takes over the names of the creates whose outcome a closed manager never learnt. An API server that
// was frozen may still carry those out, and must then find the names taken. Call Succeed before Lead.
func (m *Manager) Succeed(previous *Manager) {
	for i, l := range previous.loops { // Both have the same loops.
		m.loops[i].names.inherited = l.names.bequeath()
	}
}

// Failed is closed when the manager cannot go on. Close then tells why.
func (m *Manager) Failed() <-chan struct{} { return m.life.Done() }

// Close stops the caches. It returns [ErrRestored] if that is what ended the manager.
func (m *Manager) Close() error {
	m.fail(nil)
	m.events.Stop()
	m.running.Wait()
	m.metrics.loads.source.CompareAndSwap(m, nil)
	if err := context.Cause(m.life); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// Lead runs the loops until ctx ends or the manager fails. The term began at the given time, and note is
// what the last leader's Lead returned, if it is known. When it returns, each write has ended or has been abandoned.
func (m *Manager) Lead(ctx context.Context, began time.Time, note string) (nextNote string) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.life, cancel)()
	m.term = ctx
	m.leading.Store(true)
	var loops sync.WaitGroup
	for _, l := range m.loops {
		loops.Go(func() { l.run(ctx, informer.Term{Began: began, Note: note}) })
	}
	<-ctx.Done()
	loops.Wait()
	defer m.events.Stop()
	if !m.within(drainTime, m.passes.Zero) {
		m.cluster.AbandonWrites()
		m.within(settleTime, m.passes.Zero)
		return ""
	}
	settled := m.within(settleTime, m.unsettled.Zero)
	m.within(flushTime, m.sending.Zero)
	if !settled {
		return ""
	}
	return m.handover()
}

func (m *Manager) within(d time.Duration, holds func() bool) bool {
	ctx, cancel := context.WithTimeout(m.life, d)
	defer cancel()
	return m.changes.Await(ctx, holds)
}

// handover lists only caches that have caught up, and so also hold what earlier leaders wrote.
func (m *Manager) handover() string {
	var caughtUp []*informer.Informer
	for _, l := range m.loops {
		if l.started.Load() {
			caughtUp = append(caughtUp, l.informers...)
		}
	}
	return informer.Handover(caughtUp)
}

// AwaitLoops waits until every loop is at work. It fails when ctx ends, or as soon as a cache is refused.
func (m *Manager) AwaitLoops(ctx context.Context) error {
	var problem error
	m.changes.Await(ctx, func() bool {
		problem = nil
		for _, l := range m.loops {
			if !l.started.Load() {
				problem = fmt.Errorf("the loop %s has not started: %w", l.spec.Name, cmp.Or(l.problem(true), informer.ErrNotListed))
			}
			for _, i := range l.informers {
				if err := i.Problem(); apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsBadRequest(err) {
					problem = fmt.Errorf("the loop %s cannot start: %w", l.spec.Name, err)
					return true
				}
			}
		}
		return problem == nil
	})
	return errors.Join(problem, ctx.Err())
}

// Problems maps each loop's name to the reason why it is not ready, or to nil.
func (m *Manager) Problems() map[string]error {
	problems := map[string]error{}
	for _, l := range m.loops {
		problems[l.spec.Name] = l.problem(m.leading.Load())
	}
	return problems
}

// DebugPage returns what a loop gave to [Loop.Debug], or nil.
func (m *Manager) DebugPage(loop, page string) http.Handler {
	for _, l := range m.loops {
		if l.spec.Name == loop {
			return l.debug[page]
		}
	}
	return nil
}
