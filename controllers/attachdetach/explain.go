package attachdetach

import (
	"fmt"
	"slices"
	"strings"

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

// explainConflict tells a site's pods who has their disk. It names no pod of another namespace.
func (c *controller) explainConflict(p *loop.Pass, s *site, sites []*site) {
	for _, user := range s.pods {
		var rivals []string
		for _, other := range sites {
			for _, rival := range other.pods {
				if other != s && other.holds(p.Now()) && rival.Namespace == user.Namespace {
					rivals = append(rivals, rival.Name)
				}
			}
		}
		cause := "it can be attached to one node only, and another has it"
		if slices.Sort(rivals); len(rivals) > 0 {
			cause += " for " + strings.Join(rivals, ", ")
		}
		c.pods.Warn(p, user, failedAttach, "Multi-Attach error for volume %q: %s", s.source.Name, cause)
	}
}
