// Package statefulset keeps one pod, with its claims, for each ordinal of a StatefulSet.
//
// It reads StatefulSets, pods, claims and ControllerRevisions. It creates, deletes and adopts pods and revisions,
// creates claims and sets their owners, and writes the set's status. A pod's name is its identity and no pod
// is deleted by force, so the API server itself rules out two pods of one identity.
package statefulset

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/controllers/internal/release"
	"github.com/minikcm/minikcm/controllers/internal/revision"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

type controller struct {
	sets      *loop.Kind[*appsv1.StatefulSet]
	claims    *loop.Kind[*corev1.PersistentVolumeClaim]
	pods      family.Pods[*appsv1.StatefulSet]
	revisions *revision.Keeper[*appsv1.StatefulSet]
	pacer     *family.Pacer
	server    release.Server
}

// Setup is the loop.
func Setup(l *loop.Loop) {
	c := &controller{sets: loop.Watch(l, kinds.StatefulSets), claims: loop.Watch(l, kinds.PersistentVolumeClaims)}
	c.pacer = family.NewPacer(30 * time.Second)
	c.pods = family.NewPods(l, c.sets, func(set *appsv1.StatefulSet) *metav1.LabelSelector { return set.Spec.Selector })
	c.pods.Belongs = func(set *appsv1.StatefulSet, p *pod.Pod) bool {
		parent, _ := splitName(p.Name)
		return parent == set.Name
	}
	queue := loop.Reconcile(c.sets, "statefulset", c.sync)
	c.pods.Wake(queue.Add, family.LifeChanged)
	c.revisions = revision.NewKeeper(l, c.pods, "controller.kubernetes.io/hash", revision.ByData, queue.Add)
	loop.Wake(c.claims, queue, c.setsOfClaim)
	c.pods.Children.OnLaterChange(func(old, current *pod.Pod) {
		if current != nil {
			return
		}
		parent, _ := splitName(old.Name) // a stranger may have held a name that a set is waiting for
		if set, ok := c.sets.Get(old.Namespace, parent); ok {
			queue.Add(loop.KeyOf(set))
		}
	})
}

func (c *controller) sync(p *loop.Pass, set *appsv1.StatefulSet) error {
	pods, err := c.pods.Claim(p, set)
	if err != nil {
		return err
	}
	history, err := c.revisions.Sync(p, set, revision.Present{
		Template: &set.Spec.Template, Collisions: set.Status.CollisionCount,
		Observed: set.Status.ObservedGeneration == set.Generation, Name: set.Status.UpdateRevision, Pods: podsByHash(set, pods),
	})
	if err != nil {
		return err
	}
	r := newRoster(set, pods, history, p.Now())
	p.WakeAt(family.NextAvailable(pods, set.Spec.MinReadySeconds, p.Now()))
	if !loop.Terminating(set) {
		err = errors.Join(c.advance(p, r), c.revisions.Trim(p, history, set.Spec.RevisionHistoryLimit, r.uses))
	}
	if p.Rehearsal() {
		c.explain(p, r)
	}
	return errors.Join(err, c.writeStatus(p, r))
}

func (c *controller) writeStatus(p *loop.Pass, r *roster) error {
	status := r.status()
	complete := r.updateComplete(&status)
	var releaseErr error
	if complete && !r.rolls() { // before 1.37, upstream never ends an update under OnDelete
		complete, releaseErr = c.server.AtLeast(p, 37)
	}
	if complete {
		status.CurrentRevision, status.CurrentReplicas = status.UpdateRevision, status.UpdatedReplicas
	}
	_, err := c.sets.UpdateStatus(p, r.StatefulSet, func(set *appsv1.StatefulSet) { set.Status = status })
	return errors.Join(releaseErr, err)
}

func (c *controller) explain(p *loop.Pass, r *roster) {
	status, want := r.status(), r.end-r.first
	text := fmt.Sprintf("of %d pods, %d exist, %d are up to date and %d available", want, status.Replicas, status.UpdatedReplicas, status.AvailableReplicas)
	switch behind := int(status.UpdatedReplicas) < want; {
	case behind && !r.rolls():
		text += ". Its strategy is OnDelete, so a pod is updated only when someone deletes it"
	case behind && r.partition() > r.first:
		text += fmt.Sprintf(". Its partition keeps pods below %d as they are", r.partition())
	case behind && int(status.AvailableReplicas) < want:
		text += ". It goes on only when each pod is available; a pod that is broken by its template has to be deleted by hand"
	}
	c.sets.Explain(p, r.StatefulSet, loop.Finding{Text: text})
}

// advance takes no living pod away while one that the set needs cannot be created.
func (c *controller) advance(p *loop.Pass, r *roster) error {
	// A claim that is to follow its pod stays with the set until that pod's turn can come.
	_, whenScaled := r.deletesClaims()
	leaving := func(member *pod.Pod) bool { return whenScaled && r.condemned(member) }
	if err := c.tend(p, r, func(member *pod.Pod) bool { return !leaving(member) }); err != nil {
		return err
	}
	next := r.plan()
	var created atomic.Int32
	err := family.CreateEach(p, c.pods, r.StatefulSet, next.create, func(ordinal int) error {
		done, err := c.createPod(p, r, ordinal)
		if done {
			created.Add(1)
		}
		return err
	})
	if int(created.Load()) < len(next.create) {
		next.remove = slices.DeleteFunc(next.remove, func(member *pod.Pod) bool { return !member.Finished() || r.condemned(member) })
	} else if r.mayShrink() {
		// Once a pod is gone, nothing would show that its claims were to follow it.
		if err := c.tend(p, r, leaving); err != nil {
			return err
		}
	}
	return errors.Join(err, loop.Parallel(next.remove[:min(len(next.remove), family.MaxPerPass)], func(doomed *pod.Pod) error { return c.deletePod(p, r, doomed) }))
}

func (c *controller) tend(p *loop.Pass, r *roster, chosen func(*pod.Pod) bool) error {
	for _, member := range r.pods {
		if !chosen(member) {
			continue
		}
		if err := errors.Join(c.restoreIdentity(p, r, member), c.tendClaims(p, r, member)); err != nil {
			return err
		}
	}
	return nil
}
