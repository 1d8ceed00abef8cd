package selinux

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
)

// A disk is the storage behind a volume, which several PVs or pods may name. The zero disk stands for one that never takes a label.
type disk struct {
	// driver is empty for iSCSI and Fibre Channel, which always take a label.
	driver, handle string
}

func diskOfPV(pv *corev1.PersistentVolume) disk {
	if name := volume.InTreeName(&pv.Spec); name != "" {
		return disk{handle: name}
	}
	translated, err := volume.AsCSI(pv)
	if err != nil || translated == nil || translated.Spec.CSI == nil {
		return disk{}
	}
	return disk{translated.Spec.CSI.Driver, translated.Spec.CSI.VolumeHandle}
}

func diskOfInline(v *corev1.Volume, namespace string) disk {
	pv, err := volume.InlineAsPV(v, namespace)
	if err != nil || pv == nil {
		return disk{}
	}
	return diskOfPV(pv)
}

// A source is what a pod's volume names: either a PVC or a disk.
type source struct {
	pvc  loop.Key
	disk disk
}

func sourceOf(target *labelledPod, m mount) source {
	if pvc := m.volume.PersistentVolumeClaim; pvc != nil {
		return source{pvc: loop.Key{Namespace: target.Namespace, Name: pvc.ClaimName}}
	}
	return source{disk: diskOfInline(&m.volume, target.Namespace)}
}

type indexes struct {
	podsBySource loop.Index[*labelledPod, source]
	pvsByDisk    loop.Index[*corev1.PersistentVolume, disk]
}

func (c *controller) watch(queue *loop.Queue[disk]) {
	c.podsBySource = loop.NewIndex(c.pods, "source", func(target *labelledPod) (sources []source) {
		for _, m := range target.mounts {
			sources = append(sources, sourceOf(target, m))
		}
		return sources
	})
	disksOfPV := func(pv *corev1.PersistentVolume) []disk { return []disk{diskOfPV(pv)} }
	c.pvsByDisk = loop.NewIndex(c.pvs, "disk", disksOfPV)

	c.pods.OnChange(func(old, current *labelledPod) {
		for _, d := range slices.Concat(c.disksOf(old), c.disksOf(current)) {
			queue.Add(d)
		}
	})
	loop.Wake(c.pvs, queue, disksOfPV)
	loop.Wake(c.pvcs, queue, func(pvc *corev1.PersistentVolumeClaim) []disk { return []disk{c.diskOfPVC(pvc)} })
	loop.Wake(c.drivers, queue, func(driver *storagev1.CSIDriver) (disks []disk) {
		for _, target := range c.pods.List("") {
			disks = append(disks, slices.DeleteFunc(c.disksOf(target), func(d disk) bool { return d.driver != driver.Name })...)
		}
		return disks
	})
}

func (c *controller) disksOf(target *labelledPod) (disks []disk) {
	for _, m := range cmp.Or(target, &labelledPod{}).mounts {
		named := sourceOf(target, m)
		if pvc, exists := c.pvcs.Get(named.pvc.Namespace, named.pvc.Name); exists {
			named.disk = c.diskOfPVC(pvc)
		}
		disks = append(disks, named.disk)
	}
	return disks
}

func (c *controller) diskOfPVC(pvc *corev1.PersistentVolumeClaim) disk {
	if pv, exists := c.pvs.Get("", pvc.Spec.VolumeName); exists {
		return diskOfPV(pv)
	}
	return disk{}
}

// usersOf returns the pods that mount a disk, sorted by namespace and name.
func (c *controller) usersOf(d disk) (users []user) {
	if d == (disk{}) {
		return nil
	}
	sources := []source{{disk: d}}
	for _, pv := range c.pvsByDisk.Get(d) {
		for _, key := range volume.ClaimRefKey(pv) {
			if pvc, exists := c.pvcs.Get(key.Namespace, key.Name); exists && volume.Bound(pv, pvc) {
				sources = append(sources, source{pvc: key})
			}
		}
	}
	driver, isInstalled := c.drivers.Get("", d.driver)
	takesLabel := d.driver == "" || isInstalled && ptr.Deref(driver.Spec.SELinuxMount, false)
	for _, named := range sources {
		for _, target := range c.podsBySource.Get(named) {
			i := slices.IndexFunc(target.mounts, func(m mount) bool { return sourceOf(target, m) == named })
			users = append(users, user{target, mountingOf(target, target.mounts[i], takesLabel)})
		}
	}
	slices.SortFunc(users, byPod)
	return users
}
