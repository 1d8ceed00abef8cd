// Package statefulset keeps one pod, with its PVCs, for each ordinal of a StatefulSet.
//
// It reads StatefulSets, pods, PVCs and ControllerRevisions. It creates, deletes and adopts pods and revisions,
// creates PVCs and sets their owners, and writes the set's status. A pod's name is its identity and no pod
// is deleted by force, so the API server itself rules out two pods of one identity.
package statefulset

import (
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/controllers/internal/known"
	"github.com/minikcm/minikcm/controllers/internal/release"
	"github.com/minikcm/minikcm/controllers/internal/revision"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// Config holds the loop's settings.
type Config struct{ Gates gates.Settings }

type controller struct {
	Config
	sets      *loop.Kind[*appsv1.StatefulSet]
	pvcs      *loop.Kind[*corev1.PersistentVolumeClaim]
	pods      family.Pods[*appsv1.StatefulSet]
	revisions *revision.Keeper[*appsv1.StatefulSet]
	backoff   *family.FailureBackoff
	server    release.Server
}

// Setup watches StatefulSets, and reconciles one when it or one of its pods, PVCs or ControllerRevisions changes.
func (cfg Config) Setup(l *loop.Loop) {
	c := &controller{Config: cfg, sets: loop.Watch(l, kinds.StatefulSets), pvcs: loop.Watch(l, kinds.PersistentVolumeClaims)}
	c.backoff = family.NewFailureBackoff(30 * time.Second)
	c.pods = family.NewPods(l, c.sets, func(set *appsv1.StatefulSet) *metav1.LabelSelector { return set.Spec.Selector })
	c.pods.Belongs = func(set *appsv1.StatefulSet, p *pod.Pod) bool {
		parent, _ := splitName(p.Name)
		return parent == set.Name
	}
	queue := loop.Reconcile(c.sets, "statefulset", c.reconcile)
	c.pods.Wake(queue.Add, family.LifeChanged)
	c.revisions = revision.NewKeeper(l, c.pods, "controller.kubernetes.io/hash", revision.ByData, queue.Add)
	loop.Wake(c.pvcs, queue, c.setsOfPVC)
	loop.Explainer(c.sets, c.explain)

	// A pod that is not the set's own may have held a name that the set is waiting for.
	c.pods.Children.OnLaterChange(func(old, current *pod.Pod) {
		if current != nil {
			return
		}
		parent, _ := splitName(old.Name)
		if set, ok := c.sets.Get(old.Namespace, parent); ok {
			queue.Add(loop.KeyOf(set))
		}
	})
}

func (c *controller) reconcile(p *loop.Pass, set *appsv1.StatefulSet) error {
	pods, err := c.pods.Claim(p, set)
	if err != nil {
		return err
	}
	history, err := c.revisions.Sync(p, set, presentOf(set, pods))
	if err != nil {
		return err
	}
	o := c.observe(set, pods, history, p.Now())
	p.WakeAt(family.NextAvailable(pods, set.Spec.MinReadySeconds, p.Now()))
	if loop.Terminating(set) {
		return c.writeStatus(p, o)
	}

	for _, unknown := range o.unknownValues() {
		c.sets.Warn(p, set, known.Reason, "%s", unknown)
	}
	applyErr := c.apply(p, o, o.plan())
	trimErr := c.revisions.Trim(p, history, set.Spec.RevisionHistoryLimit, revision.CountUnused, o.uses)
	return errors.Join(applyErr, trimErr, c.writeStatus(p, o))
}

func (c *controller) apply(p *loop.Pass, o *observed, next plan) error {
	repairErr := c.repair(p, o, next.repair)
	allCreated, createErr := c.createPods(p, o, next.create)
	if repairErr != nil { // No pod is deleted, since one may still own a PVC that is to be kept.
		return errors.Join(repairErr, createErr)
	}
	if err := c.deletePods(p, o, next.deleteFinished); err != nil || !allCreated {
		return errors.Join(createErr, err)
	}
	// This comes before the deletes, because once a pod is gone nothing would show that its PVCs were to go with it.
	if err := c.repair(p, o, next.handOverPVCs); err != nil {
		return err
	}
	return errors.Join(createErr, c.deletePods(p, o, next.deleteUnwanted))
}

// repair gives pods their identity labels, and their PVCs the owners that the retention policy asks for.
// A pod that fails holds no other back, unless most have failed: a namespace that refuses every write then costs two pods' requests.
func (c *controller) repair(p *loop.Pass, o *observed, pods []*pod.Pod) error {
	var errs []error
	for i, member := range pods {
		if err := errors.Join(c.restoreIdentity(p, o, member), c.repairPVCs(p, o, member)); err != nil {
			errs = append(errs, err)
		}
		if sound := i + 1 - len(errs); len(errs) > sound+1 {
			break
		}
	}
	return errors.Join(errs...)
}

func (c *controller) writeStatus(p *loop.Pass, o *observed) error {
	status := o.status()
	complete := o.updateComplete(&status)
	var releaseErr error
	if complete && o.strategy() == appsv1.OnDeleteStatefulSetStrategyType { // Before 1.37, upstream never ends an update under OnDelete.
		complete, releaseErr = c.server.AtLeast(p, 37)
	}
	if complete {
		status.CurrentRevision, status.CurrentReplicas = status.UpdateRevision, status.UpdatedReplicas
	}
	_, err := c.sets.UpdateStatus(p, o.StatefulSet, func(set *appsv1.StatefulSet) { set.Status = status })
	return errors.Join(releaseErr, err)
}
