package loop

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/kube"
)

const (
	minWatchTime = 10 * time.Minute
	// The pause between attempts to list or watch. An unserved kind is looked for more slowly.
	firstReconnect, maxReconnect, unservedPeriod = 200 * time.Millisecond, 8 * time.Second, time.Minute
)

// ErrRestored ends a manager whose API server has gone back in time, as after a restore of etcd.
// Its caches describe a future that never happened.
var ErrRestored = errors.New("the cluster's state is older than the caches")

// informer keeps a store equal to one resource, and tells loops what changes.
//
// client-go's informer is not used because it hides why a watch ended, and after
// a broken one no loop may act until the server is known not to have been restored.
type informer struct {
	source    *source
	selection kube.Selection // the source's, unless a rehearsal narrows it
	manager   *Manager
	store     store
	link      link
	turns     turns
	waits     waits
	// caughtUp is closed once the cache holds what the last leader wrote.
	caughtUp func() <-chan struct{}
	// discovered is set if no loop declared the resource.
	discovered bool

	delivery sync.Mutex // held from a change to the store until its handlers have run
	handlers []func(old, current Object)
	lists    uint32
}

func newInformer(m *Manager, s *source) *informer {
	i := &informer{source: s, selection: s.selection, manager: m}
	i.store.spaces, i.store.indexes = map[string]map[string]*entry{}, map[indexID]indexer{}
	i.store.logger = m.logger
	i.link.changed = m.changes.announce
	i.caughtUp = sync.OnceValue(i.catchUp)
	return i
}

func (i *informer) String() string { return i.source.api().GroupResource().String() }

// subscribe calls handle for each later change and, with replay, first for each object that is there.
func (i *informer) subscribe(handle func(old, current Object), replay bool) {
	i.delivery.Lock()
	defer i.delivery.Unlock()
	guarded := func(old, current Object) {
		defer logPanic(i.manager.logger)
		handle(old, current)
	}
	if replay {
		for _, o := range collect[Object](&i.store, "", nil) {
			guarded(nil, o)
		}
	}
	i.handlers = append(i.handlers, guarded)
}

func (i *informer) run(ctx context.Context) {
	var version string     // to watch from; empty if a list is due
	var brokenAt time.Time // zero unless the last attempt failed
	for failures := 0; ctx.Err() == nil; {
		began := time.Now()
		var err error
		// A long outage may have been a restore that the server has already overtaken, which only a list can show.
		if version == "" || !brokenAt.IsZero() && time.Since(brokenAt) > briefGap {
			version, err = i.list(ctx)
			brokenAt = time.Time{}
		}
		if err == nil {
			err = i.watch(ctx, &version, !brokenAt.IsZero())
		}
		if err == nil {
			brokenAt = time.Time{}
			continue
		}
		if i.link.problem() == nil {
			brokenAt = time.Now()
		}
		if errors.Is(err, ErrRestored) {
			if i.link.fail(err); !i.discovered {
				i.manager.fail(err)
				return
			}
			// An aggregated API that keeps its objects in memory starts from nothing at each restart,
			// which must not cost all loops their caches. After a restore the declared caches notice too.
			i.forget()
		}
		if needsList(err) {
			version = ""
		}
		if failures++; time.Since(began) > maxReconnect {
			failures = 1
		}
		kube.Sleep(ctx, i.setback(ctx, err, failures))
	}
}

func needsList(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.IsNotFound(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) || errors.Is(err, errUnreadable) || errors.Is(err, ErrRestored)
}

// setback records a failure to list or watch, and returns the pause before the next attempt.
func (i *informer) setback(ctx context.Context, err error, failures int) time.Duration {
	if i.unserved(err) {
		return kube.Backoff(failures, time.Second, unservedPeriod)
	}
	i.link.fail(err)
	const worthTelling = 4
	if failures == worthTelling && ctx.Err() == nil {
		i.manager.complain(ctx, i, err)
	}
	return kube.BackoffAfter(err, failures, firstReconnect, maxReconnect)
}

// unserved reports, and records, that an optional kind's list has failed only because the server lacks it.
func (i *informer) unserved(err error) bool {
	lacking := i.source.optional && apierrors.IsNotFound(err) && i.store.count("") == 0
	if lacking {
		i.link.unserved()
	}
	return lacking
}

// list brings the store up to date one object at a time, so that no second copy of it is ever held.
func (i *informer) list(ctx context.Context) (string, error) {
	began := time.Now()
	i.lists++
	version, err := i.manager.reader.List(ctx, i.selection, 0, func(raw kube.Raw) error {
		return i.receive(ctx, watch.Added, raw, nil)
	})
	if err != nil {
		return "", err
	}
	if err := i.checkNotBehind(parseRevision(version), i.waits.progress().reached); err != nil {
		return "", err
	}
	for _, o := range collect[Object](&i.store, "", func(e *entry) bool { return e.listed != i.lists }) {
		i.apply(KeyOf(o), nil)
	}
	i.waits.advance(parseRevision(version), true)
	i.link.listed(began)
	return version, nil
}

var (
	errEndedEarly = errors.New("the watch ended early")
	errUnreadable = errors.New("the watch cannot be followed")
)

// watch returns nil only if the watch ran for as long as it was meant to.
// After one that did not, the cache counts as cut off until the server's version has been checked.
func (i *informer) watch(ctx context.Context, version *string, suspect bool) error {
	ctx, cancel := context.WithCancelCause(ctx)
	var check sync.WaitGroup
	opened := func() {
		if !suspect {
			return
		}
		reached := i.waits.progress().reached
		check.Go(func() {
			if err := i.probe(ctx, reached); err != nil {
				cancel(err)
			} else if ctx.Err() == nil {
				i.link.resumed()
			}
		})
	}
	began, timeout := time.Now(), minWatchTime+rand.N(minWatchTime)
	err := i.manager.reader.Watch(ctx, i.selection, *version, timeout, opened, func(kind watch.EventType, raw kube.Raw) error {
		return i.receive(ctx, kind, raw, version)
	})
	cancel(err)
	check.Wait()
	if err == nil && time.Since(began) < timeout-time.Minute {
		err = errEndedEarly
	}
	if cause := context.Cause(ctx); errors.Is(cause, ErrRestored) || errors.Is(err, context.Canceled) {
		return cause
	}
	return err
}

func (i *informer) probe(ctx context.Context, reached revision) error {
	selection := i.selection
	selection.Accept = kube.Metadata
	version, err := i.manager.reader.List(ctx, selection, 1, func(kube.Raw) error { return nil })
	if err != nil {
		return err
	}
	return i.checkNotBehind(parseRevision(version), reached)
}

func (i *informer) checkNotBehind(server, cache revision) error {
	if server != 0 && server < cache {
		return fmt.Errorf("%w: %s are at version %d, and the cache at %d", ErrRestored, i, server, cache)
	}
	return nil
}

// checkNotPast recognises a restore whose revision was bumped, or has overtaken the cache's: an object
// has an older version than before, or a list shows one that the cache has already seen come and go.
func (i *informer) checkNotPast(o Object, listed bool) error {
	if old := i.store.get(KeyOf(o)); old != nil && old.GetUID() == o.GetUID() {
		return i.checkNotBehind(revisionOf(o), revisionOf(old))
	}
	if listed && revisionOf(o) != 0 && revisionOf(o) <= i.waits.progress().reached {
		return fmt.Errorf("%w: %q is among the %s again, after it was deleted", ErrRestored, KeyOf(o), i)
	}
	return nil
}

// receive takes one object of a list or, if version is given, one event of a watch.
func (i *informer) receive(ctx context.Context, kind watch.EventType, raw kube.Raw, version *string) error {
	var object Object
	var err error
	if kind != watch.Bookmark {
		object, err = i.manager.decode(i.source, raw)
	}
	if object == nil {
		// A custom resource that does not fit its Go type is left out. Its metadata still moves the watch on.
		var meta metav1.PartialObjectMetadata
		if metaErr := raw.Into(&meta); metaErr != nil || err != nil && raw.Protobuf {
			return errors.Join(errUnreadable, err, metaErr)
		}
		if object = &meta; err != nil {
			klog.FromContext(ctx).Error(err, "Ignoring an object", "resource", i.String(), "object", strconv.Quote(KeyOf(object).String()))
			kind = watch.Deleted
		}
	}
	key := KeyOf(object)
	switch kind {
	case watch.Added, watch.Modified:
		if err := i.checkNotPast(object, version == nil); err != nil {
			return err
		}
		i.apply(key, object)
	case watch.Deleted:
		i.apply(key, nil)
	default:
	}
	if version != nil {
		// An aggregated API may report a deletion with the object's last version. Going on from
		// there would replay older events, which look like a restore.
		if r := revisionOf(object); kind != watch.Deleted || r == 0 || r > parseRevision(*version) {
			*version = object.GetResourceVersion()
		}
		i.waits.advance(revisionOf(object), kind != watch.Bookmark)
	}
	return nil
}

// apply changes the store and runs the handlers. A name that has a new UID is a delete and an add.
func (i *informer) apply(key Key, current Object) {
	i.delivery.Lock()
	defer i.delivery.Unlock()
	old := i.store.get(key)
	switch {
	case old == nil && current == nil:
		return
	case old == nil || current == nil:
	case old.GetUID() != current.GetUID():
		i.store.put(key, current, i.lists)
		i.notify(old, nil)
		old = nil
	case old.GetResourceVersion() == current.GetResourceVersion() && current.GetResourceVersion() != "":
		i.store.put(key, old, i.lists)
		return
	}
	i.store.put(key, current, i.lists)
	i.notify(old, current)
	i.waits.observe(key, current)
}

func (i *informer) notify(old, current Object) {
	for _, handle := range i.handlers {
		handle(old, current)
	}
}

// forget empties a cache that is cut off, and ends the waits on it.
func (i *informer) forget() {
	for _, o := range collect[Object](&i.store, "", nil) {
		i.apply(KeyOf(o), nil)
	}
	i.waits.reset()
}
