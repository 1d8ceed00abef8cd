package informer

import (
	"errors"
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/loop/meta"
)

// ErrRestored ends a manager whose API server has gone back in time, as after a restore of etcd.
// Its caches describe a future that never happened.
var ErrRestored = errors.New("the cluster's state is older than the caches")

func (i *Informer) checkNotBehind(server, cache revision) error {
	if server != 0 && server < cache {
		return fmt.Errorf("%w: %s are at version %d, and the cache at %d", ErrRestored, i, server, cache)
	}
	return nil
}

// detectRestore fails if etcd has been restored: an object's resourceVersion has gone down, or a list returns an object that
// was seen to be deleted. That shows even a restore whose revision was bumped, or has overtaken the cache's since.
func (i *Informer) detectRestore(o meta.Object, listed bool) error {
	if old := i.store.get(meta.KeyOf(o)); old != nil && old.GetUID() == o.GetUID() {
		return i.checkNotBehind(revisionOf(o), revisionOf(old))
	}
	if listed && revisionOf(o) != 0 && revisionOf(o) <= i.waits.progress().reached {
		return fmt.Errorf("%w: %q is among the %s again, after it was deleted", ErrRestored, meta.KeyOf(o), i)
	}
	return nil
}

// receive takes one object of a list or, if version is given, one event of a watch.
func (i *Informer) receive(kind watch.EventType, raw kube.Raw, version *string) error {
	var object meta.Object
	var err error
	if kind != watch.Bookmark {
		object, err = i.factory.Decode(i.source, raw)
	}
	if object == nil {
		// A custom resource that does not fit its Go type is left out. Its metadata still moves the watch on.
		var metadata metav1.PartialObjectMetadata
		if metaErr := raw.Into(&metadata); metaErr != nil || err != nil && raw.Protobuf {
			return errors.Join(errUnreadable, err, metaErr)
		}
		object = &metadata
		if err != nil {
			i.factory.Logger.Error(err, "Ignoring an object", "resource", i.String(), "object", strconv.Quote(meta.KeyOf(object).String()))
			kind = watch.Deleted
		}
	}
	key := meta.KeyOf(object)
	switch kind {
	case watch.Added, watch.Modified:
		if err := i.detectRestore(object, version == nil); err != nil {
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
func (i *Informer) apply(key meta.Key, current meta.Object) {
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

func (i *Informer) notify(old, current meta.Object) {
	for _, handle := range i.handlers {
		handle(old, current)
	}
}

// forget empties a cache that is cut off, and ends the waits on it.
func (i *Informer) forget() {
	for _, o := range collect[meta.Object](&i.store, "", nil) {
		i.apply(meta.KeyOf(o), nil)
	}
	i.waits.reset()
}
