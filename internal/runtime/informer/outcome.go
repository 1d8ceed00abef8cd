package informer

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/loop/meta"
)

// This file turns the outcome of a write into what the key's next sync must wait for.

const (
	// likelyPatience is how long a cache gets to show what is almost sure to have happened.
	likelyPatience = 3 * time.Second
	// deletePatience is longer, since a cache that lags behind a bulk delete should not add a list to each.
	deletePatience = 30 * time.Second
	// doubtPatience lets a write whose reply was lost land before anyone looks for it.
	doubtPatience = 100 * time.Millisecond
)

// ExpectWritten adds to pending until the cache shows an object that a write has returned.
func (i *Informer) ExpectWritten(pending *Pending, o meta.Object) {
	if i.source.Filtered() { // The object may not pass the filter, and then no event comes.
		i.expect(pending, meta.KeyOf(o), likelyPatience, func(cached meta.Object) bool { return cached != nil && revisionOf(cached) >= revisionOf(o) })
	} else {
		i.awaitRevision(pending, revisionOf(o))
	}
	// A write that takes the last finalizer off deletes the object, and is answered with the old revision.
	grace := o.GetDeletionGracePeriodSeconds()
	if o.GetDeletionTimestamp() != nil && len(o.GetFinalizers()) == 0 && (grace == nil || *grace == 0) && i.String() != "namespaces" {
		i.expect(pending, meta.KeyOf(o), likelyPatience, goneOrReplaced(o.GetUID()))
	}
}

// ExpectDeleted adds to pending until the cache shows that an object is gone, or terminating with a grace period of no more than some seconds.
func (i *Informer) ExpectDeleted(pending *Pending, o meta.Object, grace int64) {
	if !i.source.Filtered() {
		i.awaitRevision(pending, revisionOf(o)) // If o was read live, the cache may not have it yet.
	}
	gone := goneOrReplaced(o.GetUID())
	i.expect(pending, meta.KeyOf(o), deletePatience, func(cached meta.Object) bool {
		return gone(cached) || cached.GetDeletionTimestamp() != nil && ptr.Deref(cached.GetDeletionGracePeriodSeconds(), 0) <= grace
	})
}

// ExpectUnknown adds to pending until the cache agrees with the API server about a key whose write had no clear outcome.
func (i *Informer) ExpectUnknown(pending *Pending, key meta.Key) {
	i.expect(pending, key, doubtPatience, func(meta.Object) bool { return false })
}

// ExpectAfterFailure adds to pending what a failed write shows the cache to have missed. Base is nil for a create.
func (i *Informer) ExpectAfterFailure(pending *Pending, key meta.Key, base meta.Object, err error) {
	switch {
	case kube.Uncertain(err):
		i.ExpectUnknown(pending, key)
	case apierrors.IsAlreadyExists(err):
		i.expect(pending, key, likelyPatience, func(cached meta.Object) bool { return cached != nil })
	case base == nil:
	case apierrors.IsNotFound(err):
		i.expect(pending, key, likelyPatience, goneOrReplaced(base.GetUID()))
	case apierrors.IsConflict(err):
		i.expect(pending, key, likelyPatience, func(cached meta.Object) bool { return cached == nil || revisionOf(cached) > revisionOf(base) })
	}
}
