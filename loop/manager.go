package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/minikcm/minikcm/internal/base/panics"
	"github.com/minikcm/minikcm/internal/base/signal"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/events"
	"github.com/minikcm/minikcm/internal/runtime/host"
	"github.com/minikcm/minikcm/internal/runtime/informer"
	"github.com/minikcm/minikcm/internal/runtime/queue"
	"github.com/minikcm/minikcm/internal/runtime/record"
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

// manager implements [host.Manager], which documents its methods.
type manager struct {
	cluster   *kube.Cluster
	clock     Clock
	logger    klog.Logger
	registry  prometheus.Registerer
	metrics   *metrics
	loops     []*Loop
	informers *informer.Factory
	events    *events.Recorder
	dryRun    *dryRun // It is nil for a manager that acts.
	// headStart is added to the time for which the manager has led and watched. Only a dry run has one.
	headStart time.Duration
	// These are when the manager was made, on the real clock and on its own.
	madeAt, madeAtOnClock time.Time
	written               writtenResources
	origins               record.Origins
	witness               func(record.Entry)

	life    context.Context
	fail    context.CancelCauseFunc
	running panics.Group
	changes signal.Broadcast // of caches, loops and discovery

	term    context.Context
	leading atomic.Bool
	// These count the passes that run, those whose writes the caches have yet to show, and the senders of events.
	passes, unsettled, sending *signal.Tally
}

// NewManager is how minikcm's own packages run loops. Other programs cannot make its config: they call minikcm.Start or app.Main.
func NewManager(ctx context.Context, specs []Spec, config host.Config) (host.Manager, error) {
	m := &manager{
		cluster: config.Cluster, clock: config.Clock, logger: klog.FromContext(ctx),
		registry: config.Metrics, metrics: newMetrics(config.Metrics), witness: config.Witness,
	}
	m.madeAt = time.Now()
	m.madeAtOnClock = m.clock.Now()
	m.life, m.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	m.running.Fail = m.fail
	m.passes, m.unsettled, m.sending = m.changes.NewTally(), m.changes.NewTally(), m.changes.NewTally()
	informers := informer.Options{
		Reader: m.cluster.Unfenced("shared-informers"), Logger: m.logger, Metrics: m.registry,
		Life: m.life, Fail: m.fail, Running: &m.running, Changes: &m.changes,
	}
	if scope := config.DryRun; scope != nil {
		informers.Snapshot = &informer.Snapshot{Namespace: scope.Namespace, Lenient: scope.Lenient, Unreadable: map[schema.GroupResource]error{}}
		m.dryRun = &dryRun{snapshot: informers.Snapshot, keys: map[dryKey]*dryResult{}}
		m.headStart = dryUptime
	}
	m.informers = informer.NewFactory(informers)
	for _, spec := range specs {
		if err := m.add(spec); err != nil {
			return nil, err
		}
	}
	if previous, ok := config.Previous.(*manager); ok {
		for i, l := range previous.loops {
			m.loops[i].names.inherited = l.names.bequeath()
		}
	}
	m.metrics.loads.source.Store(m)
	m.events = events.Start(m.life, m.sending, m.fail)
	m.informers.Start()
	if m.dryRun == nil {
		for _, l := range m.loops {
			l.startBackground()
		}
	}
	return m, nil
}

func (m *manager) add(spec Spec) error {
	if slices.ContainsFunc(m.loops, func(l *Loop) bool { return l.spec.Name == spec.Name }) {
		return fmt.Errorf("two loops are named %q", spec.Name)
	}
	l := &Loop{spec: spec, manager: m, logger: m.logger.WithName(spec.Name), debug: map[string]http.Handler{}}
	l.asLoop, l.asManager = m.cluster.ForLoop(spec.Name, spec.Account, spec.Urgent)
	l.reporter = &events.Reporter{Component: spec.Name, Client: l.asLoop, Logger: l.logger}
	l.pool = queue.NewPool(queue.Options{
		Workers: cmp.Or(spec.Workers, defaultWorkers), Clock: m.clock, AwaitReady: l.awaitContact, Busy: m.passes, Hasty: m.dryRun != nil,
		RefusalPause: spec.RefusalPause, Fail: m.fail,
	})
	if err := l.setUp(); err != nil {
		return fmt.Errorf("setting up the loop %s: %w", spec.Name, err)
	}
	m.metrics.declare(spec.Name)
	m.loops = append(m.loops, l)
	return nil
}

func (m *manager) Failed() <-chan struct{} { return m.life.Done() }

func (m *manager) Close() error {
	m.fail(nil)
	m.events.Stop()
	m.running.Wait()
	m.metrics.loads.source.CompareAndSwap(m, nil)
	if err := context.Cause(m.life); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (m *manager) Lead(ctx context.Context, began time.Time, handover string) (nextHandover string) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.life, cancel)()
	m.term = ctx
	m.leading.Store(true)
	loops := panics.Group{Fail: m.fail}
	for _, l := range m.loops {
		loops.Go(func() { l.run(ctx, informer.Term{Began: began, Note: handover}) })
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

func (m *manager) within(d time.Duration, holds func() bool) bool {
	ctx, cancel := context.WithTimeout(m.life, d)
	defer cancel()
	return m.changes.Await(ctx, holds)
}

// handover lists only caches that have caught up, and so also hold what earlier leaders wrote.
func (m *manager) handover() string {
	var caughtUp []*informer.Informer
	for _, l := range m.loops {
		if l.started.Load() {
			caughtUp = append(caughtUp, l.informers...)
		}
	}
	return informer.Handover(caughtUp)
}

func (m *manager) AwaitLoops(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.life, cancel)()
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

func (m *manager) Problems() map[string]error {
	problems := map[string]error{}
	for _, l := range m.loops {
		problems[l.spec.Name] = l.problem(m.leading.Load())
	}
	return problems
}

func (m *manager) DebugPage(loop, page string) http.Handler {
	for _, l := range m.loops {
		if l.spec.Name == loop {
			return l.debug[page]
		}
	}
	return nil
}
