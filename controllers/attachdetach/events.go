package attachdetach

import (
	"fmt"
	"slices"

	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/loop"
)

const failedAttach = "FailedAttachVolume"

func (c *controller) warn(p *loop.Pass, s *diskOnNode, cause string) {
	for _, user := range s.pods {
		c.pods.Warn(p, user, failedAttach, "Cannot attach volume %q: %s", s.source.Name, cause)
	}
}

// warnOfDelay tells the pods on a node why their VolumeAttachment has not been carried out.
func (c *controller) warnOfDelay(p *loop.Pass, s *diskOnNode) {
	a := s.attachment
	if due := a.CreationTimestamp.Add(attachWarningDelay); a.Status.AttachError == nil && p.Now().Before(due) {
		p.WakeAt(due)
		return
	}
	p.WakeAfter(attachWarningDelay)
	switch {
	case loop.Terminating(a):
		c.warn(p, s, "it is still being detached from this node")
	case a.Status.AttachError != nil:
		c.warn(p, s, a.Status.AttachError.Message)
	default:
		c.warn(p, s, fmt.Sprintf("the attacher of %s has not answered, so check that it runs", a.Spec.Attacher))
	}
}

// warnOfMultiAttach tells the pods on blocked nodes which pods have their disk. It names no pod of another namespace.
func (c *controller) warnOfMultiAttach(p *loop.Pass, blocked, states []*diskOnNode) {
	if len(blocked) == 0 {
		return
	}
	holders := map[string][]string{} // Its keys are namespaces.
	for _, s := range states {
		if s.attachment != nil || s.inVolumesAttached {
			for _, holder := range s.pods {
				holders[holder.Namespace] = append(holders[holder.Namespace], holder.Name)
			}
		}
	}
	for _, names := range holders {
		slices.Sort(names)
	}
	for _, s := range blocked {
		for _, user := range s.pods {
			cause := "it can be attached to one node only, and another has it"
			if names := holders[user.Namespace]; len(names) > 0 {
				cause += " for " + tenant.Summary(names, ", ")
			}
			c.pods.Warn(p, user, failedAttach, "Multi-Attach error for volume %q: %s", s.source.Name, cause)
		}
	}
}
