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
	"github.com/minikcm/minikcm/controllers/internal/revision"
	"github.com/minikcm/minikcm/internal/base/pinning"
	"github.com/minikcm/minikcm/internal/base/timing"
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
	surveys   *surveys
	pacer     *family.Pacer
}

// Setup is the loop.
func Setup(l *loop.Loop) {
	c := &controller{sets: loop.Watch(l, kinds.DaemonSets), nodes: loop.Watch(l, kinds.Nodes), pacer: family.NewPacer(15 * time.Minute)}
	c.pods = family.NewPods(l, c.sets, func(ds *appsv1.DaemonSet) *metav1.LabelSelector { return ds.Spec.Selector })
	queue := loop.Reconcile(c.sets, "daemonset", c.sync)
	c.pods.Wake(queue.Add, family.LifeChanged)
	c.revisions = revision.NewKeeper(l, c.pods, hashLabel, revision.ByValue, queue.Add)
	c.surveys = newSurveys(c.sets, c.nodes, queue.Add)
}

func (c *controller) sync(p *loop.Pass, ds *appsv1.DaemonSet) error {
	pods, err := c.pods.Claim(p, ds)
	if err != nil || loop.Terminating(ds) {
		return err
	}
	history, err := c.revisions.Sync(p, ds, revision.Present{
		Template: &ds.Spec.Template, Collisions: ds.Status.CollisionCount, Observed: ds.Status.ObservedGeneration == ds.Generation,
		Pods: podsByHash(pods),
	})
	if err != nil {
		return err
	}
	f := newFleet(ds, c.surveys.of(ds), pods, history, p.Now())
	p.WakeAt(family.NextAvailable(pods, ds.Spec.MinReadySeconds, p.Now()))
	err = errors.Join(c.apply(p, f, f.plan()), c.revisions.Trim(p, history, ds.Spec.RevisionHistoryLimit, f.uses))
	status := f.status()
	if p.Rehearsal() {
		c.sets.Explain(p, ds, loop.Finding{Text: fmt.Sprintf(
			"its selector and tolerations suit %d of %d nodes. Of their pods, %d are up to date and %d available; its strategy is %s",
			len(f.wanted), len(f.fits), status.UpdatedNumberScheduled, status.NumberAvailable, ds.Spec.UpdateStrategy.Type)})
	}
	_, statusErr := c.sets.UpdateStatus(p, ds, func(ds *appsv1.DaemonSet) { ds.Status = status })
	return errors.Join(err, statusErr)
}

func (c *controller) apply(p *loop.Pass, f *fleet, next step) error {
	doomed, err := c.confirmStranded(p, next.stranded)
	doomed = append(doomed, next.remove...)
	for _, ended := range next.ended {
		if len(doomed) < family.MaxPerPass && c.mayReplace(p, f.DaemonSet, ended) {
			doomed = append(doomed, ended)
		}
	}
	createErr := family.CreateEach(p, c.pods, f.DaemonSet, next.create, func(node string) error {
		_, err := c.pods.Create(p, f.DaemonSet, c.newPod(f, node))
		return err
	})
	return errors.Join(err, createErr, c.pods.Delete(p, f.DaemonSet, doomed[:min(len(doomed), family.MaxPerPass)]...))
}

// confirmStranded returns the pods whose nodes the API server does not have either.
func (c *controller) confirmStranded(p *loop.Pass, pods []*pod.Pod) (stranded []*pod.Pod, _ error) {
	for _, waiting := range pods[:min(len(pods), family.MaxPerPass)] {
		_, found, err := c.nodes.LiveByList(p, loop.Key{Name: waiting.TargetNode})
		if err != nil {
			return stranded, fmt.Errorf("checking that node %s is gone: %w", waiting.TargetNode, err)
		}
		if found {
			p.WakeAfter(timing.Recheck)
		} else {
			stranded = append(stranded, waiting)
		}
	}
	return stranded, nil
}

func (c *controller) mayReplace(p *loop.Pass, ds *appsv1.DaemonSet, ended *pod.Pod) bool {
	ok, at := c.pacer.Admit(ds.UID, nodeOf(ended), ended, p.Now())
	switch {
	case !ok:
		p.WakeAt(at)
	case ended.Phase == corev1.PodFailed:
		c.sets.Warn(p, ds, "FailedDaemonPod", "Found failed daemon pod %s on node %s, will try to kill it", loop.KeyOf(ended), nodeOf(ended))
	default:
		c.sets.Event(p, ds, "SucceededDaemonPod", "Found succeeded daemon pod %s on node %s, will try to delete it", loop.KeyOf(ended), nodeOf(ended))
	}
	return ok
}

func (c *controller) newPod(f *fleet, node string) *corev1.Pod {
	fresh := c.pods.Stamp(f.DaemonSet, &f.Spec.Template)
	fresh.Labels = labels.Merge(fresh.Labels, labels.Set{hashLabel: hashOf(f.history.Latest)})
	if generation := f.Annotations[appsv1.DeprecatedTemplateGeneration]; generation != "" {
		fresh.Labels[generationLabel] = generation
	}
	c.pacer.Mark(fresh, f.UID, node, f.now)
	fresh.Spec.Tolerations = tolerations(&fresh.Spec)
	pinning.Pin(&fresh.Spec, node)
	return fresh
}
