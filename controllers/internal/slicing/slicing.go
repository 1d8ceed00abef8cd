// Package slicing keeps a Service's EndpointSlices in step with the endpoints that it should have, in as few writes as it can.
// The EndpointSlice loop and the mirroring loop share it.
package slicing

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/backends"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// Slice is an EndpointSlice.
type Slice = discoveryv1.EndpointSlice

type packed = loop.Packed[*Slice]

// Want is what a Service's slices should be.
type Want struct {
	Service loop.Key
	Owner   *metav1.OwnerReference
	// Closing is set while the owner is being deleted. A new slice would only hold the garbage collector up.
	Closing bool
	// Labels is given away. Without Annotations, those of the slices are left as they are.
	Labels, Annotations map[string]string
	Groups              []Group
	// Size is the most endpoints that are put into one slice.
	Size int
	// Since is the earliest time that a slice names as the cause of its change.
	Since time.Time
	// Undone reports a fight over the slices, on their owner.
	Undone func(cause string)
	// Added, unless it is nil, is told how many of the endpoints are new to the slices that are to hold them.
	Added func(int)
}

// A Group is endpoints that may share a slice. One without any stands for a single empty slice.
type Group struct {
	Family    discoveryv1.AddressType
	Ports     []discoveryv1.EndpointPort
	Endpoints []Endpoint
}

// Endpoint is an endpoint with one address.
type Endpoint struct {
	discoveryv1.Endpoint
	// Changed is when it began or ceased to serve, if that is known.
	Changed time.Time
}

// Keeper reads and writes the slices of one manager.
type Keeper struct {
	manager    string
	slices     *loop.PackedKind[*Slice]
	byService  loop.Index[*packed, loop.Key]
	amendments *backends.Amendments
}

// NewKeeper declares the cache. Call it in Setup.
func NewKeeper(l *loop.Loop, manager string) *Keeper {
	k := &Keeper{manager: manager, slices: loop.WatchPacked(l, kinds.EndpointSlices), amendments: backends.NewAmendments()}
	k.byService = loop.NewIndex(k.slices.Cache, manager, func(s *packed) []loop.Key { return k.serviceOf(s) })
	return k
}

func (k *Keeper) serviceOf(s loop.Object) []loop.Key {
	service := s.GetLabels()[discoveryv1.LabelServiceName]
	if s.GetLabels()[discoveryv1.LabelManagedBy] != k.manager || service == "" {
		return nil
	}
	return []loop.Key{{Namespace: s.GetNamespace(), Name: service}}
}

// Repair wakes a Service whose slices have changed. Most such changes are the echo of
// a pass, so they wait for one that is due anyway. Call it in Setup.
func (k *Keeper) Repair(q *loop.Queue[loop.Key], batchPeriod time.Duration) {
	wake := func(s *packed) {
		if s == nil {
			return
		}
		for _, service := range k.serviceOf(s) {
			q.AddAfter(service, max(batchPeriod, time.Second))
		}
	}
	k.slices.Cache.OnChange(func(old, current *packed) {
		wake(old)
		wake(current)
	})
}

// Of returns a Service's slices, except those that are being deleted.
func (k *Keeper) Of(service loop.Key) (staying []*Slice) {
	for _, s := range k.byService.Get(service) {
		if !loop.Terminating(s) {
			staying = append(staying, s.Unpack())
		}
	}
	return staying
}

// Keep turns the slices that [Keeper.Of] gave into those that are wanted. It deletes only once all else is written.
func (k *Keeper) Keep(p *loop.Pass, have []*Slice, want *Want) error {
	want.Labels[discoveryv1.LabelServiceName], want.Labels[discoveryv1.LabelManagedBy] = want.Service.Name, k.manager
	drafts, surplus := plan(have, want)
	drafts = slices.DeleteFunc(drafts, func(d *draft) bool {
		return d.slice != nil && k.amendments.Repeats(d.slice, func() backends.Digest { return d.digest(want) })
	})
	if want.Added != nil {
		want.Added(countAdded(drafts))
	}
	var disowned atomic.Bool
	err := loop.Parallel(drafts, func(d *draft) error {
		stored, err := k.write(p, d, want)
		switch {
		case err != nil:
		case !want.owns(stored) || !slices.Contains(k.serviceOf(stored), want.Service):
			disowned.Store(true)
		case !d.storedAs(stored, want):
			k.amendments.Note(stored, d.digest(want))
		}
		return err
	})
	if disowned.Load() { // The next pass will not know that slice for its own, and will make another.
		want.Undone("Something, such as a webhook, changes the owner of each EndpointSlice, or the labels that name its Service and its manager")
	}
	if err != nil {
		return err
	}
	service := loop.CauseAt(kinds.Services.API(), want.Service)
	return k.Delete(p.Because("Surplus", service, "its Service's endpoints do not need this slice"), surplus)
}

// Delete deletes slices, unless someone has changed them, and perhaps taken them over.
func (k *Keeper) Delete(p *loop.Pass, surplus []*Slice) error {
	return loop.Parallel(surplus, func(s *Slice) error { return k.slices.Delete(p, s, loop.IfUnchanged()) })
}

func (k *Keeper) write(p *loop.Pass, d *draft, want *Want) (*Slice, error) {
	if d.slice != nil {
		return k.slices.Update(p, d.slice, func(s *Slice) { d.fill(s, want) })
	}
	fresh := &Slice{AddressType: d.group.Family, ObjectMeta: metav1.ObjectMeta{
		Namespace: want.Service.Namespace, GenerateName: want.Service.Name + "-", OwnerReferences: []metav1.OwnerReference{*want.Owner},
	}}
	d.fill(fresh, want)
	return k.slices.Create(p, fresh)
}

func (d *draft) fill(s *Slice, want *Want) {
	s.Labels, s.Ports, s.Endpoints = want.Labels, d.group.Ports, make([]discoveryv1.Endpoint, len(d.members))
	for i, member := range d.members {
		s.Endpoints[i] = member.Endpoint
	}
	if want.Annotations != nil {
		s.Annotations = maps.Clone(want.Annotations)
	}
	// Proxies measure their latency from this time.
	delete(s.Annotations, corev1.EndpointsLastChangeTriggerTime)
	trigger := d.trigger
	if (d.slice == nil || !trigger.IsZero()) && trigger.Before(want.Since) {
		trigger = want.Since
	}
	if !trigger.IsZero() {
		metav1.SetMetaDataAnnotation(&s.ObjectMeta, corev1.EndpointsLastChangeTriggerTime, trigger.UTC().Format(time.RFC3339Nano))
	}
}
