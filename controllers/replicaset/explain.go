package replicaset

import (
	"errors"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/loop"
)

func (c *controller[O]) explain(e *loop.Explanation, owner O) error {
	pods, ok := c.pods.Claimable(owner)
	if !ok {
		return nil
	}
	c.pods.ExplainPods(e, pods)

	rs := c.view(owner)
	next := planScaling(rs, pods, e.Now())
	refused := refusedCreate(rs)
	switch {
	case next.backoff != nil:
		e.Add(loop.Finding{
			Text: "it is backing off, and will create its next pod", Due: next.backoff.until, Stuck: true,
			Causes: []loop.Ref{c.pods.Children.Ref(next.backoff.lastRejected)},
		})
	case next.create > 0 && refused != nil:
		e.Add(loop.Finding{Text: "its pods are refused: " + refused.Error(), Stuck: true, Advice: family.Missing.Advice})
	case next.create > 0:
		e.Add(family.Missing)
	}
	return nil
}

// predictRefusal expects a pod to be refused if its owner's last real attempt was. A dry run has no other way to know.
func (c *controller[O]) predictRefusal(fresh loop.Whole) error {
	owner, ok := c.owners.Get(fresh.GetNamespace(), loop.ControllerOf(fresh).Name)
	if !ok {
		return nil
	}
	return refusedCreate(c.view(owner))
}

// refusedCreate returns the refusal that the ReplicaFailure condition reports, or nil.
func refusedCreate(rs *appsv1.ReplicaSet) error {
	stored := failureIn(rs.Status.Conditions)
	if stored == nil || stored.reason != reasonFailedCreate {
		return nil
	}
	return errors.New(stored.message)
}
