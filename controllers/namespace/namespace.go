// Package namespace empties a namespace that is being deleted, and then lets it go.
//
// It reads namespaces, pods and the catalog of kinds. It deletes every kind of content, pods first,
// so that no pod runs on without its network policies. The namespace's conditions name what remains.
package namespace

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// Config holds the loop's settings.
type Config struct {
	// Settle is how long other API servers get to see a deletion and stop admitting content.
	Settle time.Duration
	// SyncPeriod, unless it is 0, is the longest time between two looks at content that remains.
	SyncPeriod time.Duration
}

// Content that remains is looked at again after a quarter of the time that it has stayed, within these bounds.
const firstRecheck, maxRecheck = 250 * time.Millisecond, 15 * time.Second

// resweepPeriod is how often a namespace that stays has all its kinds looked at again.
// A create that was admitted before the deletion can land late, and may be what holds the rest.
const resweepPeriod = 5 * time.Minute

type remover struct {
	Config
	loop       *loop.Loop
	namespaces *loop.Kind[*corev1.Namespace]
	discovery  *loop.Discovery

	mu        sync.Mutex
	deletions map[types.UID]*deletion
	// common holds the resources that the last namespace had any of. The next is likely to, which saves a list.
	common map[schema.GroupResource]bool
}

// deletion is what one namespace's passes tell each other. Losing it costs only time.
type deletion struct {
	noticed time.Time
	// remaining holds the kinds that had content at the last look, or could not be looked at.
	remaining []loop.Offer
	// swept is the catalog whose other kinds have been emptied, or nil. Their last look was at sweptAt.
	swept   *loop.Catalog
	sweptAt time.Time
	// seenEmpty is set if the last pass found nothing, so that only writing the namespace itself is left.
	seenEmpty bool
}

// Setup is the loop.
func (c Config) Setup(l *loop.Loop) {
	r := &remover{
		Config: c, loop: l, namespaces: loop.Watch(l, kinds.Namespaces), discovery: loop.Discover(l),
		deletions: map[types.UID]*deletion{}, common: map[schema.GroupResource]bool{},
	}
	l.ReportWithoutAccount()
	queue := tenant.Reconcile(l, r.namespaces, "namespace", r.sync)
	r.namespaces.OnLaterChange(func(old, current *corev1.Namespace) {
		if current == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			delete(r.deletions, old.UID)
		}
	})
	pods := loop.Watch(l, pod.Resource)
	pods.OnLaterChange(func(old, current *pod.Pod) {
		if current == nil && pods.Count(old.Namespace) == 0 {
			queue.Add(tenant.Namespace(old.Namespace))
		}
	})
	r.discovery.OnChange(func() {
		r.forgetLostKinds()
		for _, ns := range r.namespaces.List("") {
			if ours(ns) {
				queue.Add(tenant.Namespace(ns.Name))
			}
		}
	})
}

func (r *remover) forgetLostKinds() {
	offers := r.discovery.Catalog().Offers
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.common, func(resource schema.GroupResource, _ bool) bool {
		return !slices.ContainsFunc(offers, func(o loop.Offer) bool { return o.GroupResource() == resource })
	})
}

func ours(ns *corev1.Namespace) bool {
	return loop.Terminating(ns) && slices.Contains(ns.Spec.Finalizers, corev1.FinalizerKubernetes)
}

func (r *remover) sync(p *loop.Pass, cached *corev1.Namespace) error {
	if !ours(cached) {
		if loop.Terminating(cached) && len(cached.Spec.Finalizers) > 0 {
			r.namespaces.Explain(p, cached, loop.Finding{
				Text: fmt.Sprintf("it is being deleted, and its spec.finalizers %q hold it", cached.Spec.Finalizers), Stuck: true,
				Advice: "check the controllers that those belong to",
			})
		}
		return nil
	}
	d := r.deletionOf(cached, p.Now())
	settled := d.noticed.Add(r.Settle)
	if p.Now().Before(settled) {
		p.WakeAt(settled)
		return nil
	}
	// Deleting a collection takes no precondition, and the name may be a new namespace's by now.
	ns, found, err := r.namespaces.Live(p, loop.KeyOf(cached))
	if !found || ns.UID != cached.UID || !ours(ns) {
		return err
	}

	left := r.empty(p, ns.Name, d)
	if p.Rehearsal() {
		for _, finding := range left.findings() {
			r.namespaces.Explain(p, ns, finding)
		}
	}
	if left.podsJustDeleted { // they seldom take long, and their end wakes the namespace
		p.WakeAfter(2 * time.Second)
		return nil
	}
	if left.conclusive() && (!left.nothing() || len(ns.Status.Conditions) > 0) {
		if ns, err = r.namespaces.UpdateStatus(p, ns, func(ns *corev1.Namespace) { left.describe(&ns.Status, p.Now()) }); err != nil {
			return errors.Join(err, left.err())
		}
	}
	switch {
	case left.err() != nil: // The back-off sets the pace.
		return left.err()
	case len(left.content) > 0:
		p.WakeAfter(r.recheckAfter(p.Now().Sub(settled)))
		return nil
	case len(left.unavailable) > 0: // An API that comes back or is removed changes the catalog, which wakes the namespace.
		p.WakeAt(d.sweptAt.Add(resweepPeriod))
		return nil
	}
	_, err = r.namespaces.UpdateSubresource(p, ns, "finalize", func(ns *corev1.Namespace) {
		ns.Spec.Finalizers = slices.DeleteFunc(ns.Spec.Finalizers, func(f corev1.FinalizerName) bool { return f == corev1.FinalizerKubernetes })
	})
	return err
}

// deletionOf goes by this process's clock, not the deletionTimestamp, which another machine's clock wrote.
func (r *remover) deletionOf(ns *corev1.Namespace, now time.Time) *deletion {
	r.mu.Lock()
	defer r.mu.Unlock()
	d := r.deletions[ns.UID]
	if d == nil {
		d = &deletion{noticed: now}
		if cached, ok := r.namespaces.Get("", ns.Name); ok && cached.UID == ns.UID { // else nothing would remove it
			r.deletions[ns.UID] = d
		}
	}
	return d
}

func (r *remover) recheckAfter(waited time.Duration) time.Duration {
	pause := min(waited/4, maxRecheck)
	if r.SyncPeriod > 0 {
		pause = min(pause, r.SyncPeriod)
	}
	return max(pause, firstRecheck)
}
