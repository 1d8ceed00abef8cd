package selinux

import "github.com/minikcm/minikcm/loop"

func (c *controller) explain(e *loop.Explanation, target *labelledPod) error {
	for _, d := range c.disksOf(target) {
		for _, found := range firstConflicts(c.usersOf(d)) {
			if found.own.pod == target {
				e.Add(loop.Finding{Text: found.String(), Advice: "give both the same label, or set seLinuxChangePolicy: Recursive on both"})
			}
		}
	}
	return nil
}
