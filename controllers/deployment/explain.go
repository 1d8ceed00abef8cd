package deployment

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/minikcm/minikcm/loop"
)

// explain says where a rollout stands, from the status that the pass has worked out.
func (c *controller) explain(p *loop.Pass, r *rollout, status *appsv1.DeploymentStatus, deadline time.Time) {
	say := func(f loop.Finding) { c.deployments.Explain(p, r.Deployment, f) }
	if complete(r.Deployment, status) && r.current != nil {
		say(loop.Finding{Text: fmt.Sprintf("it is rolled out, with %d pods available", status.AvailableReplicas)})
		return
	}
	if r.Spec.Paused {
		say(loop.Finding{Text: "it is paused", Stuck: true, Advice: fmt.Sprintf("kubectl rollout resume deployment/%s -n %s", r.Name, r.Namespace)})
	}
	if r.created {
		say(loop.Finding{Text: "it lacks a ReplicaSet for its template", Stuck: true, Advice: "check that a manager leads, with minikcm status"})
	}
	progress := loop.Finding{Text: fmt.Sprintf("of %d pods, %d are up to date and %d available", r.replicas(), status.UpdatedReplicas, status.AvailableReplicas)}
	if (&conditions{list: status.Conditions}).get(appsv1.DeploymentProgressing).Reason == reasonTimedOut {
		progress.Text += ", and its progress deadline has passed"
		progress.Advice = fmt.Sprintf("mend the cause below, or go back: kubectl rollout undo deployment/%s -n %s", r.Name, r.Namespace)
		progress.Stuck = true
	}
	for _, rs := range r.all() {
		if serving(rs) < size(rs) || size(rs) == 0 && c.mayHavePods(rs) {
			progress.Causes = append(progress.Causes, c.sets.Ref(rs))
		}
	}
	progress.Stuck = progress.Stuck || r.replicaFailure() != nil
	say(progress)
	if !deadline.IsZero() {
		say(loop.Finding{Text: "without progress it will be marked as timed out", Due: deadline})
	}
}
