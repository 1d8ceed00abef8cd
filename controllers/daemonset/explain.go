package daemonset

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/loop"
)

func (c *controller) explain(e *loop.Explanation, ds *appsv1.DaemonSet) error {
	pods, ok := c.pods.Claimable(ds)
	if !ok {
		return nil
	}
	c.pods.ExplainPods(e, pods)
	if loop.Terminating(ds) {
		return nil
	}
	c.revisions.Explain(e, ds)
	history, err := c.revisions.Sync(e.Pass, ds, presentOf(ds, pods))
	if err != nil {
		return err
	}
	o := observe(ds, c.fitsOf(ds), pods, history, e.Now())
	if len(o.plan().create) > 0 {
		e.Add(family.Missing)
	}
	status := o.status()
	e.Add(loop.Finding{Text: fmt.Sprintf(
		"its selector and tolerations suit %d of %d nodes. Of their pods, %d are up to date and %d available; its strategy is %s",
		len(o.wanted), len(o.fits), status.UpdatedNumberScheduled, status.NumberAvailable, ds.Spec.UpdateStrategy.Type)})
	return nil
}
