package attachdetach

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// orphanDetacher detaches the VolumeAttachments whose PersistentVolume has been deleted by force, or replaced.
//
// Such an attachment no longer says which disk it is for, so a new leader has no disk's pass that finds it. But its name is
// a hash of the disk, which is enough to check that its node does not list the disk and that no pod there needs it.
type orphanDetacher struct {
	*controller
	// idleSince says since when no pod has needed an attachment.
	idleSince *loop.Memory[time.Time]
}

var standardName = regexp.MustCompile(`^csi-[0-9a-f]{64}$`)

// watchOrphans looks at the attachments that are there at the start, and at those whose PV is deleted.
func (c *controller) watchOrphans(l *loop.Loop) {
	s := &orphanDetacher{controller: c, idleSince: loop.NewMemory[time.Time](c.attachments)}
	queue := loop.NewQueue(l, "attach_strays", s.reconcile)
	wake := func(attachments []*storagev1.VolumeAttachment) {
		for _, a := range attachments {
			queue.Add(a.Name)
		}
	}
	c.pvs.OnLaterChange(func(old, current *corev1.PersistentVolume) {
		if current == nil {
			wake(c.attachmentsByPV.Get(old.Name))
		}
	})
	loop.NewQueue(l, "attach_strays", func(*loop.Pass, struct{}) error {
		wake(c.attachments.List(""))
		return nil
	}).Add(struct{}{})
}

// isOrphan takes the PV that an attachment names, or nil if there is none.
func isOrphan(a *storagev1.VolumeAttachment, v *corev1.PersistentVolume) bool {
	if loop.Terminating(a) || a.Spec.Source.PersistentVolumeName == nil || !standardName.MatchString(a.Name) {
		return false
	}
	if v == nil {
		return true
	}
	disks := pvDisk(v)
	return len(disks) > 0 && !attachedAs(disks, a.Spec.NodeName, a.Name)
}

// orphanStep is the step for an orphaned attachment that no pod has needed since a time. Its node is nil if that is gone.
func (c Config) orphanStep(a *storagev1.VolumeAttachment, n *corev1.Node, idleSince, now time.Time) step {
	if n != nil && !managed(n) {
		return leave
	}
	if n != nil && attachedAs(listedDisks(n), n.Name, a.Name) {
		return leave // The node names the disk, so that disk's own pass finds the attachment.
	}
	return c.stepWhereUnneeded(&diskOnNode{node: n, attachment: a, mounted: n == nil, timers: timers{idleSince: idleSince}}, now)
}

func (s *orphanDetacher) reconcile(p *loop.Pass, name string) error {
	a, exists := s.attachments.Get("", name)
	if !exists {
		return nil
	}
	if !isOrphan(a, s.cachedPV(a)) {
		s.idleSince.Forget(a)
		return nil
	}
	p.Recheck() // Orphans are rare, so they are polled, and no change to a pod or a node has to look for them.
	needed := slices.ContainsFunc(s.podsByNode.Get(a.Spec.NodeName), func(user *pod.Pod) bool { return s.mayNeed(user, name, a) })
	if needed {
		s.idleSince.Forget(a)
		return nil
	}
	idleSince := s.idleSince.Update(a, func(since time.Time) time.Time { return cmp.Or(since, p.Now()) })
	n, _ := s.nodes.Get("", a.Spec.NodeName)
	if s.orphanStep(a, n, idleSince, p.Now()) == leave {
		return nil
	}
	confirmed, err := s.confirm(p, a, idleSince)
	if err != nil || !confirmed {
		return err
	}
	volume := loop.CauseAt(kinds.PersistentVolumes.API(), loop.Key{Name: ptr.Deref(a.Spec.Source.PersistentVolumeName, "")}).Deleted()
	return s.attachments.Delete(p.Because("VolumeMissing", volume, "its PV is gone, and no pod on the node %s needs it", a.Spec.NodeName), a)
}

func (s *orphanDetacher) cachedPV(a *storagev1.VolumeAttachment) *corev1.PersistentVolume {
	if a.Spec.Source.PersistentVolumeName == nil {
		return nil
	}
	v, _ := s.pvs.Get("", *a.Spec.Source.PersistentVolumeName)
	return v
}

// confirm decides again, with the PV, the node and its pods as the API server has them.
func (s *orphanDetacher) confirm(p *loop.Pass, a *storagev1.VolumeAttachment, idleSince time.Time) (bool, error) {
	v, _, err := s.pvs.LiveByList(p, loop.Key{Name: *a.Spec.Source.PersistentVolumeName})
	if err != nil || !isOrphan(a, v) {
		return false, err
	}
	n, _, err := s.nodes.Live(p, loop.Key{Name: a.Spec.NodeName})
	if err != nil || s.orphanStep(a, n, idleSince, p.Now()) == leave {
		return false, err
	}
	needed, err := s.neededLive(p, a.Spec.NodeName, a.Name, a)
	return err == nil && !needed, err
}
