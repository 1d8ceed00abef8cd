// Package quota counts what each ResourceQuota limits, and writes that into its status.
//
// The API server charges a quota as it admits an object, before any cache can show that object. So neither
// a new object nor a change of status causes a recount, which would undo such charges. What frees something does.
package quota

import (
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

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
	// unlistedPause is how soon a kind whose cache is not in order is looked at again.
	unlistedPause = 5 * time.Second
)

type controller struct {
	Config
	quotas   *loop.Kind[*corev1.ResourceQuota]
	pods     *pod.Kind
	services *loop.Kind[*corev1.Service]
	volumes  *loop.Kind[*corev1.PersistentVolumeClaim]
	devices  *loop.Kind[*resourcev1.ResourceClaim]
	classes  *loop.Kind[*resourcev1.DeviceClass]
	all      *loop.Kinds
	bySource loop.Index[*corev1.ResourceQuota, subject]
	queue    *loop.Queue[loop.Key]
	// freed holds the subjects of which something has gone. Its passes wake the quotas, so that a handler need not go through them.
	freed *loop.Queue[subject]
}

// A subject is the objects of one kind in one namespace.
type subject struct {
	namespace string
	source    schema.GroupResource
}

func (s subject) Tenant() string { return s.namespace }

// Setup is the loop.
func (cfg Config) Setup(l *loop.Loop) {
	c := &controller{
		Config: cfg, quotas: loop.Watch(l, kinds.ResourceQuotas), pods: loop.Watch(l, pod.Resource), services: loop.Watch(l, kinds.Services),
		volumes: loop.Watch(l, kinds.PersistentVolumeClaims), devices: loop.Watch(l, kinds.ResourceClaims),
		classes: loop.Watch(l, deviceClasses),
	}
	c.quotas.ExpectOtherWriters() // The API server raises the same figures that a recount lowers.
	c.bySource, c.queue = loop.NewIndex(c.quotas, "source", subjectsOf), loop.NewQueue(l, "resourcequota_primary", c.sync)
	c.quotas.OnChange(func(old, current *corev1.ResourceQuota) {
		switch {
		case old == nil:
			c.queue.Add(loop.KeyOf(current))
		case current == nil || !reflect.DeepEqual(old.Spec, current.Spec):
			c.queue.Reset(loop.KeyOf(old))
		}
	})
	c.freed = loop.NewQueue(l, "resourcequota_replenishment", c.wakeQuotas)
	c.all = loop.WatchAll(l, func(k *loop.Kind[loop.Object], old, current loop.Object) {
		if current == nil {
			c.recount(subject{old.GetNamespace(), k.API().GroupResource()})
		}
	})
	c.all.OnChange(c.catalogChanged)
	c.classes.OnLaterChange(func(_, _ *resourcev1.DeviceClass) { c.classesChanged() })
	recountUnless(c, c.pods, samePodCharge)
	recountUnless(c, c.services, func(a, b *corev1.Service) bool { return sameCharge(serviceCharge(a), serviceCharge(b)) })
	recountUnless(c, c.volumes, sameVolumeCharge)
}

func subjectsOf(q *corev1.ResourceQuota) (subjects []subject) {
	for source := range namesBySource(q) {
		subjects = append(subjects, subject{q.Namespace, source})
	}
	return subjects
}

// recountUnless follows the edits of a kind whose objects can change their charge.
func recountUnless[T interface {
	loop.Object
	comparable
}](c *controller, k *loop.Kind[T], same func(old, current T) bool) {
	k.OnLaterChange(func(old, current T) {
		var none T
		if old == none || current == none {
			return
		}
		if s := (subject{old.GetNamespace(), k.API().GroupResource()}); c.bySource.Count(s) > 0 && !same(old, current) {
			c.recount(s)
		}
	})
}

func (c *controller) recount(s subject) {
	if c.bySource.Count(s) > 0 {
		c.freed.AddAfter(s, batch)
	}
}

func (c *controller) wakeQuotas(_ *loop.Pass, s subject) error {
	for _, q := range c.bySource.Get(s) {
		c.queue.Add(loop.KeyOf(q))
	}
	return nil
}

// catalogChanged wakes the quotas that have a count missing, since its kind may have arrived.
func (c *controller) catalogChanged() {
	for _, q := range c.quotas.List("") {
		if len(q.Status.Used) < len(q.Spec.Hard) {
			c.queue.AddAfter(loop.KeyOf(q), time.Second)
		}
	}
}

// classesChanged wakes the quotas that limit devices, since an extended resource may now stand for another class.
func (c *controller) classesChanged() {
	for _, q := range c.quotas.List("") {
		if len(namesBySource(q)[deviceClaims]) > 0 {
			c.queue.AddAfter(loop.KeyOf(q), batch)
		}
	}
}

func (c *controller) sync(p *loop.Pass, key loop.Key) error {
	q, exists := c.quotas.Get(key.Namespace, key.Name)
	if !exists {
		return nil
	}
	if c.SyncPeriod > 0 {
		p.WakeAfter(c.SyncPeriod)
	}
	counted := corev1.ResourceList{}
	for source, names := range namesBySource(q) {
		if total, known := c.total(p, q, source); known {
			for _, name := range names {
				add(counted, corev1.ResourceList{name: total[name]})
			}
		}
	}
	_, err := c.quotas.UpdateStatus(p, q, func(q *corev1.ResourceQuota) { q.Status = statusOf(q, counted) })
	return err
}

// total adds up the charges of one kind's objects that are in a quota's scopes.
func (c *controller) total(p *loop.Pass, q *corev1.ResourceQuota, source schema.GroupResource) (_ corev1.ResourceList, known bool) {
	scopes := scopesOf(q)
	switch source {
	case pods:
		total, nextRelease := podTotal(within(scopes, c.pods.List(q.Namespace), podInScope), p.Now())
		p.WakeAt(nextRelease)
		return total, true
	case services:
		return sum(within(scopes, c.services.List(q.Namespace), unscoped), serviceCharge), true
	case volumeClaims:
		return sum(within(scopes, c.volumes.List(q.Namespace), volumeInScope), volumeCharge), true
	case deviceClaims:
		return c.totalOfDevices(p, q.Namespace, scopes)
	}
	k, offered := c.all.Of(source)
	if !offered || !k.API().Namespaced {
		return nil, false
	}
	n := k.Count(q.Namespace) // The cache's health is checked afterwards, since one that is given up is emptied.
	if err := k.Problem(); err != nil || !k.Served() {
		p.Logger().V(2).Info("Cannot count a kind", "resource", source, "err", err)
		p.WakeAfter(unlistedPause)
		return nil, false
	}
	if len(scopes) > 0 {
		return nil, true
	}
	return count(source, n), true
}

// totalOfDevices knows nothing while the API is not served. Its caches are emptied when it is withdrawn, which frees no device.
func (c *controller) totalOfDevices(p *loop.Pass, namespace string, scopes []scope) (_ corev1.ResourceList, known bool) {
	whole := func() bool {
		return c.devices.Problem() == nil && c.classes.Problem() == nil && c.devices.Served() && c.classes.Served()
	}
	wholeBefore := whole()
	claims, classes := c.devices.List(namespace), c.classes.List("")
	if !wholeBefore || !whole() {
		if offer, offered := c.all.Catalog().Find(c.devices.API().GroupKind()); offered && offer.API == c.devices.API() {
			p.WakeAfter(unlistedPause)
		}
		return nil, false
	}
	findPod := func(name string) *pod.Pod {
		found, _ := c.pods.Get(namespace, name)
		return found
	}
	return deviceTotal(within(scopes, claims, unscoped), extendedNames(classes), findPod, p.Now()), true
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
