package informer

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/internal/base/panics"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/loop/meta"
)

// Pending counts the writes of one sync that the informers have not seen yet, and calls settled when none is left.
// It starts at one, so that it cannot reach zero while the sync still runs.
type Pending struct {
	open    atomic.Int32
	settled func()
}

// NewPending returns a count of one, which its maker takes back with Done.
func NewPending(settled func()) *Pending {
	pending := &Pending{settled: settled}
	pending.open.Store(1)
	return pending
}

// Done counts one less.
func (pending *Pending) Done() {
	if pending.open.Add(-1) == 0 {
		pending.settled()
	}
}

// A wait ends when the cache reaches a revision or, if until is set, when that accepts what is under key.
type wait struct {
	revision revision
	key      meta.Key
	until    func(cached meta.Object) bool
	pending  *Pending
	doubtful bool // It may never happen, so a cache that does not show it is not behind.
}

// waits holds what is expected of one cache. Its methods are called after the handlers of
// a change have run, so whatever a handler maintains is as fresh as the cache.
type waits struct {
	mu         sync.Mutex
	at         progress
	byRevision []*wait // sorted
	byKey      map[meta.Key][]*wait
}

type progress struct {
	reached revision
	changed revision // of the last list or real event, which unlike a bookmark every cache comes to see
}

func (w *waits) progress() progress {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.at
}

func (w *waits) advance(to revision, changed bool) {
	w.mu.Lock()
	w.at.reached = max(w.at.reached, to)
	if changed {
		w.at.changed = max(w.at.changed, to)
	}
	n := 0
	for n < len(w.byRevision) && w.byRevision[n].revision <= to {
		n++
	}
	ended := slices.Clone(w.byRevision[:n])
	w.byRevision = slices.Delete(w.byRevision, 0, n)
	w.mu.Unlock()
	finish(ended)
}

// any reports whether the cache has yet to show something.
func (w *waits) any() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, open := range w.byKey {
		if slices.ContainsFunc(open, func(c *wait) bool { return !c.doubtful }) {
			return true
		}
	}
	return len(w.byRevision) > 0
}

func (w *waits) observe(key meta.Key, cached meta.Object) {
	finish(w.take(key, func(c *wait) bool { return c.until(cached) }))
}

// take removes and returns some of the waits on a key.
func (w *waits) take(key meta.Key, ends func(*wait) bool) (ended []*wait) {
	w.mu.Lock()
	defer w.mu.Unlock()
	open, waiting := w.byKey[key]
	if !waiting {
		return nil
	}
	open = slices.DeleteFunc(open, func(c *wait) bool {
		if !ends(c) {
			return false
		}
		ended = append(ended, c)
		return true
	})
	w.byKey[key] = open
	if len(open) == 0 {
		delete(w.byKey, key)
	}
	return ended
}

// never is the revision of a cache that has been stopped, for which nothing waits.
const never = ^revision(0)

// reset ends every wait, and starts again from no revision.
func (w *waits) reset() {
	w.advance(never, false)
	w.mu.Lock()
	open := w.byKey
	w.at, w.byKey = progress{}, nil
	w.mu.Unlock()
	for _, ended := range open {
		finish(ended)
	}
}

func finish(ended []*wait) {
	for _, w := range ended {
		w.pending.Done()
	}
}

// awaitRevision adds to pending unless the cache has reached r. The cache must be sure to reach it.
func (i *Informer) awaitRevision(pending *Pending, r revision) {
	w := &i.waits
	w.mu.Lock()
	defer w.mu.Unlock()
	if r <= w.at.reached {
		return
	}
	pending.open.Add(1)
	at, _ := slices.BinarySearchFunc(w.byRevision, r, func(c *wait, r revision) int { return cmp.Compare(c.revision, r) })
	w.byRevision = slices.Insert(w.byRevision, at, &wait{revision: r, pending: pending})
}

// awaitObject adds to pending until the cache's object under key, which may be nil, is accepted.
// It returns nil if that is so already.
func (i *Informer) awaitObject(pending *Pending, key meta.Key, until func(cached meta.Object) bool) *wait {
	i.delivery.Lock()
	defer i.delivery.Unlock()
	w := &i.waits
	w.mu.Lock()
	defer w.mu.Unlock()
	if until(i.store.get(key)) || w.at.reached == never {
		return nil
	}
	if w.byKey == nil {
		w.byKey = map[meta.Key][]*wait{}
	}
	pending.open.Add(1)
	added := &wait{key: key, until: until, pending: pending}
	w.byKey[key] = append(w.byKey[key], added)
	return added
}

// expect is awaitObject for what is only likely to happen. If it has not after patience,
// the API server is asked what is under key, and the cache has to show that instead.
func (i *Informer) expect(pending *Pending, key meta.Key, patience time.Duration, until func(cached meta.Object) bool) {
	added := i.awaitObject(pending, key, until)
	if added == nil {
		return
	}
	askServer := func() {
		if len(i.waits.take(key, func(w *wait) bool { return w == added })) > 0 && i.compare(i.factory.Life, pending, &key) {
			pending.Done()
		}
	}
	time.AfterFunc(patience, func() { panics.Report(i.factory.Fail, askServer) })
}

// WhenCached calls f once the cache has an object under key, unless cancel is called first.
func (i *Informer) WhenCached(key meta.Key, f func()) (cancel func()) {
	pending := NewPending(f)
	defer pending.Done()
	added := i.awaitObject(pending, key, func(cached meta.Object) bool { return cached != nil })
	if added != nil {
		i.waits.mu.Lock()
		added.doubtful = true
		i.waits.mu.Unlock()
	}
	return func() { i.waits.take(key, func(w *wait) bool { return w == added }) }
}

func goneOrReplaced(uid types.UID) func(meta.Object) bool {
	return func(cached meta.Object) bool { return cached == nil || cached.GetUID() != uid }
}

// compare lists one object, or all, and adds to pending what the cache has yet to show of the answer.
// It tries until it succeeds or ctx ends. The list's own revision would be no use to wait for:
// a quiet cache reaches it only by a bookmark, a minute later.
func (i *Informer) compare(ctx context.Context, pending *Pending, only *meta.Key) bool {
	for failures := 1; i.waits.progress().reached != never; failures++ {
		err := i.compareOnce(ctx, pending, only)
		if err == nil || !i.Served() {
			break
		}
		if !timing.Sleep(ctx, kube.BackoffAfter(err, failures, firstReconnect, maxReconnect)) {
			return false
		}
	}
	return true
}

func (i *Informer) compareOnce(ctx context.Context, pending *Pending, only *meta.Key) error {
	own := i.source.selection
	s := Metadata(own.API).Where(own.Namespace, own.Fields).Labelled(own.Labels)
	if only != nil {
		if s.selection.Namespace != "" && s.selection.Namespace != only.Namespace {
			return nil
		}
		s.selection.Namespace, s.selection.Fields = only.Namespace, WithName(s.selection.Fields, only.Name)
	}
	var newest revision
	live := map[types.UID]bool{}
	version, err := i.factory.Reader.List(ctx, s.selection, 0, func(raw kube.Raw) error {
		o, err := i.factory.Decode(&s, raw)
		if err == nil {
			live[o.GetUID()], newest = true, max(newest, revisionOf(o))
		}
		return err
	})
	if err != nil {
		return err
	}
	i.awaitRevision(pending, newest)
	var cached []meta.Object
	if only == nil {
		cached = collect[meta.Object](&i.store, "", nil)
	} else if o := i.store.get(*only); o != nil {
		cached = append(cached, o)
	}
	for _, o := range cached {
		if !live[o.GetUID()] && revisionOf(o) <= parseRevision(version) {
			i.awaitObject(pending, meta.KeyOf(o), goneOrReplaced(o.GetUID()))
		}
	}
	return nil
}

// WithName narrows a field selector, which may be empty, to one name.
func WithName(selector, name string) string {
	if selector != "" {
		selector += ","
	}
	return selector + fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
}
