// Package selinux warns of pods that share a volume, and that could not share a node once the kubelet mounts it with an SELinux label.
//
// It reads pods, PVCs, PVs and CSIDrivers, and only sends Events and keeps a gauge. The compact pod of the other
// loops lacks security contexts, so this loop, which is off by default, has a pod cache of its own.
package selinux

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

type controller struct {
	pods    *loop.Kind[*labelledPod]
	pvcs    *loop.Kind[*corev1.PersistentVolumeClaim]
	pvs     *loop.Kind[*corev1.PersistentVolume]
	drivers *loop.Kind[*storagev1.CSIDriver]
	indexes
	gauge *gauge
	// warned holds the warnings that each pod has had, so that a change of one pod does not repeat those of all others.
	warned *loop.Memory[sets.Set[string]]
}

// Setup watches pods, PVCs, PVs and CSIDrivers. One queue has the volumes that pods may share, and another the pods themselves.
func Setup(l *loop.Loop) {
	l.ReportAs("selinux_warning")
	c := &controller{
		pods: loop.Watch(l, labelledPods), pvcs: loop.Watch(l, kinds.PersistentVolumeClaims),
		pvs: loop.Watch(l, kinds.PersistentVolumes), drivers: loop.Watch(l, kinds.CSIDrivers),
		gauge: newGauge(l.Metrics()),
	}
	c.warned = loop.NewMemory[sets.Set[string]](c.pods)
	c.watch(loop.NewQueue(l, "selinux_warning", c.reconcileDisk))
	loop.Reconcile(c.pods, "selinux_warning_pods", c.reconcilePod)
	loop.Explainer(c.pods, c.explainer())
}

// reconcilePod warns of a volume that the pod's own containers give different labels.
func (c *controller) reconcilePod(p *loop.Pass, target *labelledPod) error {
	for _, m := range target.mounts {
		if len(m.labels) > 1 && c.isNews(target, m.volume.Name) {
			c.pods.Warn(p, target, "MultipleSELinuxLabels", "The containers mount the volume %s with different SELinux labels", m.volume.Name)
		}
	}
	return nil
}

func (c *controller) reconcileDisk(p *loop.Pass, d disk) error {
	users := c.usersOf(d)
	c.gauge.set(d, users)
	for _, found := range firstConflicts(users) {
		if message := found.String(); c.isNews(found.own.pod, message) {
			c.pods.Event(p, found.own.pod, found.property+"Conflict", "%s", message)
		}
	}
	return nil
}

func (c *controller) isNews(target *labelledPod, warning string) (isNews bool) {
	c.warned.Update(target, func(sent sets.Set[string]) sets.Set[string] {
		isNews = !sent.Has(warning)
		return sent.Union(sets.New(warning))
	})
	return isNews
}
