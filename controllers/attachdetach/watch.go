package attachdetach

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/minikcm/minikcm/controllers/internal/node"
	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// watch wakes the disks that each change bears on. At the start, pods, attachments and nodes between them name every disk that matters.
func (c *controller) watch() {
	c.pods.OnChange(func(old, current *pod.Pod) {
		if old == nil || current == nil || mayRun(old) != mayRun(current) {
			c.wakeForPod(old)
			c.wakeForPod(current)
		}
	})
	c.attachments.OnChange(func(old, current *storagev1.VolumeAttachment) {
		if current == nil && c.attachmentsByNode.Count(old.Spec.NodeName) == 0 {
			c.deletedNodes.forget(old.Spec.NodeName)
		}
		c.wakeForAttachment(cmp.Or(current, old))
	})
	c.nodes.OnChange(func(old, current *corev1.Node) {
		switch {
		case old == nil:
			c.deletedNodes.forget(current.Name)
		case current != nil:
		case c.nodes.Problem() != nil: // A new list has shown the deletion, so the last cached status may not be the last one.
		case c.attachmentsByNode.Count(old.Name) > 0:
			c.deletedNodes.remember(old)
		}
		c.wakeForStatus(old, current)
		if summarize(old) == summarize(current) {
			return
		}
		name := cmp.Or(current, old).Name
		for _, user := range c.podsByNode.Get(name) {
			c.wakeForPod(user)
		}
		for _, a := range c.attachmentsByNode.Get(name) {
			c.wakeForAttachment(a)
		}
	})

	loop.Wake(c.pvs, c.queue, func(v *corev1.PersistentVolume) []diskKey { return c.keys(pvDisk(v)) })
	loop.Wake(c.pvs, c.podQueue, c.podsToWarn)
	loop.Wake(c.pvcs, c.queue, func(pvc *corev1.PersistentVolumeClaim) []diskKey { return c.keys(c.diskOf(pvc.Spec.VolumeName)) })
	loop.Wake(c.pvcs, c.podQueue, func(pvc *corev1.PersistentVolumeClaim) []loop.Key {
		v, _ := c.pvs.Get("", pvc.Spec.VolumeName)
		return c.podsToWarn(v)
	})
	c.drivers.OnLaterChange(func(old, current *storagev1.CSIDriver) {
		if attachRequired(old) != attachRequired(current) {
			for _, user := range c.pods.List("") {
				c.wakeForPod(user)
			}
		}
	})
}

func (c *controller) keys(disks []disk) (keys []diskKey) {
	for _, d := range disks {
		keys = append(keys, diskKey{d, c})
	}
	return keys
}

func (c *controller) wake(disks []disk) {
	for _, key := range c.keys(disks) {
		c.queue.Add(key)
	}
}

// wakeForPod wakes the disks that a pod needs. The pod may be nil.
func (c *controller) wakeForPod(user *pod.Pod) {
	if user == nil || len(volume.Of(user)) == 0 || !mayRun(user) {
		return
	}
	c.podQueue.Add(loop.KeyOf(user))
	c.wake(inlineDisks(user))
	for _, use := range volume.Uses(user) {
		if pvc, ok := c.pvcs.Get(use.PVC.Namespace, use.PVC.Name); ok {
			c.wake(c.diskOf(pvc.Spec.VolumeName))
		}
	}
}

func (c *controller) wakeForAttachment(a *storagev1.VolumeAttachment) {
	disks := attachmentDisk(a)
	for _, name := range attachmentPV(a) {
		disks = c.diskOf(name)
	}
	if len(disks) == 0 || disks[0].attachmentName(a.Spec.NodeName) != a.Name {
		disks = c.timerStore.on(a.Spec.NodeName) // Its PV has been deleted or replaced.
	}
	c.wake(disks)
}

// wakeForStatus wakes the disks whose entries in a node's status have changed, or all of them if its [nodeSummary] has.
func (c *controller) wakeForStatus(old, current *corev1.Node) {
	same := summarize(old) == summarize(current)
	if same && slices.Equal(old.Status.VolumesInUse, current.Status.VolumesInUse) &&
		slices.Equal(old.Status.VolumesAttached, current.Status.VolumesAttached) {
		return // It is only a heartbeat.
	}
	before, after := entriesOf(old), entriesOf(current)
	changed := before.Union(after)
	if same {
		changed = before.SymmetricDifference(after)
	}
	for e := range changed {
		c.wake(namedDisk(e.name))
	}
}

// nodeSummary is what matters of a node to all of its disks.
type nodeSummary struct{ exists, managed, ready, outOfService bool }

func summarize(n *corev1.Node) nodeSummary {
	if n == nil {
		return nodeSummary{}
	}
	return nodeSummary{true, managed(n), node.Ready(n), node.OutOfService(n)}
}

// An entry is an item of one of the two lists of volumes in a node's status.
type entry struct {
	name  corev1.UniqueVolumeName
	inUse bool
}

func entriesOf(n *corev1.Node) sets.Set[entry] {
	entries := sets.New[entry]()
	if n == nil {
		return entries
	}
	for _, name := range n.Status.VolumesInUse {
		entries.Insert(entry{name, true})
	}
	for _, v := range n.Status.VolumesAttached {
		entries.Insert(entry{v.Name, false})
	}
	return entries
}

func (c *controller) diskOf(volumeName string) []disk {
	if v, ok := c.pvs.Get("", volumeName); ok {
		return pvDisk(v)
	}
	return nil
}

// podsToWarn returns the pods of a PV that cannot be attached. The PV may be nil.
// A pod's pass goes through all of its volumes, so a change to one that is in order must not wake it.
func (c *controller) podsToWarn(v *corev1.PersistentVolume) (keys []loop.Key) {
	if v == nil {
		return nil
	}
	if _, err := volume.AsCSI(v); err == nil && !volume.Unattachable(v) {
		return nil
	}
	for _, pvc := range volume.ClaimRefKey(v) {
		keys = append(keys, objects.Keys(c.podsByPVC.Naming(pvc))...)
	}
	return keys
}
