package attachdetach

import (
	"regexp"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// strays detaches the VolumeAttachments whose PersistentVolume has been deleted by force, or replaced.
//
// Such an attachment no longer says which disk it is for, so a new leader has no disk's pass that finds it. But its name is
// a hash of the disk, which is enough to check that its node does not list the disk and that no pod there needs it.
type strays struct {
	*controller

	mu        sync.Mutex
	idleSince map[string]time.Time // by the attachment's name
}

var standardName = regexp.MustCompile(`^csi-[0-9a-f]{64}$`)

// watchStrays looks at the attachments that are there at the start, and at those whose volume goes.
func (c *controller) watchStrays(l *loop.Loop) {
	s := &strays{controller: c, idleSince: map[string]time.Time{}}
	queue := loop.NewQueue(l, "attach_strays", s.sync)
	wake := func(attachments []*storagev1.VolumeAttachment) {
		for _, a := range attachments {
			queue.Add(a.Name)
		}
	}
	c.volumes.OnLaterChange(func(old, current *corev1.PersistentVolume) {
		if current == nil {
			wake(c.attachmentsByVolume.Get(old.Name))
		}
	})
	loop.NewQueue(l, "attach_strays", func(*loop.Pass, struct{}) error {
		wake(c.attachments.List(""))
		return nil
	}).Add(struct{}{})
}

// isStray takes the volume that an attachment names, or nil if there is none.
func isStray(a *storagev1.VolumeAttachment, v *corev1.PersistentVolume) bool {
	if loop.Terminating(a) || a.Spec.Source.PersistentVolumeName == nil || !standardName.MatchString(a.Name) {
		return false
	}
	if v == nil {
		return true
	}
	disks := volumeDisk(v)
	return len(disks) > 0 && !attachedAs(disks, a.Spec.NodeName, a.Name)
}

// strayStep is the step for a stray that no pod has needed since a time. Its node is nil if that is gone.
func (c Config) strayStep(a *storagev1.VolumeAttachment, n *corev1.Node, idleSince, now time.Time) step {
	if n != nil && attachedAs(listedDisks(n), n.Name, a.Name) {
		return leave // The node names the disk, so that disk's own pass finds the attachment.
	}
	return c.stepOut(&site{node: n, attachment: a, mounted: n == nil, memo: memo{idleSince: idleSince}}, now)
}

func (s *strays) sync(p *loop.Pass, name string) error {
	a, exists := s.attachments.Get("", name)
	if !exists || !isStray(a, s.cachedVolume(a)) {
		s.noteIdle(name, false, p.Now())
		return nil
	}
	p.WakeAfter(timing.Recheck) // Strays are rare, so they are polled, and no change to a pod or a node has to look for them.
	needed := slices.ContainsFunc(s.podsByNode.Get(a.Spec.NodeName), func(user *pod.Pod) bool { return s.mayNeed(user, name, a) })
	idleSince := s.noteIdle(name, !needed, p.Now())
	n, _ := s.nodes.Get("", a.Spec.NodeName)
	if needed || s.strayStep(a, n, idleSince, p.Now()) == leave {
		return nil
	}
	confirmed, err := s.confirm(p, a, idleSince)
	if err != nil || !confirmed {
		return err
	}
	p.Logger().Info("Detaching a volume whose PersistentVolume is gone", "node", a.Spec.NodeName)
	return s.attachments.Delete(p, a)
}

func (s *strays) cachedVolume(a *storagev1.VolumeAttachment) *corev1.PersistentVolume {
	if a.Spec.Source.PersistentVolumeName == nil {
		return nil
	}
	v, _ := s.volumes.Get("", *a.Spec.Source.PersistentVolumeName)
	return v
}

// confirm decides again, with the volume, the node and its pods as the API server has them.
func (s *strays) confirm(p *loop.Pass, a *storagev1.VolumeAttachment, idleSince time.Time) (bool, error) {
	v, _, err := s.volumes.LiveByList(p, loop.Key{Name: *a.Spec.Source.PersistentVolumeName})
	if err != nil || !isStray(a, v) {
		return false, err
	}
	n, _, err := s.nodes.Live(p, loop.Key{Name: a.Spec.NodeName})
	if err != nil || s.strayStep(a, n, idleSince, p.Now()) == leave {
		return false, err
	}
	needed, err := s.neededLive(p, a.Spec.NodeName, a.Name, a)
	return err == nil && !needed, err
}

// noteIdle returns since when no pod has needed an attachment.
func (s *strays) noteIdle(name string, idle bool, now time.Time) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !idle {
		delete(s.idleSince, name)
	} else if _, known := s.idleSince[name]; !known {
		s.idleSince[name] = now
	}
	return s.idleSince[name]
}
