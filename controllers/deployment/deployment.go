// Package deployment rolls a Deployment's pods from one template to the next, through a ReplicaSet for each.
//
// It reads Deployments, ReplicaSets and pods. It creates, resizes,
// adopts and deletes ReplicaSets, and writes the Deployment's status and revision.
package deployment

import (
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/controllers/internal/release"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

type controller struct {
	deployments *loop.Kind[*appsv1.Deployment]
	sets        *loop.Kind[*appsv1.ReplicaSet]
	family      *family.Family[*appsv1.Deployment, *appsv1.ReplicaSet]
	podsOf      loop.Index[*pod.Pod, types.UID]
	podsByLabel loop.Labels[*pod.Pod]
	server      release.Server
}

// Setup is the loop.
func Setup(l *loop.Loop) {
	pods := loop.Watch(l, pod.Resource)
	c := &controller{deployments: loop.Watch(l, kinds.Deployments), sets: loop.Watch(l, kinds.ReplicaSets), podsOf: loop.ByOwner(pods)}
	c.podsByLabel = loop.ByLabel(pods)
	c.family = family.New(c.deployments, c.sets, func(d *appsv1.Deployment) *metav1.LabelSelector { return d.Spec.Selector })
	queue := loop.Reconcile(c.deployments, "deployment", c.sync)
	c.family.Wake(queue.Add, nil)
	pods.OnLaterChange(func(old, current *pod.Pod) {
		if old != nil && !old.Finished() && (current == nil || current.Finished() || current.Meta != old.Meta) {
			if d := c.deploymentOf(old); d != nil && recreates(d) {
				queue.Add(loop.KeyOf(d))
			}
		}
	})
}

func (c *controller) sync(p *loop.Pass, d *appsv1.Deployment) error {
	sets, err := c.family.Claim(p, d)
	if err != nil {
		return err
	}
	r := newRollout(d, sets)
	if target, asked := d.Annotations[rollbackKey]; asked && !r.halted() {
		return c.rollBack(p, r, target)
	}
	c.warnOfOddities(p, r)
	if !loop.Terminating(d) {
		err = c.advance(p, r)
	}
	if loop.Routine(err) && !loop.Postponed(err) { // A postponed write may wait for long, and the status must stay true meanwhile.
		return err
	}
	status, deadline := r.status(p.Now())
	if p.WakeAt(deadline); p.Rehearsal() {
		c.explain(p, r, &status, deadline)
	}
	if err == nil && !loop.Terminating(d) && (d.Spec.Paused || r.current != nil && complete(d, &status)) {
		err = loop.Parallel(r.expired(), func(rs *appsv1.ReplicaSet) error { return c.sets.Delete(p, rs, loop.IfUnchanged()) })
	}
	_, statusErr := c.deployments.UpdateStatus(p, d, func(d *appsv1.Deployment) {
		d.Status = status
		if r.current != nil && r.current.Annotations[revisionKey] != "" { // the status subresource takes annotations too
			metav1.SetMetaDataAnnotation(&d.ObjectMeta, revisionKey, r.current.Annotations[revisionKey])
		}
	})
	return errors.Join(err, statusErr)
}

// advance takes the rollout one step on. The ReplicaSets' changes wake it for the next.
func (c *controller) advance(p *loop.Pass, r *rollout) error {
	if err := c.refreshCurrent(p, r); err != nil {
		return err
	}
	switch {
	case r.Spec.Paused || r.rescaled():
		return c.resize(p, r, r.scale())
	case recreates(r.Deployment) && slices.ContainsFunc(r.old, c.mayHavePods):
		return c.resize(p, r, emptied(r.old))
	case r.current == nil:
		return c.createCurrent(p, r)
	case recreates(r.Deployment):
		return c.resize(p, r, changed(resize{r.current, r.replicas()}))
	default:
		return c.resize(p, r, r.roll())
	}
}

// resize stops at the first failure, since a later step may use the room that an earlier one makes.
func (c *controller) resize(p *loop.Pass, r *rollout, steps []resize) error {
	for _, step := range steps {
		written, err := c.sets.Update(p, step.set, func(rs *appsv1.ReplicaSet) { r.setSize(rs, step.to) })
		if err != nil {
			return fmt.Errorf("scaling ReplicaSet %s: %w", step.set.Name, err)
		}
		r.replace(written)
		c.announce(p, r, written, size(step.set))
	}
	return nil
}

func (c *controller) announce(p *loop.Pass, r *rollout, rs *appsv1.ReplicaSet, from int) {
	if to := size(rs); to > from {
		c.deployments.Event(p, r.Deployment, "ScalingReplicaSet", "Scaled up replica set %s from %d to %d", rs.Name, from, to)
	} else if to < from {
		c.deployments.Event(p, r.Deployment, "ScalingReplicaSet", "Scaled down replica set %s from %d to %d", rs.Name, from, to)
	}
}

// mayHavePods counts terminating pods too, which a ReplicaSet's status leaves out.
func (c *controller) mayHavePods(rs *appsv1.ReplicaSet) bool {
	return !idle(rs) || slices.ContainsFunc(c.podsOf.Get(rs.UID), func(p *pod.Pod) bool { return p.Namespace == rs.Namespace && !p.Finished() })
}

func (c *controller) deploymentOf(p *pod.Pod) *appsv1.Deployment {
	if ref := loop.ControllerOf(p); ref != nil {
		if rs, ok := c.sets.Get(p.Namespace, ref.Name); ok && loop.ControllerOf(rs) != nil {
			d, _ := c.deployments.Get(p.Namespace, loop.ControllerOf(rs).Name)
			return d
		}
	}
	return nil
}
