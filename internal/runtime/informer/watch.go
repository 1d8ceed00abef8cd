package informer

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/minikcm/minikcm/internal/base/panics"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/loop/meta"
)

const (
	// A watch is renewed after minWatchTime, or up to twice that. That bounds how long one can be silent unnoticed.
	minWatchTime = 3 * time.Minute
	// silenceLimit is how long a watch may deliver nothing while a write of ours has yet to show in it.
	silenceLimit = 15 * time.Second
	// A watch counts as open after headerPatience even without an answer, since some proxies hold the headers back until the first event.
	headerPatience = time.Second
	// A watch that has been open for provenAfter ends a run of failures.
	provenAfter = 3 * time.Second
	// The pause between attempts to list or watch. An unserved kind is looked for more slowly.
	firstReconnect, maxReconnect, unservedPeriod = 200 * time.Millisecond, 8 * time.Second, time.Minute
	// otherVersionPeriod is how often a version is looked for of a kind that is served in another.
	otherVersionPeriod = 5 * time.Minute
	// pollPeriod is the time between the lists of a resource that announces the verb watch, and refuses it.
	pollPeriod = 30 * time.Second
)

var (
	errEndedEarly = errors.New("the watch ended early")
	errSilent     = errors.New("the watch does not show a write that was made")
	errUnreadable = errors.New("the watch cannot be followed")
)

// A follower is the state of one informer's lists and watches.
type follower struct {
	*Informer
	version    string    // to watch from; empty if a list is due
	justListed bool      // No watch has worked since the last list.
	failures   int       // since a watch last worked
	brokenAt   time.Time // zero while the cache is up to date
	// outOfReach is set once an attempt to resume has failed for another cause than throttling.
	outOfReach bool
}

func (i *Informer) run(ctx context.Context) {
	defer i.complaint.withdraw()
	f := &follower{Informer: i}
	for {
		err := f.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, ErrRestored) {
			i.health.fail(err, 0)
			if !i.discovered {
				i.factory.Fail(err)
				return
			}
			// An aggregated API that keeps its objects in memory starts from nothing at each restart,
			// which must not cost all loops their caches. After a restore the declared caches notice too.
			i.forget()
		}
		if err != nil {
			timing.Sleep(ctx, f.setback(ctx, err))
		}
	}
}

// follow lists if that is due, and then watches. It returns nil if the watch has run for as long as it was meant to.
func (f *follower) follow(ctx context.Context) (err error) {
	// A long outage may have been a restore that the server has already overtaken, which only a list can show.
	// A server that throttles has not been away, and a list would cost it far more than the watch that it refuses.
	if f.version == "" || f.outOfReach && time.Since(f.brokenAt) > briefGap {
		f.version, err = f.list(ctx)
		if err != nil {
			return err
		}
		f.justListed, f.brokenAt, f.outOfReach = true, time.Time{}, false
	}
	worked, err := f.watch(ctx)
	if apierrors.IsResourceExpired(err) && f.justListed && !worked {
		f.factory.Reader.ListInOnePiece(f.selection) // The pages took longer than the server keeps its history.
	}
	if worked {
		f.justListed, f.failures, f.brokenAt, f.outOfReach = false, 0, time.Time{}, false
	} else if !apierrors.IsTooManyRequests(err) {
		f.outOfReach = true
	}
	return err
}

// setback records a failure to list or watch, and returns the pause before the next attempt.
func (f *follower) setback(ctx context.Context, err error) time.Duration {
	f.failures++
	if f.brokenAt.IsZero() {
		f.brokenAt = time.Now()
	}
	if needsList(err) {
		f.version = ""
	}
	switch {
	case f.unserved(ctx, err):
		f.complaint.withdraw()
		if f.awaitOffer(ctx) {
			return 0
		}
		return timing.Backoff(f.failures, time.Second, unservedPeriod)
	case apierrors.IsMethodNotSupported(err) && f.justListed && f.Problem() == nil:
		f.complaint.make(err)
		f.version, f.justListed = "", false
		return pollPeriod
	}
	pause := kube.BackoffAfter(err, f.failures, firstReconnect, maxReconnect)
	f.health.fail(err, pause)
	if f.failures >= failuresWorthTelling || time.Since(f.brokenAt) > outageWorthTelling {
		f.complaint.make(err)
	}
	return pause
}

func needsList(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.IsNotFound(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) || errors.Is(err, errUnreadable) || errors.Is(err, ErrRestored)
}

// unserved reports, and records, that an optional kind has failed only because the server lacks it.
// A 404 can also come from a proxy, so cached objects are dropped only if discovery agrees.
// Discovery also decides after a 403, since a narrow role is refused before the server looks whether it has the resource.
func (i *Informer) unserved(ctx context.Context, err error) bool {
	isForbidden := apierrors.IsForbidden(err)
	if !i.source.optional || !apierrors.IsNotFound(err) && !isForbidden {
		return false
	}
	if i.Count("") > 0 || isForbidden {
		if !i.withdrawn(ctx) {
			return false
		}
		i.health.fail(err, 0) // This comes first, so that no handler takes the removals for deletions.
	}
	i.forget()
	i.health.unserved()
	return true
}

// awaitOffer waits until discovery shows the resource in some version that it did not show before, so that a kind which is
// not served costs no request. It returns false at once if no loop follows discovery, or if that shows this version already.
func (i *Informer) awaitOffer(ctx context.Context) bool {
	discovery := i.factory.discovery
	if discovery == nil || !i.factory.Changes.Await(ctx, func() bool { return discovery.Catalog() != nil }) {
		return false
	}
	offeredVersion := func() string {
		offer, _ := discovery.Catalog().Find(i.API().GroupKind())
		return offer.Version
	}
	before := offeredVersion()
	if before != "" { // Discovery shows only the preferred version, so another can come unannounced.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, otherVersionPeriod)
		defer cancel()
	}
	return before != i.API().Version && i.factory.Changes.Await(ctx, func() bool { return offeredVersion() != before })
}

func (i *Informer) withdrawn(ctx context.Context) bool {
	served, err := i.factory.Reader.Discover(ctx, "/apis", nil)
	if err != nil || i.API().Group == "" || slices.Contains(served.Unavailable, i.API().GroupVersion()) {
		return false
	}
	return !slices.ContainsFunc(served.Offers, func(o meta.Offer) bool {
		return o.GroupResource() == i.API().GroupResource() && o.Version == i.API().Version
	})
}

// list brings the store up to date one object at a time, so that no second copy of it is ever held.
func (i *Informer) list(ctx context.Context) (string, error) {
	began := time.Now()
	i.lists++
	version, err := i.factory.Reader.List(ctx, i.selection, 0, func(raw kube.Raw) error {
		i.health.appeared()
		return i.receive(watch.Added, raw, nil)
	})
	if err != nil {
		return "", err
	}
	if err := i.checkNotBehind(parseRevision(version), i.waits.progress().reached); err != nil {
		return "", err
	}
	for _, o := range collect[meta.Object](&i.store, "", func(e *entry) bool { return e.listed != i.lists }) {
		i.apply(meta.KeyOf(o), nil)
	}
	i.waits.advance(parseRevision(version), true)
	i.health.listed(began)
	return version, nil
}

// watch reports whether the watch was open for a while, and why it ended.
func (f *follower) watch(ctx context.Context) (worked bool, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	w := &openWatch{Informer: f.Informer, opened: make(chan struct{}), suspect: !f.brokenAt.IsZero(), reached: f.waits.progress().reached}
	supervisor := panics.Group{Fail: f.factory.Fail}
	supervisor.Go(func() { cancel(w.supervise(ctx)) })

	began, timeout := time.Now(), minWatchTime+rand.N(minWatchTime)
	err = f.factory.Reader.Watch(ctx, f.selection, f.version, timeout, func() { close(w.opened) }, func(kind watch.EventType, raw kube.Raw) error {
		w.events.Add(1)
		return f.receive(kind, raw, &f.version)
	})
	cancel(err)
	supervisor.Wait()
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, ErrRestored), err != nil && !errors.Is(cause, err):
		err = cause
	case err == nil && time.Since(began) < timeout-time.Minute:
		err = errEndedEarly
	}
	// Behind a proxy that holds headers back, a quiet watch shows that it worked only by being ended without an answer.
	unanswered := w.resumed && time.Since(began) > provenAfter && !errors.As(err, new(apierrors.APIStatus))
	if unanswered {
		f.complaint.withdraw()
	}
	return err == nil || w.proven || unanswered, err
}

// An openWatch is what is known of one watch request.
type openWatch struct {
	*Informer
	opened chan struct{}
	events atomic.Int64
	// suspect is set after a broken watch. The cache then counts as cut off until the server is known to have reached its version.
	suspect bool
	reached revision

	resumed, proven bool
}

// supervise runs beside a watch, and returns a reason to end it.
func (w *openWatch) supervise(ctx context.Context) error {
	if !await(ctx, w.opened, time.After(headerPatience)) {
		return nil
	}
	if w.suspect {
		if err := w.probe(ctx, w.reached); err != nil {
			return err
		}
		w.health.resumed()
	}
	w.resumed = true
	for pause, events, awaited := provenAfter, int64(0), false; timing.Sleep(ctx, pause); pause = silenceLimit {
		if isClosed(w.opened) && !w.proven {
			w.proven = true
			w.complaint.withdraw()
		}
		if awaited && w.waits.any() && w.events.Load() == events {
			return errSilent
		}
		events, awaited = w.events.Load(), w.waits.any()
	}
	return nil
}

// await reports whether either channel was ready before ctx ended.
func await(ctx context.Context, done <-chan struct{}, timeout <-chan time.Time) bool {
	select {
	case <-done:
	case <-timeout:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// probe checks that the server has not gone back in time.
func (i *Informer) probe(ctx context.Context, reached revision) error {
	selection := i.selection
	selection.Accept = kube.Metadata
	version, err := i.factory.Reader.List(ctx, selection, 1, func(kube.Raw) error { return nil })
	if err != nil {
		return err
	}
	return i.checkNotBehind(parseRevision(version), reached)
}
