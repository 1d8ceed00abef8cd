package attachdetach

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// A disk is a piece of storage as its CSI driver knows it. Several volumes, of any type, can stand for the same one.
// An iSCSI or Fibre Channel disk has no driver, and its handle is its name in a node's status.
type disk struct{ driver, handle string }

// inTree reports whether the disk needs no VolumeAttachment. It is attached as soon as the node's status lists it.
func (d disk) inTree() bool { return d.driver == "" }

const uniquePrefix = "kubernetes.io/csi/"

// uniqueName is what a node's status calls the disk.
func (d disk) uniqueName() corev1.UniqueVolumeName {
	if d.inTree() {
		return corev1.UniqueVolumeName(d.handle)
	}
	return corev1.UniqueVolumeName(uniquePrefix + d.driver + "^" + d.handle)
}

func (d disk) String() string { return string(d.uniqueName()) }

// attachmentName is the name that the kubelet looks for.
func (d disk) attachmentName(node string) string {
	return fmt.Sprintf("csi-%x", sha256.Sum256([]byte(d.handle+d.driver+node)))
}

// attachedAs reports whether an attachment's name is that of one of the disks on a node.
func attachedAs(disks []disk, node, name string) bool {
	return slices.ContainsFunc(disks, func(d disk) bool { return d.attachmentName(node) == name })
}

// The functions below return a list, which is empty for what needs no attaching, as indexes want it.

func namedDisk(name corev1.UniqueVolumeName) []disk {
	if volume.IsInTreeName(string(name)) {
		return []disk{{handle: string(name)}}
	}
	rest, csi := strings.CutPrefix(string(name), uniquePrefix)
	driver, handle, whole := strings.Cut(rest, "^")
	if !csi || !whole || driver == "" {
		return nil
	}
	return []disk{{driver, handle}}
}

func specDisk(spec *corev1.PersistentVolumeSpec) []disk {
	switch {
	case spec == nil:
		return nil
	case spec.CSI != nil:
		return []disk{{spec.CSI.Driver, spec.CSI.VolumeHandle}}
	default:
		return namedDisk(corev1.UniqueVolumeName(volume.InTreeName(spec)))
	}
}

func pvDisk(v *corev1.PersistentVolume) []disk {
	translated, err := volume.AsCSI(v)
	if err != nil {
		return nil
	}
	return specDisk(&translated.Spec)
}

func inlineDisk(v *corev1.Volume, namespace string) []disk {
	translated, err := volume.InlineAsPV(v, namespace)
	if translated == nil || err != nil {
		return nil
	}
	return specDisk(&translated.Spec)
}

func inlineDisks(p *pod.Pod) (disks []disk) {
	for _, v := range volume.Of(p) {
		disks = append(disks, inlineDisk(&v, p.Namespace)...)
	}
	return disks
}

func attachedDisks(n *corev1.Node) (disks []disk) {
	for _, v := range n.Status.VolumesAttached {
		disks = append(disks, namedDisk(v.Name)...)
	}
	return disks
}

// listedDisks returns the disks that a node's status says are attached or mounted.
func listedDisks(n *corev1.Node) []disk {
	return append(attachedDisks(n), mountedDisks(n)...)
}

func mountedDisks(n *corev1.Node) (disks []disk) {
	for _, name := range n.Status.VolumesInUse {
		disks = append(disks, namedDisk(name)...)
	}
	return disks
}

func attachmentDisk(a *storagev1.VolumeAttachment) []disk {
	return specDisk(a.Spec.Source.InlineVolumeSpec)
}

func attachmentPV(a *storagev1.VolumeAttachment) []string {
	if name := a.Spec.Source.PersistentVolumeName; name != nil {
		return []string{*name}
	}
	return nil
}
