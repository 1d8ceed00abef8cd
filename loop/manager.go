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
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/kube"
)

const (
	// Each loop's retries, after their back-off, are held to this rate.
	retryRate, retryBurst = 50, 200
	// How long a leader that stops waits for its passes, and then for the caches and for its events.
	drainTime, settleTime, flushTime = 10 * time.Second, 500 * time.Millisecond, 200 * time.Millisecond
)

// Manager runs loops on shared caches, for one term as leader at most.
// It is the runtime's side of package minikcm, which is the way to start one.
type Manager struct {
	reader    *kube.Client
	clock     Clock
	logger    klog.Logger
	registry  prometheus.Registerer
	metrics   *metrics
	loops     []*Loop
	informers map[sourceID]*informer // those that loops declared
	discovery *discovery             // nil unless a loop uses it
	events    recorder
	outgrown  sync.Map   // the APIs whose objects have had fields that their Go types lack
	rehearsal *rehearsal // nil for a manager that acts

	life    context.Context
	fail    context.CancelCauseFunc
	running sync.WaitGroup
	changes broadcast // of links, loops and discovery

	term          term
	leading       atomic.Bool
	passes, debts tally
	listing       tally // a rehearsal's lists
	complaints    rate.Sometimes
}

type term struct {
	ctx       context.Context
	began     time.Time
	inherited handover
}

// NewManager sets the loops up and begins to fill their caches. It writes nothing until Lead is called.
func NewManager(ctx context.Context, cluster *kube.Cluster, specs []Spec, c Clock, registry prometheus.Registerer) (*Manager, error) {
	return newManager(ctx, cluster, specs, c, registry, nil)
}

func newManager(ctx context.Context, cluster *kube.Cluster, specs []Spec, c Clock, registry prometheus.Registerer, r *rehearsal) (*Manager, error) {
	m := &Manager{
		rehearsal: r, logger: klog.FromContext(ctx),
		reader: cluster.Unfenced("shared-informers"), clock: c, registry: registry, informers: map[sourceID]*informer{},
		complaints: rate.Sometimes{First: 3, Interval: 30 * time.Second},
	}
	m.metrics = newMetrics(registry)
	m.passes.changed, m.debts.changed, m.listing.changed = m.changes.announce, m.changes.announce, m.changes.announce
	for _, spec := range specs {
		if slices.ContainsFunc(m.loops, func(l *Loop) bool { return l.spec.Name == spec.Name }) {
			return nil, fmt.Errorf("two loops are named %q", spec.Name)
		}
		l := &Loop{
			spec: spec, manager: m, logger: m.logger.WithName(spec.Name), component: spec.Name,
			workers: cmp.Or(spec.Workers, defaultWorkers), retries: rate.NewLimiter(retryRate, retryBurst), debug: map[string]http.Handler{},
		}
		l.asLoop, l.asManager = cluster.ForLoop(spec.Name, spec.Account, spec.Urgent)
		if err := l.setUp(); err != nil {
			return nil, fmt.Errorf("setting up the loop %s: %w", spec.Name, err)
		}
		m.metrics.declare(spec.Name)
		m.loops = append(m.loops, l)
	}
	m.metrics.loads.source.Store(m)
	m.life, m.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	m.events.start(m)
	for _, i := range m.informers {
		m.fill(m.life, i, func() {})
	}
	if m.discovery != nil && r == nil {
		m.running.Go(func() { m.discovery.run(m.life) })
	}
	if r == nil {
		for _, l := range m.loops {
			l.startBackground()
		}
	}
	return m, nil
}

// fill keeps a cache up to date until ctx ends, and then calls stopped. A rehearsal lists it once.
func (m *Manager) fill(ctx context.Context, i *informer, stopped func()) {
	if m.rehearsal == nil {
		m.running.Go(func() { i.run(ctx); stopped() })
		return
	}
	m.listing.add()
	m.running.Go(func() { m.rehearsal.snapshot(ctx, i); m.listing.done() })
}

func (m *Manager) informerFor(s *source) *informer {
	i := m.informers[s.sourceID]
	if i == nil {
		i = newInformer(m, s)
		m.informers[s.sourceID] = i
	}
	return i
}

// complain logs that a cache is cut off. In an outage all are, and a few lines say as much as sixty.
func (m *Manager) complain(ctx context.Context, i *informer, err error) {
	m.complaints.Do(func() {
		klog.FromContext(ctx).Error(err, "Cannot list or watch; the work that needs it waits", "resource", i.String())
	})
}

// Failed is closed when the manager cannot go on. Close then tells why.
func (m *Manager) Failed() <-chan struct{} { return m.life.Done() }

// Close stops the caches. It returns [ErrRestored] if that is what ended the manager.
func (m *Manager) Close() error {
	m.fail(nil)
	m.running.Wait()
	m.metrics.loads.source.CompareAndSwap(m, nil)
	if err := context.Cause(m.life); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// Lead runs the loops until ctx ends or the manager fails. The term began at the given time, and note is
// what the last leader's Lead returned, if it is known. Idle reports that no write is in flight any more.
func (m *Manager) Lead(ctx context.Context, began time.Time, note string) (nextNote string, idle bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.life, cancel)()
	m.term = term{ctx: ctx, began: began, inherited: parseHandover(note)}
	m.leading.Store(true)
	var loops sync.WaitGroup
	for _, l := range m.loops {
		loops.Go(func() { l.run(ctx) })
	}
	<-ctx.Done()
	loops.Wait()
	if !m.within(drainTime, m.passes.zero) {
		return "", false
	}
	settled := m.within(settleTime, m.debts.zero)
	m.within(flushTime, m.events.pending.zero)
	m.events.stop()
	if !settled {
		return "", true
	}
	return m.handover().String(), true
}

func (m *Manager) within(d time.Duration, holds func() bool) bool {
	ctx, cancel := context.WithTimeout(m.life, d)
	defer cancel()
	return m.changes.await(ctx, holds)
}

// handover lists only caches that have caught up, and so also hold what earlier leaders wrote.
func (m *Manager) handover() handover {
	h := handover{}
	for _, l := range m.loops {
		for _, i := range l.informers {
			if l.started.Load() && !i.source.filtered() && i.link.get().served {
				h[i.String()] = max(h[i.String()], i.waits.progress().changed)
			}
		}
	}
	return h
}

// AwaitLoops waits until every loop is at work. It fails when ctx ends, or as soon as a cache is refused.
func (m *Manager) AwaitLoops(ctx context.Context) error {
	var problem error
	m.changes.await(ctx, func() bool {
		problem = nil
		for _, l := range m.loops {
			if !l.started.Load() {
				problem = fmt.Errorf("the loop %s has not started: %w", l.spec.Name, cmp.Or(l.problem(true), errNotListed))
			}
			for _, i := range l.informers {
				if err := i.link.problem(); apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsBadRequest(err) {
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

// tally counts work in progress. Unlike a WaitGroup, it can be waited for with a deadline.
type tally struct {
	n       atomic.Int64
	changed func()
}

func (t *tally) add()       { t.n.Add(1) }
func (t *tally) zero() bool { return t.n.Load() == 0 }

func (t *tally) done() {
	if t.n.Add(-1) == 0 {
		t.changed()
	}
}
