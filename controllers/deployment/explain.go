package deployment

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/minikcm/minikcm/controllers/internal/conditions"
	"github.com/minikcm/minikcm/loop"
)

func (c *controller) explain(e *loop.Explanation, d *appsv1.Deployment) error {
	sets, ok := c.family.Claimable(d)
	if !ok {
		return nil
	}
	c.family.ExplainAdoptions(e, sets)
	r := newRollout(d, sets)
	if _, asked := r.rollbackTarget(); asked {
		return nil
	}
	// The status depends on this pass's step. Its writes are discarded, and reconcile has reported any error.
	_ = c.advance(e.Pass, r)
	status, deadline := r.status(e.Now())
	c.explainRollout(e, r, &status, deadline)
	return nil
}

func (c *controller) explainRollout(e *loop.Explanation, r *rollout, status *appsv1.DeploymentStatus, deadline time.Time) {
	var unsettled []loop.Ref
	for _, rs := range r.all() {
		if staysAvailable(rs) < size(rs) || size(rs) == 0 && c.mayHavePods(rs) {
			unsettled = append(unsettled, c.sets.Ref(rs))
		}
	}
	if complete(r.Deployment, status) && r.current != nil {
		e.Add(loop.Finding{Text: fmt.Sprintf("it is rolled out, with %d pods available", status.AvailableReplicas), Causes: unsettled})
		return
	}
	if r.Spec.Paused {
		resume := fmt.Sprintf("kubectl rollout resume deployment/%s -n %s", r.Name, r.Namespace)
		e.Add(loop.Finding{Text: "it is paused", Stuck: true, Advice: resume})
	}
	if r.created {
		e.Add(loop.Finding{Text: "it lacks a ReplicaSet for its template", Stuck: true, Advice: "if admission refuses that, mend the cause"})
	}
	progress := loop.Finding{Causes: unsettled, Text: fmt.Sprintf("of %d pods, %d are up to date and %d available",
		r.replicas(), status.UpdatedReplicas, status.AvailableReplicas)}
	if progressing, _ := conditions.Find(status.Conditions, appsv1.DeploymentProgressing); progressing.Reason == reasonTimedOut {
		progress.Text += ", and its progress deadline has passed"
		progress.Advice = fmt.Sprintf("mend the cause below, or go back: kubectl rollout undo deployment/%s -n %s", r.Name, r.Namespace)
		progress.Stuck = true
	}
	progress.Stuck = progress.Stuck || r.replicaFailure() != nil
	e.Add(progress)
	if !deadline.IsZero() {
		e.Add(loop.Finding{Text: "without progress it will be marked as timed out", Due: deadline})
	}
}
