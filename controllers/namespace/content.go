package namespace

import (
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/pod"
	"github.com/minikcm/minikcm/loop"
)

var pods = loop.Offer{API: pod.Resource.API(), Verbs: []string{"list", "delete", "deletecollection"}}

// empty deletes what it can, and returns what is left. Nothing is left only if every
// kind that the API server serves was seen to be empty in this very pass.
func (r *remover) empty(p *loop.Pass, namespace string, d *deletion) *leftovers {
	left := &leftovers{}
	// While something that remained last time still does, the other kinds need no look.
	if r.sweep(p, namespace, d.remaining, left); left.nothing() {
		left = r.sweepAll(p, namespace)
	}
	d.remaining = nil
	if left.err() == nil && len(left.unavailable) == 0 {
		for _, c := range left.content {
			d.remaining = append(d.remaining, c.offer)
		}
	}
	return left
}

func (r *remover) sweepAll(p *loop.Pass, namespace string) *leftovers {
	left := &leftovers{}
	found := r.count(p, namespace, pods)
	if found.err == nil && found.staying > 0 {
		_, found.err = r.deleteAll(p, namespace, pods)
		left.podsJustDeleted = found.err == nil
	}
	if left.add(found); !left.nothing() {
		return left
	}
	catalog, err := r.discovery.Live(p)
	left.discoveryErr, left.unavailable = err, catalog.Unavailable
	r.sweep(p, namespace, slices.DeleteFunc(slices.Clone(catalog.Offers), func(o loop.Offer) bool {
		sameAsCoreEvents := o.Group == "events.k8s.io" && o.Resource == "events"
		return !o.Namespaced || !o.Allows("delete") || o.API == pods.API || sameAsCoreEvents
	}), left)
	return left
}

func (r *remover) sweep(p *loop.Pass, namespace string, offers []loop.Offer, left *leftovers) {
	var mu sync.Mutex
	err := loop.Parallel(offers, func(offer loop.Offer) error {
		found := r.clear(p, namespace, offer)
		mu.Lock()
		defer mu.Unlock()
		left.add(found)
		return nil
	})
	left.add(content{err: err})
}

// clear deletes one kind, and returns what remains of it.
func (r *remover) clear(p *loop.Pass, namespace string, offer loop.Offer) content {
	resource := offer.GroupResource()
	r.mu.Lock()
	likely := r.common[resource] && offer.Allows("deletecollection")
	r.mu.Unlock()
	if !likely && offer.Allows("list") {
		if found := r.count(p, namespace, offer); found.err != nil || found.staying == 0 {
			return found
		}
	}
	deleted, err := r.deleteAll(p, namespace, offer)
	found := r.count(p, namespace, offer)
	if err != nil {
		found.err = err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if delete(r.common, resource); deleted && found.total == 0 && found.err == nil {
		r.common[resource] = true
	}
	return found
}

func (r *remover) count(p *loop.Pass, namespace string, offer loop.Offer) content {
	found := content{offer: offer, finalizers: map[string]int{}}
	if !offer.Allows("list") {
		return found
	}
	// A 404 is an error like any other. If the kind has really gone, the next pass's catalog says so.
	err := loop.Connect(r.loop, loop.Metadata(offer.API)).LiveEach(p, loop.Filter{Namespace: namespace}, func(o *metav1.PartialObjectMetadata) {
		if found.total++; !loop.Terminating(o) {
			found.staying++
		}
		if p.Rehearsal() {
			found.objects = append(found.objects, loop.Ref{API: offer.API, Namespace: namespace, Name: o.Name})
		}
		for _, finalizer := range o.Finalizers {
			found.finalizers[finalizer]++
		}
	})
	if err != nil {
		found.err = fmt.Errorf("listing %s: %w", offer.GroupResource(), err)
	}
	return found
}

// deleteAll reports whether there was anything to delete.
func (r *remover) deleteAll(p *loop.Pass, namespace string, offer loop.Offer) (some bool, err error) {
	client := loop.Connect(r.loop, loop.Metadata(offer.API))
	if offer.Allows("deletecollection") {
		some, err = client.DeleteAll(p, namespace)
	} else if offer.Allows("list") {
		var all []*metav1.PartialObjectMetadata
		if all, err = client.LiveList(p, loop.Filter{Namespace: namespace}); err == nil {
			some, err = len(all) > 0, loop.Parallel(all, func(o *metav1.PartialObjectMetadata) error {
				return client.Delete(p, o, loop.Propagate(metav1.DeletePropagationBackground))
			})
		}
	}
	if err != nil {
		err = fmt.Errorf("deleting %s: %w", offer.GroupResource(), err)
	}
	return some, err
}
