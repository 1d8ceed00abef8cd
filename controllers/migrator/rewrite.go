package migrator

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/minikcm/minikcm/loop"
)

const (
	fieldManager = "storage-version-migrator-controller"
	// One batch is patched in each batchPeriod, which bounds the load on etcd.
	batchSize, batchPeriod = 200, time.Second
	// discoveryPatience is how old a migration may get while its resource is not served.
	discoveryPatience = time.Minute
)

type (
	metadata = metav1.PartialObjectMetadata
	client   = loop.Client[*metadata]
)

// listed is all that is kept of an object, whatever its size.
type listed struct {
	key             loop.Key
	uid             types.UID
	resourceVersion string
}

// A finalError fails the migration. Any other error is retried.
type finalError struct{ error }

// classify marks the API server's refusals as final. A server that is busy or broken may recover, as may a connection or a token.
func classify(err error) error {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered || loop.Postponed(err) {
		return err
	}
	switch code := status.Status().Code; {
	case code >= http.StatusInternalServerError, code == http.StatusTooManyRequests, code == http.StatusRequestTimeout,
		code == http.StatusUnauthorized, code == http.StatusGone:
		return err
	default:
		return finalError{err}
	}
}

// migrateSome reports whether no object is left to migrate.
func (c *controller) migrateSome(p *loop.Pass, m *migration) (done bool, _ error) {
	objects, err := c.clientFor(p, m)
	if objects == nil {
		return false, err
	}
	if m.Status.ResourceVersion == "" {
		return false, c.takeCheckpoint(p, m, objects)
	}
	backlog, isListed := c.backlogs.Newest().Get(m)
	if !isListed {
		backlog, err = listOutdated(p, objects, m.Status.ResourceVersion)
		if err != nil {
			return false, classify(fmt.Errorf("listing %s: %w", resourceOf(m), err))
		}
	}
	size := min(len(backlog), batchSize)
	failed, err := rewriteAll(p, objects, backlog[:size])
	backlog = append(backlog[size:], failed...) // An object that keeps failing goes last, and holds up no other.
	c.backlogs.Newest().Set(m, backlog)
	if len(backlog) > 0 {
		p.Rest(batchPeriod)
		p.WakeAfter(batchPeriod)
	}
	return len(backlog) == 0, err
}

// clientFor returns nil, with no error, while the migration's resource may be about to be served.
func (c *controller) clientFor(p *loop.Pass, m *migration) (*client, error) {
	resource, catalog := resourceOf(m), c.discovery.Catalog()
	isWanted := func(offer loop.Offer) bool { return offer.GroupResource() == resource }
	if !slices.ContainsFunc(catalog.Offers, isWanted) {
		var err error
		catalog, err = c.discovery.Live(p)
		if err != nil {
			return nil, fmt.Errorf("looking for %s in discovery: %w", resource, err)
		}
	}
	switch i := slices.IndexFunc(catalog.Offers, isWanted); {
	case i < 0 && p.Now().Before(m.CreationTimestamp.Add(discoveryPatience)):
		p.WakeAfter(5 * time.Second)
		return nil, nil
	case i < 0:
		return nil, finalError{fmt.Errorf("the API server does not serve %s", resource)}
	case !catalog.Offers[i].Allows("list", "update", "patch"):
		return nil, finalError{fmt.Errorf("%s cannot be listed, updated and patched", resource)}
	default:
		return loop.Connect(c.loop, loop.Metadata(catalog.Offers[i].API)), nil
	}
}

// takeCheckpoint records the present resourceVersion. Whatever is written later is stored in the new form anyway.
func (c *controller) takeCheckpoint(p *loop.Pass, m *migration, objects *client) error {
	checkpoint, err := objects.LiveVersion(p)
	if err != nil {
		return classify(fmt.Errorf("listing %s: %w", resourceOf(m), err))
	}
	if _, err := resourceversion.CompareResourceVersion(checkpoint, checkpoint); err != nil {
		return finalError{fmt.Errorf("the lists of %s have no usable resourceVersion: %w", resourceOf(m), err)}
	}
	_, err = c.migrations.Newest().UpdateStatus(p, m, func(m *migration) { m.Status.ResourceVersion = checkpoint })
	return err
}

// listOutdated returns the objects that are not known to have been written after the checkpoint.
func listOutdated(p *loop.Pass, objects *client, checkpoint string) (outdated []listed, _ error) {
	err := objects.LiveEach(p, loop.Filter{}, func(o *metadata) {
		if order, err := resourceversion.CompareResourceVersion(o.ResourceVersion, checkpoint); err != nil || order <= 0 {
			outdated = append(outdated, listed{loop.KeyOf(o), o.UID, o.ResourceVersion})
		}
	})
	return outdated, err
}

// rewriteAll returns the objects whose patches have failed.
func rewriteAll(p *loop.Pass, objects *client, batch []listed) (failed []listed, _ error) {
	var mu sync.Mutex
	stored := map[loop.Key]bool{}
	err := loop.Parallel(batch, func(o listed) error {
		err := rewrite(p, objects, o)
		mu.Lock()
		defer mu.Unlock()
		stored[o.key] = err == nil
		return err
	})
	return slices.DeleteFunc(slices.Clone(batch), func(o listed) bool { return stored[o.key] }), err
}

// rewrite sends a patch without a change. The API server stores the object again if its bytes would differ.
func rewrite(p *loop.Pass, objects *client, o listed) error {
	target := &metadata{ObjectMeta: metav1.ObjectMeta{Namespace: o.key.Namespace, Name: o.key.Name, UID: o.uid, ResourceVersion: o.resourceVersion}}
	_, err := objects.Patch(p, target, loop.Patch{IfUnchanged: true, FieldManager: fieldManager})
	if err == nil || apierrors.IsConflict(err) || isGone(err, o) { // After a conflict, someone else has stored it.
		return nil
	}
	return classify(fmt.Errorf("storing %s again: %w", o.key, err))
}

// isGone is false of a 404 for the object's version or namespace, after which the object is still stored in the old form.
func isGone(err error, o listed) bool {
	status, _ := errors.AsType[*apierrors.StatusError](err)
	return loop.Absent(err) && status.Status().Details.Name == o.key.Name
}
