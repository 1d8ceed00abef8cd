package attachdetach

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/minikcm/minikcm/controllers/internal/node"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// A diskOnNode is the state of one disk on one node.
type diskOnNode struct {
	nodeName string
	inTree   bool
	// node and attachment are nil if they do not exist.
	node       *corev1.Node
	attachment *storagev1.VolumeAttachment
	// pods holds those that need the disk here, and source is the volume as one of them has it.
	pods   []*pod.Pod
	source source
	// inVolumesAttached means that the node's status lets the kubelet mount the disk.
	inVolumesAttached bool
	// remembered means that an earlier Node of this name listed an in-tree disk, which its machine may still use.
	remembered bool
	// mounted means that the kubelet has it mounted, or may have.
	mounted bool
	// foreign means that someone else has made the attachment, and that no pod has needed it.
	foreign bool
	timers
}

type step uint8

const (
	leave          step = iota
	attach              // Create the VolumeAttachment.
	awaitAttacher       // It exists, but the attacher has not carried it out.
	awaitOtherNode      // A single-writer disk is attached elsewhere.
	markAttached        // Add the disk to the node's status.volumesAttached.
	unmarkAttached      // Remove it from there.
	detach              // Remove it from there, and then delete the VolumeAttachment.
	forceDetach         // Do the same although the kubelet has it mounted.
)

// plan returns the next step on each node. Of those that compete for an exclusive disk, the first wins.
func (c Config) plan(states []*diskOnNode, exclusive bool, now time.Time) []step {
	steps := make([]step, len(states))
	holders, attaching := 0, false
	for _, s := range states {
		if s.mayBeAttached(now) {
			holders++
		}
	}
	for i, s := range states {
		rivals := holders
		if s.mayBeAttached(now) {
			rivals--
		}
		taken := exclusive && (rivals > 0 || attaching)
		if len(s.pods) > 0 {
			steps[i] = s.stepWhereNeeded(taken)
		} else {
			steps[i] = c.stepWhereUnneeded(s, now)
		}
		attaching = attaching || steps[i] == attach || steps[i] == markAttached
	}
	return steps
}

// stepWhereNeeded is the step where pods need the disk.
func (s *diskOnNode) stepWhereNeeded(taken bool) step {
	switch {
	case s.node == nil || !managed(s.node):
		return leave
	case s.inTree && s.inVolumesAttached:
		return leave
	case s.inTree && !taken:
		return markAttached
	case s.attachment == nil && !taken:
		return attach
	case s.attached() && !s.inVolumesAttached:
		return markAttached
	case s.attached():
		return leave
	case s.inVolumesAttached:
		return unmarkAttached
	case s.attachment == nil:
		return awaitOtherNode
	default:
		return awaitAttacher
	}
}

// stepWhereUnneeded is the step where no pod needs the disk. The node need not be [managed], since it may only have lost its annotation.
func (c Config) stepWhereUnneeded(s *diskOnNode, now time.Time) step {
	leaving := s.attachment == nil || loop.Terminating(s.attachment)
	switch {
	case s.foreign, leaving && !s.inVolumesAttached && !s.remembered:
		return leave
	case !s.mounted:
		return detach
	case s.node != nil && node.OutOfService(s.node):
		return forceDetach
	case s.node != nil && node.Ready(s.node), c.NoForceDetach, now.Before(s.idleSince.Add(unmountTimeout)):
		return leave
	default:
		return forceDetach
	}
}

// mayBeAttached reports whether the disk is, or may be, attached here. A mount proves nothing, since a kubelet announces one in advance.
func (s *diskOnNode) mayBeAttached(now time.Time) bool {
	return s.attachment != nil || s.inVolumesAttached || s.remembered || now.Before(s.uncertainUntil)
}

func (s *diskOnNode) attached() bool {
	return s.attachment != nil && s.attachment.Status.Attached && !loop.Terminating(s.attachment)
}

// deadline returns when the plan may change with nothing but time, or zero.
func (s *diskOnNode) deadline(now time.Time) time.Time {
	if now.Before(s.uncertainUntil) {
		return s.uncertainUntil
	}
	if at := s.idleSince.Add(unmountTimeout); len(s.pods) == 0 && s.mounted && now.Before(at) {
		return at
	}
	return time.Time{}
}

// observeNode takes in the state of the node, which is nil if it is gone.
func (s *diskOnNode) observeNode(n *corev1.Node, d disk, deletedNodes *deletedNodeMounts) {
	s.node, s.inTree = n, d.inTree()
	s.inVolumesAttached = n != nil && slices.Contains(attachedDisks(n), d)
	// Without an attachment, only memory shows that the machine of a deleted Node may still use the disk.
	s.remembered = s.inTree && s.listedBy != "" && !s.inVolumesAttached && (n == nil || n.UID != s.listedBy)
	switch {
	case n == nil && s.inTree:
		s.mounted = s.wasInUse
	case n == nil:
		s.mounted = deletedNodes.mayHaveMounted(s.nodeName, d)
	default:
		s.mounted = slices.Contains(n.Status.VolumesInUse, d.uniqueName())
	}
	switch {
	case n == nil:
	case s.remembered: // A kubelet that has registered again may not have reported its mounts until it is Ready.
		s.mounted = s.mounted || s.wasInUse && !node.Ready(n)
	case s.inVolumesAttached:
		s.listedBy, s.wasInUse = n.UID, s.mounted || len(s.pods) > 0
	default:
		s.listedBy, s.wasInUse = "", false
	}
}

// managed reports whether a node's kubelet leaves attaching to this loop.
func managed(n *corev1.Node) bool {
	_, ok := n.Annotations["volumes.kubernetes.io/controller-managed-attach-detach"]
	return ok
}
