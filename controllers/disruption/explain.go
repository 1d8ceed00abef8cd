package disruption

import (
	"fmt"

	"github.com/minikcm/minikcm/loop"
)

func (c *controller) explain(e *loop.Explanation, b *pdb) error {
	seen := c.observe(e.Pass, b)
	next, err := plan(b, seen, e.Now())
	if err != nil {
		e.Add(loop.Finding{
			Text: "it allows no disruption, since it cannot tell how many pods there should be: " + err.Error(), Stuck: true,
			Advice: "give minAvailable as a number, or select only pods whose owners can be scaled",
		})
		return nil
	}
	s, pods := next.status, seen.pods
	counts := fmt.Sprintf("%d pods are healthy, it needs %d, and it expects %d in all", s.CurrentHealthy, s.DesiredHealthy, s.ExpectedPods)
	finding := loop.Finding{Text: "it allows no disruption: " + counts, Stuck: true, Advice: "make the pods healthy, add replicas, or loosen the PDB"}
	switch {
	case len(pods) == 0:
		finding = loop.Finding{Text: "it allows no disruption, and its selector matches no pod"}
	case s.DisruptionsAllowed > 0:
		finding = loop.Finding{Text: fmt.Sprintf("it allows %d disruptions: %s", s.DisruptionsAllowed, counts)}
	case len(s.DisruptedPods) > 0:
		finding.Text += fmt.Sprintf("; %d evictions have been granted and not yet carried out", len(s.DisruptedPods))
	}
	for _, member := range pods {
		if finding.Stuck && (!member.Ready() || member.Terminating()) {
			finding.Causes = append(finding.Causes, c.pods.Ref(member))
		}
	}
	e.Add(finding)
	return nil
}
