// Package quota counts what each ResourceQuota limits, and writes that into its status.
//
// The API server charges a quota as it admits an object, before any cache can show that object. A recount would undo
// such a charge, so only what frees something causes a full one. A new object causes one that can only raise the figures.
package quota

import (
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// Config holds the loop's settings.
type Config struct {
	// SyncPeriod is the time between recounts that nothing has asked for. They refund what was admitted and then not stored. 0 means none.
	SyncPeriod time.Duration
}

const (
	// batch gathers the deletions of many objects into one recount.
	batch = 100 * time.Millisecond
	// additionBatch does the same for new objects, whose recount seldom changes anything.
	additionBatch = 2 * time.Second
	// unlistedPause is how soon a kind whose cache is not in order is looked at again.
	unlistedPause = 5 * time.Second
)

type controller struct {
	Config
	quotas   *loop.Kind[*corev1.ResourceQuota]
	pods     *pod.Kind
	services *loop.Kind[*corev1.Service]
	pvcs     *loop.Kind[*corev1.PersistentVolumeClaim]
	devices  *loop.Kind[*resourcev1.ResourceClaim]
	classes  *loop.Kind[*resourcev1.DeviceClass]
	all      *loop.Kinds
	bySource loop.Index[*corev1.ResourceQuota, subject]
	queue    *loop.Queue[loop.Key]
	// freed holds the subjects of which something has gone. Its passes wake the quotas, so that a handler need not go through them.
	freed *loop.Queue[subject]
	// added holds the subjects of which something has come.
	added *loop.Queue[subject]
}

// Setup watches quotas and every kind that one could count. A quota is recounted when its spec changes, and when something frees part of it.
func (cfg Config) Setup(l *loop.Loop) {
	c := &controller{
		Config: cfg, quotas: loop.Watch(l, kinds.ResourceQuotas), pods: loop.Watch(l, pod.Resource), services: loop.Watch(l, kinds.Services),
		pvcs: loop.Watch(l, kinds.PersistentVolumeClaims), devices: loop.Watch(l, kinds.ResourceClaims),
		classes: loop.Watch(l, deviceClasses),
	}
	c.quotas.ExpectOtherWriters() // The API server raises the same figures that a recount lowers.
	c.bySource = loop.NewIndex(c.quotas, "source", subjectsOf)
	c.queue = loop.NewQueue(l, "resourcequota_primary", c.reconcile)
	c.quotas.OnChange(func(old, current *corev1.ResourceQuota) {
		switch {
		case old == nil:
			c.queue.Add(loop.KeyOf(current))
		case current == nil || !reflect.DeepEqual(old.Spec, current.Spec):
			c.queue.Reset(loop.KeyOf(old))
		}
	})
	c.freed = loop.NewQueue(l, "resourcequota_replenishment", c.wakeQuotas)
	c.added = loop.NewQueue(l, "resourcequota_additions", c.chargeLateObjects)
	c.all = loop.WatchAll(l, func(k *loop.Kind[loop.Object], old, current loop.Object) {
		switch {
		case current == nil:
			c.recount(subject{old.GetNamespace(), k.API().GroupResource()})
		case old == nil:
			c.noteAddition(subject{current.GetNamespace(), k.API().GroupResource()})
		}
	})
	c.all.OnChange(c.catalogChanged)
	c.classes.OnLaterChange(func(_, _ *resourcev1.DeviceClass) { c.classesChanged() })
	recountUnless(c, c.pods, samePodCharge)
	recountUnless(c, c.services, func(a, b *corev1.Service) bool { return sameCharge(serviceCharge(a), serviceCharge(b)) })
	recountUnless(c, c.pvcs, samePVCCharge)
}

func (c *controller) reconcile(p *loop.Pass, key loop.Key) error {
	q, exists := c.quotas.Get(key.Namespace, key.Name)
	if !exists {
		return nil
	}
	if c.SyncPeriod > 0 {
		p.WakeAfter(c.SyncPeriod)
	}
	counted := c.observeUsage(p, q)
	_, err := c.quotas.UpdateStatus(p, q, func(q *corev1.ResourceQuota) { q.Status = statusOf(q, counted) })
	return err
}

// chargeLateObjects raises the figures that lack an object which a cache showed late. Admission has not charged that object
// if it is older than the quota, and a recount may have undone the charge if it is not.
func (c *controller) chargeLateObjects(p *loop.Pass, s subject) error {
	return loop.Parallel(c.bySource.Get(s), func(q *corev1.ResourceQuota) error {
		counted := c.observeUsage(p, q)
		_, err := c.quotas.UpdateStatus(p, q, func(q *corev1.ResourceQuota) {
			for name, stored := range q.Status.Used {
				if found, known := counted[name]; known && found.Cmp(stored) > 0 {
					q.Status.Used[name] = found
				}
			}
		})
		return err
	})
}

// statusOf keeps a figure that could not be counted, and the spelling of one that has not changed.
func statusOf(q *corev1.ResourceQuota, counted corev1.ResourceList) corev1.ResourceQuotaStatus {
	status := corev1.ResourceQuotaStatus{Hard: q.Spec.Hard, Used: counted}
	for name, before := range q.Status.Used {
		_, limited := q.Spec.Hard[name]
		if now, known := counted[name]; limited && (!known || now.Cmp(before) == 0) {
			status.Used[name] = before
		}
	}
	return status
}
