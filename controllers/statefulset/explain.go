package statefulset

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/loop"
)

func (c *controller) explain(e *loop.Explanation, set *appsv1.StatefulSet) error {
	pods, ok := c.pods.Claimable(set)
	if !ok {
		return nil
	}
	c.pods.ExplainPods(e, pods)
	history, err := c.revisions.Sync(e.Pass, set, presentOf(set, pods))
	if err != nil {
		return err
	}
	r := observe(set, pods, history, e.Now())
	if !loop.Terminating(set) {
		c.explainPlan(e, r, r.plan())
	}
	e.Add(loop.Finding{Text: describeProgress(r)})
	return nil
}

func (c *controller) explainPlan(e *loop.Explanation, r *observed, next plan) {
	if slices.ContainsFunc(next.create, func(ordinal int) bool { return c.canCreate(r, ordinal) }) {
		e.Add(family.Missing)
	}
	for _, finished := range next.deleteFinished {
		if at := c.backoff.ReplaceAt(r.UID, finished.Name, finished); e.Now().Before(at) {
			e.Add(loop.Finding{Text: finished.Name + " keeps failing, and after a back-off will be replaced", Due: at})
		}
	}
}

// canCreate is false where [controller.createPod] waits, and gives the reason in a warning of its own.
func (c *controller) canCreate(r *observed, ordinal int) bool {
	_, nameTaken := c.pods.Children.Get(r.Namespace, r.podName(ordinal))
	_, templateErr := c.newPod(r, ordinal)
	blocked := slices.ContainsFunc(r.Spec.VolumeClaimTemplates, func(template corev1.PersistentVolumeClaim) bool {
		pvc, ok := c.pvcs.Get(r.Namespace, r.pvcName(template.Name, ordinal))
		return ok && r.blocksPod(pvc, ordinal)
	})
	return !nameTaken && templateErr == nil && !blocked
}

func describeProgress(r *observed) string {
	status, want := r.status(), r.end-r.first
	text := fmt.Sprintf("of %d pods, %d exist, %d are up to date and %d available",
		want, status.Replicas, status.UpdatedReplicas, status.AvailableReplicas)
	switch behind := int(status.UpdatedReplicas) < want; {
	case behind && !r.rolls():
		text += ". Its strategy is OnDelete, so a pod is updated only when someone deletes it"
	case behind && r.partition() > r.first:
		text += fmt.Sprintf(". Its partition keeps pods below %d as they are", r.partition())
	case behind && int(status.AvailableReplicas) < want:
		text += ". It goes on only when each pod is available; a pod that is broken by its template has to be deleted by hand"
	}
	return text
}
