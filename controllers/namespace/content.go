package namespace

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

var pods = loop.Offer{API: pod.Resource.API(), Verbs: []string{"list", "delete", "deletecollection"}}

// empty deletes what it can, and returns what is left. While something that remained last time still does, the other
// kinds need no look. Nothing is left only if one pass has seen every kind that the API server then served to be empty,
// by a list that began after the deletion had settled.
func (c *controller) empty(p *loop.Pass, ns *corev1.Namespace, d *deletion) *leftovers {
	left := &leftovers{}
	overdue := d.swept != nil && !p.Now().Before(d.sweptAt.Add(resweepPeriod))
	if !overdue {
		left = c.sweepRemaining(p, ns, d)
	}
	if overdue || left.nothing() && !d.seenEmpty {
		left = c.sweepAll(p, ns, d)
	}
	d.remaining, d.seenEmpty = left.unfinished, left.nothing()
	return left
}

// sweepRemaining looks at the kinds that remained, and at those that are new in the catalog.
func (c *controller) sweepRemaining(p *loop.Pass, ns *corev1.Namespace, d *deletion) *leftovers {
	left := &leftovers{}
	if d.swept == nil { // It has got no further than the pods.
		c.sweep(p, ns, d, d.remaining, left)
		return left
	}
	catalog := c.discovery.Catalog()
	done := sets.New[loop.API]()
	for _, offer := range d.swept.Offers {
		done.Insert(offer.API)
	}
	for _, offer := range d.remaining {
		done.Delete(offer.API)
	}
	c.sweep(p, ns, d, slices.DeleteFunc(afterPods(catalog), func(o loop.Offer) bool { return done.Has(o.API) }), left)
	d.swept, left.unavailable = catalog, catalog.Unavailable
	return left
}

func (c *controller) sweepAll(p *loop.Pass, ns *corev1.Namespace, d *deletion) *leftovers {
	left := &leftovers{}
	found := c.count(p, ns.Name, pods)
	if found.err == nil && found.staying > 0 {
		_, found.err = c.deleteAll(p, ns, pods)
		left.podsJustDeleted = found.err == nil
	}
	left.add(found)
	if !left.nothing() {
		d.swept = nil
		return left
	}
	catalog, err := c.discovery.Live(p)
	left.discoveryErr, left.unavailable = err, catalog.Unavailable
	if err != nil && d.swept != nil { // The sweep could not be the last one, and the known kinds have had theirs.
		c.sweep(p, ns, d, d.remaining, left)
		return left
	}
	d.swept, d.sweptAt = catalog, p.Now()
	c.sweep(p, ns, d, afterPods(catalog), left)
	d.sharesListsFrom = time.Time{}
	return left
}

// afterPods returns the kinds that are deleted once the pods have gone.
func afterPods(catalog *loop.Catalog) []loop.Offer {
	return slices.DeleteFunc(slices.Clone(catalog.Offers), func(o loop.Offer) bool {
		sameAsCoreEvents := o.Group == "events.k8s.io" && o.Resource == "events"
		return !o.Namespaced || !o.Allows("delete") || o.API == pods.API || sameAsCoreEvents
	})
}

func (c *controller) sweep(p *loop.Pass, ns *corev1.Namespace, d *deletion, offers []loop.Offer, left *leftovers) {
	var mu sync.Mutex
	err := loop.Parallel(offers, func(offer loop.Offer) error {
		if !d.sharesListsFrom.IsZero() && offer.API != pods.API && c.unusedSince(p, offer, d.sharesListsFrom) {
			return nil
		}
		found := c.clear(p, ns, offer)
		mu.Lock()
		defer mu.Unlock()
		left.add(found)
		return nil
	})
	if err != nil { // It is a panic, and no kind can be trusted to be done.
		left.failures, left.unfinished = append(left.failures, err), offers
	}
}

// clear deletes one kind, and returns what remains of it.
func (c *controller) clear(p *loop.Pass, ns *corev1.Namespace, offer loop.Offer) content {
	resource := offer.GroupResource()
	c.mu.Lock()
	likely := c.common[resource] && offer.Allows("deletecollection")
	c.mu.Unlock()
	if !likely {
		if found := c.count(p, ns.Name, offer); found.err != nil || found.staying == 0 && !found.unlistable {
			return found
		}
	}
	deleted, err := c.deleteAll(p, ns, offer)
	found := c.count(p, ns.Name, offer)
	if err != nil {
		found.err = err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if deleted && found.total == 0 && found.err == nil {
		c.common[resource] = true
	} else {
		delete(c.common, resource)
	}
	return found
}

func (c *controller) forgetLostKinds() {
	offers := c.discovery.Catalog().Offers
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.common, func(resource schema.GroupResource, _ bool) bool {
		return !slices.ContainsFunc(offers, func(o loop.Offer) bool { return o.GroupResource() == resource })
	})
}

func (c *controller) count(p *loop.Pass, namespace string, offer loop.Offer) content {
	return c.list(p, namespace, offer, func(string) {})
}

// list counts one kind on the API server, and calls each with every name.
func (c *controller) list(p *loop.Pass, namespace string, offer loop.Offer, each func(name string)) content {
	found := content{offer: offer, finalizers: map[string]int{}}
	if !offer.Allows("list") {
		found.unlistable = true
		return found
	}
	// A 404 is an error like any other. If the kind has really gone, the next pass's catalog says so.
	client := loop.Connect(c.loop, loop.Metadata(offer.API))
	err := client.LiveEach(p, loop.Filter{Namespace: namespace}, func(o *metav1.PartialObjectMetadata) {
		each(o.Name)
		found.total++
		if !loop.Terminating(o) {
			found.staying++
		}
		for _, finalizer := range o.Finalizers {
			found.finalizers[finalizer]++
		}
	})
	switch {
	case apierrors.IsMethodNotSupported(err) && offer.API != pods.API: // The API announces a verb that it lacks.
		found.unlistable = true
	case err != nil:
		found.err = fmt.Errorf("listing %s: %w", offer.GroupResource(), err)
	}
	return found
}

// deleteAll reports whether there was anything to delete. A verb that is announced and then refused counts as not announced.
func (c *controller) deleteAll(p *loop.Pass, ns *corev1.Namespace, offer loop.Offer) (some bool, err error) {
	client := loop.Connect(c.loop, loop.Metadata(offer.API))
	// Without this loop's finalizer the namespace can go at any moment, and a new one can take its name.
	together := offer.Allows("deletecollection") && slices.Contains(ns.Spec.Finalizers, corev1.FinalizerKubernetes) &&
		!c.brake.Guards(offer.API)
	if together {
		some, err = client.DeleteAll(p, ns.Name)
	}
	if !together || apierrors.IsMethodNotSupported(err) {
		some, err = false, nil
		if offer.Allows("list") {
			some, err = c.deleteEach(p, client, ns)
		}
	}
	if err != nil {
		err = fmt.Errorf("deleting %s: %w", offer.GroupResource(), err)
	}
	return some, err
}

// deleteEach returns a postponed delete only if no other has failed, since that would hide the failure from the conditions.
func (c *controller) deleteEach(p *loop.Pass, client *loop.Client[*metav1.PartialObjectMetadata], ns *corev1.Namespace) (some bool, err error) {
	all, err := client.LiveList(p, loop.Filter{Namespace: ns.Name})
	if apierrors.IsMethodNotSupported(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	staying := slices.DeleteFunc(all, func(o *metav1.PartialObjectMetadata) bool { return loop.Terminating(o) })
	if len(staying) == 0 {
		return false, nil
	}
	// If the namespace has outlasted the list, the objects are its own.
	same, err := c.namespaces.Confirm(p, loop.KeyOf(ns), func(live *corev1.Namespace, found bool) bool { return found && live.UID == ns.UID })
	if !same {
		return false, err
	}
	var postponed atomic.Pointer[error]
	err = loop.Parallel(staying, func(o *metav1.PartialObjectMetadata) error {
		err := c.deleteUnlessHeld(p, client, o)
		if loop.Postponed(err) {
			postponed.Store(&err)
			return nil
		}
		return err
	})
	if err == nil && postponed.Load() != nil {
		err = *postponed.Load()
	}
	return true, err
}

func (c *controller) deleteUnlessHeld(p *loop.Pass, client *loop.Client[*metav1.PartialObjectMetadata], o *metav1.PartialObjectMetadata) error {
	options := []loop.DeleteOption{loop.Propagate(metav1.DeletePropagationBackground)}
	if c.brake.Guards(client.API()) {
		if held, err := c.brake.Holds(p, client.API(), o); held || err != nil {
			return err
		}
		options = append(options, loop.IfUnchanged()) // It may be bound at any moment.
	}
	return client.Delete(p, o, options...)
}
