// Package daemonset keeps one pod of a DaemonSet on each node that it suits.
//
// It reads DaemonSets, nodes, pods and ControllerRevisions. It creates, deletes and adopts
// pods and revisions, and writes the DaemonSet's status. The scheduler binds the pods.
package daemonset

import (
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/controllers/internal/known"
	"github.com/minikcm/minikcm/controllers/internal/revision"
	"github.com/minikcm/minikcm/internal/base/pinning"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

const (
	hashLabel       = appsv1.DefaultDaemonSetUniqueLabelKey
	generationLabel = "pod-template-generation"
)

type controller struct {
	sets      *loop.Kind[*appsv1.DaemonSet]
	nodes     *loop.Kind[*corev1.Node]
	pods      family.Pods[*appsv1.DaemonSet]
	revisions *revision.Keeper[*appsv1.DaemonSet]
	fits      *loop.Memory[rememberedFits]
	backoff   *family.FailureBackoff
	// refused holds the nodes on which the creation or the deletion of a pod was refused.
	refused *loop.Memory[*family.Refusals[string]]
}

// Setup watches DaemonSets, and reconciles one when it, one of its pods or ControllerRevisions, or a node's fit changes.
func Setup(l *loop.Loop) {
	c := &controller{sets: loop.Watch(l, kinds.DaemonSets), nodes: loop.Watch(l, kinds.Nodes)}
	c.backoff = family.NewFailureBackoff(15 * time.Minute)
	c.pods = family.NewPods(l, c.sets, func(ds *appsv1.DaemonSet) *metav1.LabelSelector { return ds.Spec.Selector })
	queue := loop.Reconcile(c.sets, "daemonset", c.reconcile)
	c.pods.Wake(queue.Add, family.LifeChanged)
	c.revisions = revision.NewKeeper(l, c.pods, hashLabel, revision.ByValue, queue.Add)
	c.fits = loop.NewMemory[rememberedFits](c.sets)
	c.refused = loop.NewMemory[*family.Refusals[string]](c.sets)
	c.wakeForNodes(queue.Add)
	loop.Explainer(c.sets, c.explain)
}

func (c *controller) reconcile(p *loop.Pass, ds *appsv1.DaemonSet) error {
	pods, err := c.pods.Claim(p, ds)
	if loop.Terminating(ds) {
		return err
	}
	if err != nil {
		return errors.Join(err, c.recordTemplate(p, ds, err))
	}
	history, err := c.revisions.Sync(p, ds, presentOf(ds, pods))
	if err != nil {
		return err
	}
	o := observe(ds, c.fitsOf(ds), pods, history, p.Now())
	p.WakeAt(family.NextAvailable(pods, ds.Spec.MinReadySeconds, p.Now()))

	if err := checkStrategy(ds); err != nil {
		c.sets.Warn(p, ds, known.Reason, "No pod is deleted for an update, since %v", err)
	}
	o.refused = c.refusalsOf(o)
	applyErr := c.apply(p, o, o.plan())
	trimErr := c.revisions.Trim(p, history, ds.Spec.RevisionHistoryLimit, revision.CountAll, o.uses)
	status := o.status()
	_, statusErr := c.sets.UpdateStatus(p, ds, func(ds *appsv1.DaemonSet) { ds.Status = status })
	return errors.Join(applyErr, trimErr, statusErr)
}

// recordTemplate keeps the history whole while admission refuses the adoption or the release of a pod, which can last for long.
func (c *controller) recordTemplate(p *loop.Pass, ds *appsv1.DaemonSet, claimErr error) error {
	pods, valid := c.pods.Claimable(ds)
	if !valid || !loop.Refused(claimErr) {
		return nil
	}
	_, err := c.revisions.Sync(p, ds, presentOf(ds, pods))
	return err
}

func (c *controller) apply(p *loop.Pass, o *observed, next plan) error {
	toDelete, confirmErr := c.confirmNodesMissing(p, next.onMissingNode)
	toDelete = append(toDelete, next.delete...)
	for _, finished := range next.finished {
		if len(toDelete) < family.MaxPerPass && c.mayReplace(p, o, finished) {
			toDelete = append(toDelete, finished)
		}
	}
	createErr := family.CreateEach(p, c.pods, o.DaemonSet, next.create, func(node string) error {
		_, err := c.pods.Create(p, o.DaemonSet, c.newPod(o, node))
		o.refused.Note(node, err)
		return err
	})
	deleteErr := loop.Parallel(toDelete[:min(len(toDelete), family.MaxPerPass)], func(target *pod.Pod) error {
		err := c.pods.Delete(c.whyDelete(p, o, target), o.DaemonSet, target)
		o.refused.Note(nodeOf(target), err)
		return err
	})
	return errors.Join(confirmErr, createErr, deleteErr)
}

func (c *controller) whyDelete(p *loop.Pass, o *observed, target *pod.Pod) *loop.Pass {
	set, node := c.sets.Cause(o.DaemonSet), nodeOf(target)
	switch {
	case o.fits[node] == absent:
		missing := loop.CauseAt(c.nodes.API(), loop.Key{Name: node}).Deleted()
		return p.Because("NodeMissing", missing, "the node that it waits for does not exist")
	case o.fits[node] == unfit:
		return p.Because("NodeUnfit", set, "the labels or taints of the node %s rule out its DaemonSet", node)
	case target.Finished():
		return p.Because("PodFinished", set, "its phase is %s, and its DaemonSet replaces it", target.Phase)
	case !o.updated(target):
		return p.Because("Outdated", set, "its DaemonSet has a new template")
	default:
		return p.Because("Surplus", set, "its DaemonSet has another pod on the node %s", node)
	}
}

// refusalsOf returns what a DaemonSet remembers of the nodes that still exist.
func (c *controller) refusalsOf(o *observed) *family.Refusals[string] {
	refusals, known := c.refused.Get(o)
	if !known {
		refusals = &family.Refusals[string]{}
		c.refused.Set(o.DaemonSet, refusals)
	}
	refusals.Keep(func(node string) bool { return o.fits[node] != absent })
	return refusals
}

// confirmNodesMissing returns the pods whose nodes the API server does not have either.
func (c *controller) confirmNodesMissing(p *loop.Pass, pods []*pod.Pod) (confirmed []*pod.Pod, _ error) {
	for _, waiting := range pods[:min(len(pods), family.MaxPerPass)] {
		missing, err := c.nodes.ConfirmByList(p, loop.Key{Name: waiting.TargetNode}, func(_ *corev1.Node, found bool) bool { return !found })
		if err != nil {
			return confirmed, fmt.Errorf("checking that node %s is gone: %w", waiting.TargetNode, err)
		}
		if missing {
			confirmed = append(confirmed, waiting)
		}
	}
	return confirmed, nil
}

// mayReplace asks the back-off whether a finished pod may be deleted now. If so it sends an Event, and if not it asks for a later pass.
// The back-off belongs to a template, so a pod of an earlier one is replaced at once.
func (c *controller) mayReplace(p *loop.Pass, o *observed, finished *pod.Pod) bool {
	ds, node := o.DaemonSet, nodeOf(finished)
	ok, at := true, time.Time{}
	if o.updated(finished) {
		ok, at = c.backoff.Admit(ds.UID, o.placeOn(node), finished, p.Now())
	}
	switch {
	case !ok:
		p.WakeAt(at)
	case finished.Phase == corev1.PodFailed:
		c.sets.Warn(p, ds, "FailedDaemonPod", "Found failed daemon pod %s on node %s, will try to kill it", loop.KeyOf(finished), node)
	default:
		c.sets.Event(p, ds, "SucceededDaemonPod", "Found succeeded daemon pod %s on node %s, will try to delete it", loop.KeyOf(finished), node)
	}
	return ok
}

// newPod ties a pod to its node by affinity and not by nodeName, so that the scheduler still checks it and can preempt for it.
func (c *controller) newPod(o *observed, node string) *corev1.Pod {
	fresh := c.pods.NewPod(o.DaemonSet, &o.Spec.Template)
	fresh.Labels = labels.Merge(fresh.Labels, labels.Set{hashLabel: hashOf(o.history.Latest)})
	if generation := o.Annotations[appsv1.DeprecatedTemplateGeneration]; generation != "" {
		fresh.Labels[generationLabel] = generation
	}
	c.backoff.Mark(fresh, o.UID, o.placeOn(node), o.now)
	fresh.Spec.Tolerations = tolerations(&fresh.Spec)
	pinning.Pin(&fresh.Spec, node)
	return fresh
}
