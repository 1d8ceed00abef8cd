package disruption

import (
	"fmt"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// explain takes a budget with the status that the pass has worked out.
func (c *controller) explain(p *loop.Pass, b *budget, pods []*pod.Pod) {
	s := b.Status
	counts := fmt.Sprintf("%d pods are healthy, it needs %d, and it expects %d in all", s.CurrentHealthy, s.DesiredHealthy, s.ExpectedPods)
	finding := loop.Finding{Text: "it allows no disruption: " + counts, Stuck: true, Advice: "make the pods healthy, add replicas, or loosen the budget"}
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
	c.budgets.Explain(p, b, finding)
}
