package attachdetach

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

func attachmentNamed(name string) *storagev1.VolumeAttachment {
	a := &storagev1.VolumeAttachment{}
	a.Name, a.Spec.NodeName, a.Spec.Source.PersistentVolumeName = name, "n", new("pv")
	return a
}

func TestIsOrphan(t *testing.T) {
	volumeOf := func(handle string) *corev1.PersistentVolume {
		v := &corev1.PersistentVolume{}
		v.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: someDisk.driver, VolumeHandle: handle}
		return v
	}
	standard := someDisk.attachmentName("n")
	for name, c := range map[string]struct {
		attachment string
		volume     *corev1.PersistentVolume
		want       bool
	}{
		"its volume exists":               {standard, volumeOf(someDisk.handle), false},
		"its volume is gone":              {standard, nil, true},
		"its volume is another disk's":    {standard, volumeOf("other"), true},
		"its volume's disk is not known":  {standard, &corev1.PersistentVolume{}, false},
		"another program has named it so": {"backup-1", nil, false},
	} {
		if got := isOrphan(attachmentNamed(c.attachment), c.volume); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestOrphanStep(t *testing.T) {
	start := time.Unix(1e9, 0)
	reporting := managedNode()
	reporting.Status.VolumesAttached = []corev1.AttachedVolume{{Name: someDisk.uniqueName()}}
	for name, c := range map[string]struct {
		node   *corev1.Node
		config Config
		idle   time.Duration
		want   step
	}{
		"the node has only another disk":       {managedNode(disk{someDisk.driver, "other"}), Config{}, 0, detach},
		"the node has it mounted":              {managedNode(someDisk), Config{}, time.Hour, leave},
		"the node may still mount it":          {reporting, Config{}, time.Hour, leave},
		"the kubelet attaches for itself":      {&corev1.Node{}, Config{}, time.Hour, leave},
		"the Node is gone":                     {nil, Config{}, unmountTimeout - 1, leave},
		"the Node has long been gone":          {nil, Config{}, unmountTimeout, forceDetach},
		"the Node is gone, and never by force": {nil, Config{NoForceDetach: true}, time.Hour, leave},
	} {
		if got := c.config.orphanStep(attachmentNamed(someDisk.attachmentName("n")), c.node, start, start.Add(c.idle)); got != c.want {
			t.Errorf("%s: step %d, not %d", name, got, c.want)
		}
	}
}
