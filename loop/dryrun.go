package loop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/minikcm/minikcm/internal/base/panics"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/host"
	"github.com/minikcm/minikcm/internal/runtime/informer"
	"github.com/minikcm/minikcm/internal/runtime/queue"
)

const (
	// maxDryPasses bounds the passes of a key. No write takes effect in a dry run, so keys that wake each other would never stop.
	maxDryPasses = 3
	// dryUptime is how long a dry run counts as having led and watched, so that it shows what an established leader would do.
	dryUptime = 365 * 24 * time.Hour
)

// A dryRun collects what the passes of a manager would do.
type dryRun struct {
	snapshot *informer.Snapshot

	mu   sync.Mutex
	keys map[dryKey]*dryResult
}

// A dryKey is one key of one queue. Both are of types that only the loop knows.
type dryKey struct{ queue, key any }

type dryResult struct {
	host.Report
	passes int
}

// A dryWriter records the writes and warnings of one pass, and sends nothing.
type dryWriter struct {
	loop string

	mu    sync.Mutex
	found host.Report
}

func (w *dryWriter) write(c change) (result Object, err error) {
	if c.assume != nil {
		result, err = c.assume()
	}
	// A create without a name is a review, such as a SubjectAccessReview. It asks a question and changes nothing.
	if err != nil || c.method == http.MethodPost && c.target.Name == "" {
		return result, err
	}
	write := host.Write{
		Loop: w.loop, Method: c.method, Target: c.target, Destruction: c.harm.action, Before: encodeIfAny(c.before), After: encodeIfAny(c.after),
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.found.Writes = append(w.found.Writes, write)
	return result, nil
}

func encodeIfAny(value any) []byte {
	if value == nil {
		return nil
	}
	encoded, _ := json.Marshal(value) // It cannot fail, because the value has been encoded for the request already.
	return encoded
}

func (*dryWriter) fight(func()) {}

func (w *dryWriter) event(e event) {
	if e.severity == corev1.EventTypeWarning {
		w.addFinding(e.about, Finding{Text: e.message}, e.reason)
	}
}

func (w *dryWriter) addFinding(about Ref, f Finding, warningReason string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.found.Notes = append(w.found.Notes, host.Note{Finding: f, Loop: w.loop, About: about, Warning: warningReason})
}

// dryPass reconciles a key with a dry writer, unless the key has had its share of passes.
func (q *Queue[K]) dryPass(key K, _ *queue.Turn) queue.Result {
	m := q.loop.manager
	result := m.dryRun.resultOf(dryKey{q, key})
	result.passes++
	if result.passes > maxDryPasses {
		return queue.Result{}
	}
	writer := &dryWriter{loop: q.loop.spec.Name}
	p := &Pass{passState: &passState{ctx: m.term, loop: q.loop, key: key, writer: writer}}
	writer.found.Failures = failuresOf(p, panics.Catch(func() error { return q.reconcile(p, key) }))
	result.merge(writer.found)
	return queue.Result{}
}

// resultOf returns a result that needs no lock, because a key never has two passes at once.
func (d *dryRun) resultOf(key dryKey) *dryResult {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.keys[key] == nil {
		d.keys[key] = &dryResult{}
	}
	return d.keys[key]
}

// merge adds a key's latest pass to its earlier ones. A later pass sees the same objects, so it mostly repeats what was found before.
// What it repeats is kept once, in its latest form. Only the latest failure counts.
func (r *dryResult) merge(latest host.Report) {
	r.Writes = replaceRepeats(r.Writes, latest.Writes, func(w host.Write) host.WriteID { return w.ID() })
	r.Notes = replaceRepeats(r.Notes, latest.Notes, func(n host.Note) host.NoteID { return n.ID() })
	r.Failures = latest.Failures
}

func replaceRepeats[T any, ID comparable](earlier, latest []T, idOf func(T) ID) []T {
	if len(earlier) == 0 {
		return latest
	}
	repeated := map[ID]bool{}
	for _, item := range latest {
		repeated[idOf(item)] = true
	}
	return append(slices.DeleteFunc(earlier, func(item T) bool { return repeated[idOf(item)] }), latest...)
}

func failuresOf(p *Pass, err error) []host.Failure {
	if err == nil || every(err, func(err error) bool { return errors.As(err, new(predictedRefusal)) }) {
		return nil
	}
	unanswered := kube.Uncertain(err) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || errors.Is(err, panics.Err)
	return []host.Failure{{Loop: p.loop.spec.Name, Key: fmt.Sprint(p.key), Err: err, Unanswered: unanswered}}
}

// A predictedRefusal is the answer to a create of a dry run. It is no failure of the run.
type predictedRefusal struct{ error }

func (m *manager) DryRun(ctx context.Context) (*host.Report, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer context.AfterFunc(m.life, func() { stop(context.Cause(m.life)) })()
	m.term = ctx
	var running sync.WaitGroup
	defer running.Wait()
	defer stop(nil)

	if err := m.informers.AwaitSnapshot(ctx); err != nil {
		return nil, err
	}
	report := &host.Report{Unreadable: m.dryRun.snapshot.Unreadable}
	var loops []*Loop
	for _, l := range m.loops {
		if l.cutOff() != nil {
			report.Skipped = append(report.Skipped, l.spec.Name)
			continue
		}
		loops = append(loops, l)
		running.Go(func() { l.run(ctx, informer.Term{}) })
	}
	isStarting := func(l *Loop) bool { return !l.started.Load() }
	if !m.changes.Await(ctx, func() bool { return !slices.ContainsFunc(loops, isStarting) && m.passes.Zero() }) {
		return nil, context.Cause(ctx)
	}
	for _, result := range m.dryRun.keys {
		report.Add(result.Report)
	}
	for _, l := range loops {
		report.Add(l.explain(ctx))
	}
	report.Add(m.reportUnknownFields(ctx))
	return report, ctx.Err()
}

// reportUnknownFields names the status fields of a newer release. Writes preserve them, but nothing would keep them true.
func (m *manager) reportUnknownFields(ctx context.Context) (report host.Report) {
	const source = "cluster"
	unknown, err := m.informers.UnknownStatusFields(ctx)
	if err != nil {
		report.Failures = []host.Failure{{Loop: source, Key: "statuses", Err: err, Unanswered: true}}
	}
	for ref, fields := range unknown {
		text := fmt.Sprintf("minikcm does not know %s, and would not keep that up to date in this or any other %s", strings.Join(fields, ", "), ref.API.Kind)
		report.Notes = append(report.Notes, host.Note{Finding: Finding{Text: text, Unsupported: true}, Loop: source, About: ref})
	}
	return report
}

// explain calls the loop's explainers. Several run at once, since each may wait for a live read.
func (l *Loop) explain(ctx context.Context) host.Report {
	findings := &dryWriter{loop: l.spec.Name}
	add := func(about Ref, f Finding) { findings.addFinding(about, f, "") }
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, explainer := range l.explainers {
		for _, object := range explainer() {
			group.Go(func() error {
				key := Key{Namespace: object.subject.Namespace, Name: object.subject.Name}
				p := &Pass{passState: &passState{ctx: ctx, loop: l, key: key, writer: &dryWriter{}}}
				failures := failuresOf(p, panics.Catch(func() error { return object.explain(&Explanation{p, object.subject, add}) }))
				findings.mu.Lock()
				defer findings.mu.Unlock()
				findings.found.Failures = append(findings.found.Failures, failures...)
				return nil
			})
		}
	}
	_ = group.Wait() // Errors have gone into the report.
	return findings.found
}
