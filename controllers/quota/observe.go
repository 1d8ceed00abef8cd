package quota

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// observeUsage returns what is used of each of a quota's limits. It leaves out those whose kind cannot be counted now.
func (c *controller) observeUsage(p *loop.Pass, q *corev1.ResourceQuota) corev1.ResourceList {
	counted := corev1.ResourceList{}
	for source, names := range namesBySource(q) {
		total, known := c.total(p, q, source)
		if !known {
			continue
		}
		for _, name := range names {
			add(counted, corev1.ResourceList{name: total[name]})
		}
	}
	return counted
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
	case pvcs:
		return sum(within(scopes, c.pvcs.List(q.Namespace), pvcInScope), pvcCharge), true
	case resourceClaims:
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
