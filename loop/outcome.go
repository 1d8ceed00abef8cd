package loop

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/minikcm/minikcm/internal/kube"
)

// This file turns the outcome of a write into what the key's next pass must wait for.

const (
	// likelyPatience is how long a cache gets to show what is almost sure to have happened.
	likelyPatience = 3 * time.Second
	// deletePatience is longer, since a cache that lags behind a bulk delete should not add a list to each.
	deletePatience = 30 * time.Second
	// doubtPatience lets a write whose reply was lost land before anyone looks for it.
	doubtPatience = 100 * time.Millisecond
)

func (i *informer) written(d *debt, o Object) {
	if i.source.filtered() { // the object may not pass the filter
		i.expect(d, KeyOf(o), likelyPatience, func(cached Object) bool { return cached != nil && revisionOf(cached) >= revisionOf(o) })
	} else {
		i.awaitRevision(d, revisionOf(o))
	}
	// A write that takes the last finalizer off deletes the object, and is answered with the old revision.
	grace := o.GetDeletionGracePeriodSeconds()
	if Terminating(o) && len(o.GetFinalizers()) == 0 && (grace == nil || *grace == 0) && i.String() != "namespaces" {
		i.expect(d, KeyOf(o), likelyPatience, goneOrReplaced(o.GetUID()))
	}
}

func (i *informer) deleted(d *debt, o Object) {
	if !i.source.filtered() {
		i.awaitRevision(d, revisionOf(o)) // if o was read live, the cache may not have it yet
	}
	gone := goneOrReplaced(o.GetUID())
	i.expect(d, KeyOf(o), deletePatience, func(cached Object) bool { return gone(cached) || Terminating(cached) })
}

func (i *informer) inDoubt(d *debt, key Key) {
	i.expect(d, key, doubtPatience, func(Object) bool { return false })
}

// failed waits for what a refusal shows the cache to have missed. Base is nil for a create.
func (i *informer) failed(d *debt, key Key, base Object, err error) {
	switch {
	case kube.Uncertain(err):
		i.inDoubt(d, key)
	case apierrors.IsAlreadyExists(err):
		i.expect(d, key, likelyPatience, func(cached Object) bool { return cached != nil })
	case base == nil:
	case apierrors.IsNotFound(err):
		i.expect(d, key, likelyPatience, goneOrReplaced(base.GetUID()))
	case apierrors.IsConflict(err):
		i.expect(d, key, likelyPatience, func(cached Object) bool { return cached == nil || revisionOf(cached) > revisionOf(base) })
	}
}
