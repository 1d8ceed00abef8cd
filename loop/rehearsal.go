package loop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/panics"
	"github.com/minikcm/minikcm/internal/report"
	"github.com/minikcm/minikcm/internal/runtime/informer"
)

// Finding is something that a loop has to say about an object, for minikcm explain, status and plan: its Text,
// Advice on what to do, whether the object is Stuck, when something is Due, and the objects that are its Causes.
type Finding = report.Finding

// Ref names an object as the cause of a [Finding]: its API, Namespace and Name.
type Ref = report.Ref

// Rehearsal reports whether this pass only shows what the loop would do. Its writes then succeed without
// being sent, no cache changes, and no deadline is waited for. A loop asks in order to spare itself the work of explaining.
func (p *Pass) Rehearsal() bool { return p.record != nil }

// Explain says something about an object. Outside a rehearsal it does nothing.
func (c *Client[T]) Explain(p *Pass, o T, f Finding) { c.note(p, o, f, "") }

// Ref names an object of this kind.
func (c *Client[T]) Ref(o T) Ref {
	return Ref{API: c.API(), Namespace: o.GetNamespace(), Name: o.GetName()}
}

func (c *Client[T]) note(p *Pass, o T, f Finding, warning string) {
	if p.Rehearsal() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.record.Notes = append(p.record.Notes, report.Note{Finding: f, Loop: p.loop.spec.Name, About: c.Ref(o), Warning: warning})
	}
}

// pretend records a write in place of sending it. The objects may be nil.
func (p *Pass) pretend(method string, target kube.Target, before, after any) {
	encode := func(o any) (data []byte) {
		if o != nil {
			data, _ = json.Marshal(o) // it has been encoded for the request already
		}
		return data
	}
	write := report.Write{Loop: p.loop.spec.Name, Method: method, Target: target, Before: encode(before), After: encode(after)}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.record.Writes = append(p.record.Writes, write)
}

// rehearsalPasses bounds the passes of a key that other keys keep waking.
const rehearsalPasses = 3

type rehearsal struct {
	snapshot *informer.Snapshot

	mu      sync.Mutex
	records map[rehearsedKey]*record
}

type rehearsedKey struct {
	queue, key any
}

// record is what the last pass of a key found.
type record struct {
	report.Report
	passes int
}

// Rehearse lists each cache once, runs the loops over what it finds, and reports what they would do. It sends no write.
// It is the runtime's side of the commands plan, explain and status.
func Rehearse(ctx context.Context, cluster *kube.Cluster, specs []Spec, scope report.Scope) (*report.Report, error) {
	r := &rehearsal{
		snapshot: &informer.Snapshot{Namespace: scope.Namespace, Lenient: scope.Lenient, Unreadable: map[schema.GroupResource]error{}},
		records:  map[rehearsedKey]*record{},
	}
	m, err := newManager(ctx, cluster, specs, clock.RealClock{}, prometheus.NewRegistry(), r)
	if err != nil {
		return nil, err
	}
	defer func() { _ = m.Close() }() // it can only tell of a restore, which one list cannot meet
	ctx, stop := context.WithCancel(ctx)
	m.term = ctx
	var loops sync.WaitGroup
	defer loops.Wait()
	defer stop()

	if err := m.informers.AwaitSnapshot(ctx); err != nil {
		return nil, err
	}
	result := &report.Report{Unreadable: r.snapshot.Unreadable}
	for _, l := range m.loops {
		if l.cutOff() != nil {
			result.Skipped = append(result.Skipped, l.spec.Name)
			continue
		}
		loops.Go(func() { l.run(ctx, informer.Term{}) })
	}
	finished := m.changes.Await(ctx, func() bool {
		return !slices.ContainsFunc(m.loops, func(l *Loop) bool { return !l.started.Load() && l.cutOff() == nil }) && m.passes.Zero()
	})
	if !finished {
		return nil, ctx.Err()
	}
	for _, found := range r.records {
		result.Writes, result.Notes = append(result.Writes, found.Writes...), append(result.Notes, found.Notes...)
		result.Failures = append(result.Failures, found.Failures...)
	}
	return result, nil
}

// pass runs sync, unless the key has had its share, and keeps what it finds in place of what an earlier pass found.
func (r *rehearsal) pass(q any, p *Pass, sync func() error) {
	key := rehearsedKey{q, p.key}
	p.record = &record{passes: 1}
	r.mu.Lock()
	if last := r.records[key]; last != nil {
		p.record.passes += last.passes
	}
	r.mu.Unlock()
	if p.record.passes > rehearsalPasses {
		return
	}
	if err := panics.Catch(sync); err != nil {
		unanswered := kube.Uncertain(err) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || errors.Is(err, panics.Err)
		p.record.Failures = []report.Failure{{Loop: p.loop.spec.Name, Key: fmt.Sprint(p.key), Err: err, Unanswered: unanswered}}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.records[key] = p.record
}
