// Package deployment rolls a Deployment's pods from one template to the next, through a ReplicaSet for each template.
//
// It reads Deployments, ReplicaSets and pods. It creates, resizes, adopts and deletes ReplicaSets, and writes the Deployment's
// status and revision. It never writes a pod: the ReplicaSet loop does that, and reports back in each ReplicaSet's status.
// One pass takes a rollout one step further, and the change of a ReplicaSet's status brings the next pass.
package deployment

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/controllers/internal/known"
	"github.com/minikcm/minikcm/controllers/internal/release"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
	"github.com/minikcm/minikcm/loop/meta"
)

// Config holds the loop's settings.
type Config struct{ Gates gates.Settings }

type controller struct {
	Config
	deployments *loop.Kind[*appsv1.Deployment]
	sets        *loop.Kind[*appsv1.ReplicaSet]
	family      *family.Family[*appsv1.Deployment, *appsv1.ReplicaSet]
	podsOf      loop.Index[*pod.Pod, types.UID]
	podsByLabel loop.Labels[*pod.Pod]
	server      release.Server
	pace        family.StatusPace
}

// Setup watches Deployments, ReplicaSets and pods, and reconciles a Deployment when it or one of its ReplicaSets changes.
func (cfg Config) Setup(l *loop.Loop) {
	pods := loop.Watch(l, pod.Resource)
	c := &controller{Config: cfg, deployments: loop.Watch(l, kinds.Deployments), sets: loop.Watch(l, kinds.ReplicaSets), podsOf: loop.ByOwner(pods)}
	c.podsByLabel = loop.ByLabel(pods)
	c.family = family.New(c.deployments, c.sets, func(d *appsv1.Deployment) *metav1.LabelSelector { return d.Spec.Selector })
	queue := loop.Reconcile(c.deployments, "deployment", c.reconcile)
	c.pace = family.NewStatusPace(c.deployments, queue)
	c.family.Wake(queue.Add, nil)
	loop.Explainer(c.deployments, c.explain)

	// Recreate waits until the last old pod has stopped, which no ReplicaSet's status shows.
	pods.OnLaterChange(func(old, current *pod.Pod) {
		if old != nil && !old.Finished() && (current == nil || current.Finished() || current.Meta != old.Meta) {
			if d := c.deploymentOf(old); d != nil && recreates(d) {
				queue.Add(loop.KeyOf(d))
			}
		}
	})
}

func (c *controller) reconcile(p *loop.Pass, d *appsv1.Deployment) error {
	sets, err := c.family.Claim(p, d)
	if err != nil {
		return err
	}
	r := newRollout(d, sets)
	r.countsTerminating = !c.Gates.Off(gates.DeploymentReplicaSetTerminatingReplicas)
	if target, asked := r.rollbackTarget(); asked {
		return c.rollBack(p, r, target)
	}
	c.warnOfEdits(p, r)
	if err := checkStrategy(d); err != nil {
		c.deployments.Warn(p, d, known.Reason, "No rollout is made, since %v", err)
	}

	err = c.advance(p, r)
	// After a conflict, the next pass comes at once and writes the status.
	// A postponed write may wait for long, and the status must stay true meanwhile.
	if loop.Routine(err) && !loop.Postponed(err) {
		return err
	}

	r.stuck = err != nil
	status, deadline := r.status(p.Now())
	p.WakeAt(deadline)
	if err == nil && r.mayTrimHistory(&status) {
		beyondLimit := p.Because("HistoryLimit", c.deployments.Cause(d), "it is empty, and beyond the Deployment's revisionHistoryLimit")
		err = loop.Parallel(r.expired(), func(rs *appsv1.ReplicaSet) error { return c.sets.Delete(beyondLimit, rs, loop.IfUnchanged()) })
	}
	statusErr := c.pace.Write(d, interim(&r.Status, &status), func() error { return c.writeStatus(p, r, status) })
	return errors.Join(err, statusErr)
}

// advance plans one step of the rollout and applies it. Afterwards r has the ReplicaSets as they were written.
func (c *controller) advance(p *loop.Pass, r *rollout) error {
	if loop.Terminating(r.Deployment) {
		return nil
	}
	if err := c.refreshCurrent(p, r); err != nil {
		return err
	}
	oldPodsRemain := recreates(r.Deployment) && slices.ContainsFunc(r.old, c.mayHavePods)
	next := r.plan(oldPodsRemain)
	if next.createReplicaSet {
		return c.createCurrent(p, r)
	}
	return c.resize(p, r, next.resizes)
}

// plan is one step of a rollout. It either creates the ReplicaSet for the present template, or resizes those that exist.
type plan struct {
	createReplicaSet bool
	resizes          []resize
}

func (r *rollout) plan(oldPodsRemain bool) plan {
	switch {
	case r.Spec.Paused || r.rescaled() || len(r.old) > 0 && checkStrategy(r.Deployment) != nil:
		return plan{resizes: r.scale()}
	case recreates(r.Deployment) && oldPodsRemain:
		return plan{resizes: scaledToZero(r.old)}
	case r.current == nil:
		return plan{createReplicaSet: true}
	case recreates(r.Deployment):
		return plan{resizes: changed(resize{r.current, r.replicas()})}
	default:
		return plan{resizes: r.roll()}
	}
}

// writeStatus sets the revision annotation in the same request, since the status subresource takes annotations too.
func (c *controller) writeStatus(p *loop.Pass, r *rollout, status appsv1.DeploymentStatus) error {
	sameRevision := !r.currentIsLatest() || r.Annotations[revisionKey] == r.current.Annotations[revisionKey]
	if sameRevision && reflect.DeepEqual(status, r.Status) { // An update would copy and encode the whole Deployment to find that out.
		return nil
	}
	_, err := c.deployments.UpdateStatus(p, r.Deployment, func(d *appsv1.Deployment) {
		d.Status = status
		if r.currentIsLatest() {
			metav1.SetMetaDataAnnotation(&d.ObjectMeta, revisionKey, r.current.Annotations[revisionKey])
		}
	})
	return err
}

// resize stops at the first failure, since a later step may use the room that an earlier one makes.
func (c *controller) resize(p *loop.Pass, r *rollout, steps []resize) error {
	for _, step := range steps {
		written, err := c.sets.Update(c.whyResize(p, r, step), step.set, func(rs *appsv1.ReplicaSet) { r.setSize(rs, step.to) })
		if err != nil {
			return fmt.Errorf("scaling ReplicaSet %s: %w", step.set.Name, err)
		}
		r.replace(written)
		c.reportScaling(p, r, written, size(step.set))
	}
	return nil
}

// whyResize gives each shrinking its reason, so that the record traces the pods that then go back to the Deployment.
func (c *controller) whyResize(p *loop.Pass, r *rollout, step resize) *loop.Pass {
	deployment := c.deployments.Cause(r.Deployment)
	switch {
	case step.to >= size(step.set):
		return p
	case r.replicas() == 0 || r.current != nil && r.current.UID == step.set.UID:
		p = p.Because("ScaledDown", deployment, "its Deployment wants %d replicas", r.replicas())
	default:
		p = p.Because("Outdated", deployment, "its Deployment has a new template")
	}
	if step.to == 0 {
		return p.As(meta.ScaleToZero)
	}
	return p
}

func (c *controller) reportScaling(p *loop.Pass, r *rollout, rs *appsv1.ReplicaSet, from int) {
	if to := size(rs); to > from {
		c.deployments.Event(p, r.Deployment, "ScalingReplicaSet", "Scaled up replica set %s from %d to %d", rs.Name, from, to)
	} else if to < from {
		c.deployments.Event(p, r.Deployment, "ScalingReplicaSet", "Scaled down replica set %s from %d to %d", rs.Name, from, to)
	}
}

// mayHavePods looks at the pods too, because a ReplicaSet's status leaves out those that are terminating.
func (c *controller) mayHavePods(rs *appsv1.ReplicaSet) bool {
	unfinished := func(p *pod.Pod) bool { return p.Namespace == rs.Namespace && !p.Finished() }
	return !idle(rs) || slices.ContainsFunc(c.podsOf.Get(rs.UID), unfinished)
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
