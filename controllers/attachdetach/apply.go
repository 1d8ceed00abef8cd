package attachdetach

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
	"github.com/minikcm/minikcm/loop/meta"
)

func (c *controller) attach(p *loop.Pass, d disk, s *diskOnNode) error {
	spec := storagev1.VolumeAttachmentSpec{Attacher: d.driver, NodeName: s.nodeName}
	if s.source.inline {
		spec.Source.InlineVolumeSpec = &s.source.Spec
	} else {
		spec.Source.PersistentVolumeName = new(s.source.Name)
	}
	named := metav1.ObjectMeta{Name: d.attachmentName(s.nodeName)}
	created, err := c.attachments.Create(p, &storagev1.VolumeAttachment{ObjectMeta: named, Spec: spec})
	s.attachment = created
	if err == nil {
		return nil
	}
	if loop.Uncertain(err) {
		s.uncertainUntil = p.Now().Add(requestLifetime)
	}
	if !loop.Routine(err) {
		c.warn(p, s, err.Error())
	}
	return fmt.Errorf("attaching to node %s: %w", s.nodeName, err)
}

func (c *controller) markAttached(p *loop.Pass, d disk, s *diskOnNode) error {
	if err := c.setVolumesAttached(p, s.node, d, true); err != nil {
		if s.inTree && loop.Uncertain(err) {
			s.uncertainUntil = p.Now().Add(requestLifetime)
		}
		return err
	}
	s.uncertainUntil = time.Time{}
	s.inVolumesAttached, s.listedBy, s.wasInUse = true, s.node.UID, true
	for _, user := range s.pods {
		c.pods.Event(p, user, "SuccessfulAttachVolume", "Attached volume %q to node %s", s.source.Name, s.nodeName)
	}
	return nil
}

// detach decides again from a live read of the node. The kubelet adds a volume to volumesInUse, then checks volumesAttached, then
// mounts. So the disk is removed from volumesAttached only at a resourceVersion at which it is not in use. After that no mount can start.
func (c *controller) detach(p *loop.Pass, d disk, s *diskOnNode) error {
	n, _, err := c.nodes.Live(p, loop.Key{Name: s.nodeName})
	if err != nil {
		return err
	}
	s.observeNode(n, d, &c.deletedNodes)
	next := c.stepWhereUnneeded(s, p.Now())
	if next == forceDetach {
		needed, err := c.neededLive(p, s.nodeName, d.attachmentName(s.nodeName), s.attachment)
		if err != nil {
			return err
		}
		if needed {
			next = leave
		}
	}
	if next == leave {
		p.WakeAfter(requestLifetime) // An informer that has to list again may never report what was read here.
		return nil
	}
	p = whyDetach(p, next, d, s)
	if s.remembered {
		s.remembered, s.listedBy = false, ""
		p.WakeAfter(0)
	}
	if s.inVolumesAttached {
		if err := c.setVolumesAttached(p.As(meta.Detach), n, d, false); err != nil {
			return err
		}
	}
	if s.attachment == nil || loop.Terminating(s.attachment) {
		return nil
	}
	return c.attachments.Delete(p, s.attachment)
}

func whyDetach(p *loop.Pass, next step, d disk, s *diskOnNode) *loop.Pass {
	node := loop.CauseAt(kinds.Nodes.API(), loop.Key{Name: s.nodeName}).Deleted()
	if s.node != nil {
		node = loop.CauseOf(kinds.Nodes.API(), s.node)
	}
	if next == forceDetach {
		return p.Because("NodeFailed", node, "no pod on the node %s needs the volume %s, and the node has failed without unmounting it",
			s.nodeName, d.uniqueName())
	}
	return p.Because("VolumeUnused", node, "no pod on the node %s needs the volume %s", s.nodeName, d.uniqueName())
}

// neededLive asks the API server whether any pod on a node may need the named VolumeAttachment, which is nil if it is missing.
func (c *controller) neededLive(p *loop.Pass, node, name string, a *storagev1.VolumeAttachment) (needed bool, err error) {
	onNode := loop.Filter{Fields: fields.OneTermEqualSelector("spec.nodeName", node).String()}
	err = c.pods.LiveEach(p, onNode, func(user *pod.Pod) { needed = needed || c.mayNeed(user, name, a) })
	return needed, err
}

// mayNeed reports whether a pod may need the named VolumeAttachment, even if its PVC or PV has been deleted by force.
func (c *controller) mayNeed(user *pod.Pod, name string, a *storagev1.VolumeAttachment) bool {
	if !mayRun(user) {
		return false
	}
	for _, v := range volume.Of(user) {
		s, err := c.resolve(user, &v)
		if err == nil && s.PersistentVolume != nil && attachedAs(specDisk(&s.Spec), user.NodeName, name) {
			return true
		}
	}
	return slices.ContainsFunc(volume.Uses(user), func(use volume.Use) bool {
		pvc, ok := c.pvcs.Get(use.PVC.Namespace, use.PVC.Name)
		if !ok {
			return user.Phase == corev1.PodRunning
		}
		return a != nil && slices.Contains(attachmentPV(a), pvc.Spec.VolumeName)
	})
}

// setVolumesAttached adds a disk to a node's status.volumesAttached, or removes it. The list can only be replaced whole.
func (c *controller) setVolumesAttached(p *loop.Pass, n *corev1.Node, d disk, listed bool) error {
	name := d.uniqueName()
	volumes := slices.DeleteFunc(slices.Clone(n.Status.VolumesAttached), func(v corev1.AttachedVolume) bool { return v.Name == name })
	if listed {
		volumes = append(volumes, corev1.AttachedVolume{Name: name})
	}
	status := loop.Fields{"status": loop.Fields{"volumesAttached": volumes}}
	_, err := c.nodes.Patch(p, n, loop.Patch{Subresource: "status", IfUnchanged: true, Fields: status})
	return err
}
