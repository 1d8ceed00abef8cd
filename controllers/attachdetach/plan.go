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

// A site is one disk's standing on one node.
type site struct {
	nodeName   string
	node       *corev1.Node                // nil if it is gone
	attachment *storagev1.VolumeAttachment // nil if there is none
	pods       []*pod.Pod                  // that need the disk here
	source     source                      // as one of the pods has it
	reported   bool                        // the node's status lets the kubelet mount it
	mounted    bool                        // the kubelet has it mounted, or may have
	memo
}

type step uint8

const (
	leave          step = iota
	attach              // create the attachment
	awaitAttacher       // it exists, and has not been carried out
	awaitOtherNode      // a single-writer disk is held elsewhere
	report              // list the disk in the node's status
	retract             // take it off that list
	detach              // retract, then delete the attachment
	forceDetach         // the same, although the kubelet has it mounted
)

// plan returns the next step at each site. Of those that compete for an exclusive disk, the first wins.
func (c Config) plan(sites []*site, exclusive bool, now time.Time) []step {
	steps := make([]step, len(sites))
	holders, attaching := 0, false
	for _, s := range sites {
		if s.holds(now) {
			holders++
		}
	}
	for i, s := range sites {
		rivals := holders
		if s.holds(now) {
			rivals--
		}
		taken := exclusive && (rivals > 0 || attaching)
		if len(s.pods) > 0 {
			steps[i] = s.stepIn(taken)
		} else {
			steps[i] = c.stepOut(s, now)
		}
		attaching = attaching || steps[i] == attach
	}
	return steps
}

// stepIn is the step where pods need the disk.
func (s *site) stepIn(taken bool) step {
	switch {
	case s.node == nil || !managed(s.node):
		return leave
	case s.attachment == nil && !taken:
		return attach
	case s.attached() && !s.reported:
		return report
	case s.attached():
		return leave
	case s.reported:
		return retract
	case s.attachment == nil:
		return awaitOtherNode
	default:
		return awaitAttacher
	}
}

// stepOut is the step where no pod needs the disk.
func (c Config) stepOut(s *site, now time.Time) step {
	leaving := s.attachment == nil || loop.Terminating(s.attachment)
	switch {
	case s.node != nil && !managed(s.node), leaving && !s.reported:
		return leave
	case !s.mounted:
		return detach
	case s.node != nil && node.OutOfService(s.node):
		return forceDetach
	case s.node != nil && node.Ready(s.node), c.NoForceDetach, now.Before(s.idleSince.Add(unmountPatience)):
		return leave
	default:
		return forceDetach
	}
}

// holds reports whether the disk is, or may be, attached here. A mount proves nothing, since a kubelet announces one in advance.
func (s *site) holds(now time.Time) bool {
	return s.attachment != nil || s.reported || now.Before(s.doubtUntil)
}

func (s *site) attached() bool {
	return s.attachment != nil && s.attachment.Status.Attached && !loop.Terminating(s.attachment)
}

// deadline returns when the plan may change with nothing but time, or zero.
func (s *site) deadline(now time.Time) time.Time {
	if now.Before(s.doubtUntil) {
		return s.doubtUntil
	}
	if at := s.idleSince.Add(unmountPatience); len(s.pods) == 0 && s.mounted && now.Before(at) {
		return at
	}
	return time.Time{}
}

// see takes in the state of the node, which is nil if it is gone.
func (s *site) see(n *corev1.Node, d disk, departed *departedNodes) {
	s.node = n
	if n == nil {
		s.reported = false
		s.mounted = departed.mayHaveMounted(s.nodeName, d)
		return
	}
	s.reported = slices.Contains(reportedDisks(n), d)
	s.mounted = slices.Contains(n.Status.VolumesInUse, d.uniqueName())
}

// managed reports whether a node's kubelet leaves attaching to this loop.
func managed(n *corev1.Node) bool {
	_, ok := n.Annotations["volumes.kubernetes.io/controller-managed-attach-detach"]
	return ok
}
