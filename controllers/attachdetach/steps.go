package attachdetach

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

func (c *controller) attach(p *loop.Pass, d disk, s *site) error {
	spec := storagev1.VolumeAttachmentSpec{Attacher: d.driver, NodeName: s.nodeName}
	if s.source.inline {
		spec.Source.InlineVolumeSpec = &s.source.Spec
	} else {
		spec.Source.PersistentVolumeName = new(s.source.Name)
	}
	meta := metav1.ObjectMeta{Name: d.attachmentName(s.nodeName)}
	created, err := c.attachments.Create(p, &storagev1.VolumeAttachment{ObjectMeta: meta, Spec: spec})
	if s.attachment = created; err == nil {
		return nil
	}
	if loop.Uncertain(err) {
		s.doubtUntil = p.Now().Add(requestLifetime)
	}
	if !loop.Routine(err) {
		c.warn(p, s, err.Error())
	}
	return fmt.Errorf("attaching to node %s: %w", s.nodeName, err)
}

func (c *controller) report(p *loop.Pass, d disk, s *site) error {
	if err := c.list(p, s.node, d, true); err != nil {
		return err
	}
	for _, user := range s.pods {
		c.pods.Event(p, user, "SuccessfulAttachVolume", "Attached volume %q to node %s", s.source.Name, s.nodeName)
	}
	return nil
}

// detach decides again on the API server's word. A kubelet announces a mount before it looks whether the disk is reported,
// so once the report is gone from a version of the node that shows no mount, none can begin.
func (c *controller) detach(p *loop.Pass, d disk, s *site) error {
	n, _, err := c.nodes.Live(p, loop.Key{Name: s.nodeName})
	if err != nil {
		return err
	}
	s.see(n, d, &c.departed)
	next := c.stepOut(s, p.Now())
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
		p.WakeAfter(requestLifetime) // a cache that has to list again may never show what was seen here
		return nil
	}
	if s.reported {
		if err := c.list(p, n, d, false); err != nil {
			return err
		}
	}
	if s.attachment == nil || loop.Terminating(s.attachment) {
		return nil
	}
	if next == forceDetach {
		p.Logger().Info("Detaching a volume that a failed node has not unmounted", "node", s.nodeName)
	}
	return c.attachments.Delete(p, s.attachment)
}

// neededLive asks the API server whether any pod on a node may need the attachment of a name. The object is nil if there is none.
func (c *controller) neededLive(p *loop.Pass, node, name string, a *storagev1.VolumeAttachment) (needed bool, err error) {
	onNode := loop.Filter{Fields: fields.OneTermEqualSelector("spec.nodeName", node).String()}
	err = c.pods.LiveEach(p, onNode, func(user *pod.Pod) { needed = needed || c.mayNeed(user, name, a) })
	return needed, err
}

// mayNeed reports whether a pod may need the attachment of a name, also if its claim or volume has been torn away.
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
		claim, ok := c.claims.Get(use.Claim.Namespace, use.Claim.Name)
		if !ok {
			return user.Phase == corev1.PodRunning
		}
		return a != nil && slices.Contains(attachmentVolume(a), claim.Spec.VolumeName)
	})
}

// list puts a disk on a node's list of attached volumes, or takes it off. The list can only be replaced whole.
func (c *controller) list(p *loop.Pass, n *corev1.Node, d disk, listed bool) error {
	name := d.uniqueName()
	volumes := slices.DeleteFunc(slices.Clone(n.Status.VolumesAttached), func(v corev1.AttachedVolume) bool { return v.Name == name })
	if listed {
		volumes = append(volumes, corev1.AttachedVolume{Name: name})
	}
	status := loop.Fields{"status": loop.Fields{"volumesAttached": volumes}}
	_, err := c.nodes.Patch(p, n, loop.Patch{Subresource: "status", IfUnchanged: true, Fields: status})
	return err
}
