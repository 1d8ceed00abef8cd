package statefulset

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

func (c *controller) explain(e *loop.Explanation, set *appsv1.StatefulSet) error {
	pods, ok := c.pods.Claimable(set)
	if !ok {
		return nil
	}
	c.pods.ExplainPods(e, pods)
	c.revisions.Explain(e, set)
	history, err := c.revisions.Sync(e.Pass, set, presentOf(set, pods))
	if err != nil {
		return err
	}
	o := c.observe(set, pods, history, e.Now())
	if !loop.Terminating(set) {
		c.explainPlan(e, o, o.plan())
	}
	e.Add(loop.Finding{Text: describeProgress(o)})
	return nil
}

func (c *controller) explainPlan(e *loop.Explanation, o *observed, next plan) {
	if slices.ContainsFunc(next.create, func(ordinal int) bool { return c.canCreate(o, ordinal) }) {
		e.Add(family.Missing)
	}
	if broken := o.brokenByOldTemplate(); broken != nil && !slices.Contains(next.deleteUnwanted, broken) {
		e.Add(loop.Finding{
			Text:   fmt.Sprintf("the pod %s was made from another template and is not ready. The set replaces it only once it is ready", broken.Name),
			Stuck:  e.Now().Sub(cmp.Or(broken.ReadyChanged, broken.Created)) > family.StartPatience,
			Advice: fmt.Sprintf("if that template is what broke it: kubectl delete pod %s -n %s", broken.Name, broken.Namespace),
		})
	}
	for _, finished := range next.deleteFinished {
		if at := c.backoff.ReplaceAt(o.UID, o.placeOf(ordinalOf(finished)), finished); e.Now().Before(at) && o.repeats(finished) {
			e.Add(loop.Finding{Text: finished.Name + " keeps failing, and after a back-off will be replaced", Due: at})
		}
	}
}

// brokenByOldTemplate returns the pod that an ordered set waits for, if that is unready and outdated, as after a rollback.
func (o *observed) brokenByOldTemplate() *pod.Pod {
	if !o.rolls() || o.Spec.PodManagementPolicy == appsv1.ParallelPodManagement {
		return nil
	}
	for _, p := range o.pods {
		switch {
		case o.surplus(p) || o.healthy(p):
		case o.replaceable(p) && !ready(p) && ordinalOf(p) >= o.partition():
			return p
		default:
			return nil
		}
	}
	return nil
}

// canCreate is false where [controller.createPod] waits, and gives the reason in a warning of its own.
func (c *controller) canCreate(o *observed, ordinal int) bool {
	_, nameTaken := c.pods.Children.Get(o.Namespace, o.podName(ordinal))
	_, templateErr := c.newPod(o, ordinal)
	blocked := slices.ContainsFunc(o.Spec.VolumeClaimTemplates, func(template corev1.PersistentVolumeClaim) bool {
		pvc, ok := c.pvcs.Get(o.Namespace, o.pvcName(template.Name, ordinal))
		return ok && o.blocksPod(pvc, ordinal)
	})
	return !nameTaken && templateErr == nil && !blocked
}

func describeProgress(o *observed) string {
	status, want := o.status(), o.end-o.first
	text := fmt.Sprintf("of %d pods, %d exist, %d are up to date and %d available",
		want, status.Replicas, status.UpdatedReplicas, status.AvailableReplicas)
	switch behind := int(status.UpdatedReplicas) < want; {
	case behind && o.recreates():
		text += ". Its strategy is Recreate, so no pod is created until all outdated ones are gone"
	case behind && !o.rolls():
		text += fmt.Sprintf(". Its strategy is %s, so a pod is updated only when someone deletes it", o.strategy())
	case behind && o.partition() > o.first:
		text += fmt.Sprintf(". Its partition keeps pods below %d as they are", o.partition())
	case behind && int(status.AvailableReplicas) < want:
		text += ". It goes on only when each pod is available"
	}
	return text
}
