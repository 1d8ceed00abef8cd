package attachdetach

import (
	"fmt"
	"slices"

	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/loop"
)

const failedAttach = "FailedAttachVolume"

func (c *controller) warn(p *loop.Pass, s *site, cause string) {
	for _, user := range s.pods {
		c.pods.Warn(p, user, failedAttach, "Cannot attach volume %q: %s", s.source.Name, cause)
	}
}

// explainDelay tells a site's pods why their attachment has not been carried out.
func (c *controller) explainDelay(p *loop.Pass, s *site) {
	a := s.attachment
	if due := a.CreationTimestamp.Add(attachPatience); a.Status.AttachError == nil && p.Now().Before(due) {
		p.WakeAt(due)
		return
	}
	p.WakeAfter(attachPatience)
	switch {
	case loop.Terminating(a):
		c.warn(p, s, "it is still being detached from this node")
	case a.Status.AttachError != nil:
		c.warn(p, s, a.Status.AttachError.Message)
	default:
		c.warn(p, s, fmt.Sprintf("the attacher of %s has not answered, so check that it runs", a.Spec.Attacher))
	}
}

// explainConflicts tells the pods of blocked sites who has their disk. It names no pod of another namespace.
func (c *controller) explainConflicts(p *loop.Pass, blocked, sites []*site) {
	if len(blocked) == 0 {
		return
	}
	holders := map[string][]string{} // by namespace
	for _, s := range sites {
		if s.attachment != nil || s.reported {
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
