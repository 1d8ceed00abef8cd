// Package namespace empties a namespace that is being deleted, and then lets it go.
//
// It reads Namespaces, pods and discovery. It deletes every kind of content, pods first,
// so that no pod runs on without its network policies. The namespace's conditions name what remains.
package namespace

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/controllers/internal/brake"
	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
	"github.com/minikcm/minikcm/loop/meta"
)

// Config holds the loop's settings.
type Config struct {
	// Settle is how long other API servers get to see a deletion and stop admitting content.
	Settle time.Duration
	// SyncPeriod, unless it is 0, is the longest time between two looks at content that remains.
	SyncPeriod time.Duration
	// Brake keeps the PVCs whose volumes would be destroyed with them.
	Brake bool
}

type controller struct {
	Config
	loop       *loop.Loop
	namespaces *loop.Kind[*corev1.Namespace]
	discovery  *loop.Discovery
	deletions  *loop.Memory[*deletion]
	brake      *brake.Brake
	emptying   loop.Index[*corev1.Namespace, bool]
	unused     unusedKinds

	mu sync.Mutex
	// common holds the resources that the last namespace had any of. The next is likely to have them too, which saves a list.
	common map[schema.GroupResource]bool
}

// Setup watches Namespaces. One that is being deleted is also reconciled when its last pod has gone, and when the served kinds change.
func (config Config) Setup(l *loop.Loop) {
	c := &controller{
		Config: config, loop: l, namespaces: loop.Watch(l, kinds.Namespaces), discovery: loop.Discover(l),
		common: map[schema.GroupResource]bool{},
	}
	c.deletions = loop.NewMemory[*deletion](c.namespaces)
	c.emptying = loop.NewIndex(c.namespaces, "emptying", func(ns *corev1.Namespace) []bool { return []bool{awaitsEmptying(ns)} })
	l.ReportWithoutAccount()
	queue := tenant.Reconcile(l, c.namespaces, "namespace", c.reconcile)
	c.brake = brake.New(l, config.Brake, func(claim loop.Key) { queue.Add(tenant.Namespace(claim.Namespace)) })
	pods := loop.Watch(l, pod.Resource)
	pods.OnLaterChange(func(old, current *pod.Pod) {
		if current == nil && pods.Count(old.Namespace) == 0 {
			queue.Add(tenant.Namespace(old.Namespace))
		}
	})
	c.discovery.OnChange(func() {
		c.forgetLostKinds()
		c.unused.forget()
		for _, ns := range c.namespaces.List("") {
			if awaitsEmptying(ns) {
				queue.Add(tenant.Namespace(ns.Name))
			}
		}
	})
	loop.Explainer(c.namespaces, c.explain)
}

// awaitsEmptying also holds if only other finalizers remain, whose controllers may be waiting for the content to go.
func awaitsEmptying(ns *corev1.Namespace) bool {
	return loop.Terminating(ns) && len(ns.Spec.Finalizers) > 0
}

func (c *controller) reconcile(p *loop.Pass, cached *corev1.Namespace) error {
	if !awaitsEmptying(cached) {
		return nil
	}
	// The wait goes by this process's clock, because another machine's clock wrote the deletionTimestamp.
	d := c.deletions.Update(cached, func(known *deletion) *deletion {
		return cmp.Or(known, &deletion{settledAt: p.Now().Add(c.Settle), sharesListsFrom: time.Now().Add(c.Settle)})
	})
	if p.Now().Before(d.settledAt) {
		p.WakeAt(d.settledAt)
		return nil
	}
	// Deleting a collection takes no precondition, and the name may be a new namespace's by now.
	ns, found, err := c.namespaces.Live(p, loop.KeyOf(cached))
	if !found || ns.UID != cached.UID || !awaitsEmptying(ns) {
		return err
	}

	left := c.empty(p.Because("NamespaceDeleted", c.namespaces.Cause(ns).Deleted(), "its namespace is being deleted"), ns, d)
	next := c.plan(ns, left, d, p.Now())
	if next.updateConditions {
		ns, err = c.namespaces.UpdateStatus(p, ns, func(ns *corev1.Namespace) { left.describe(&ns.Status, p.Now()) })
		if err != nil {
			return errors.Join(err, left.err())
		}
	}
	if !next.finalize {
		p.WakeAt(next.lookAgainAt)
		return left.err()
	}
	if slices.Contains(ns.Spec.Finalizers, corev1.FinalizerKubernetes) { // This finalizer is in the spec, where the runtime does not look.
		p = p.Because("NamespaceEmpty", loop.Itself, "%s: it has no content left", corev1.FinalizerKubernetes).As(meta.RemoveFinalizer)
	}
	_, err = c.namespaces.UpdateSubresource(p, ns, "finalize", func(ns *corev1.Namespace) {
		ns.Spec.Finalizers = slices.DeleteFunc(ns.Spec.Finalizers, func(f corev1.FinalizerName) bool { return f == corev1.FinalizerKubernetes })
	})
	return err
}
