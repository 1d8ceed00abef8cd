package statefulset

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/revision"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

func (c *controller) createPods(p *loop.Pass, o *observed, ordinals []int) (all bool, _ error) {
	var count atomic.Int32
	err := family.CreateEach(p, c.pods, o.StatefulSet, ordinals, func(ordinal int) error {
		created, err := c.createPod(p, o, ordinal)
		if created {
			count.Add(1)
		}
		return err
	})
	return int(count.Load()) == len(ordinals), err
}

// createPod creates an ordinal's PVCs and then its pod. If it has to wait for something, it reports false with no error.
func (c *controller) createPod(p *loop.Pass, o *observed, ordinal int) (created bool, _ error) {
	name := o.podName(ordinal)
	if holder, taken := c.pods.Children.Get(o.Namespace, name); taken { // Its removal wakes the set.
		if !objects.Controls(o, holder) {
			c.sets.Warn(p, o.StatefulSet, "FailedCreate", "Cannot create Pod %s: a pod that is not this StatefulSet's has that name", name)
		}
		return false, nil
	}
	fresh, err := c.newPod(o, ordinal)
	if err != nil {
		c.sets.Warn(p, o.StatefulSet, "FailedCreate", "Cannot create Pod %s from %v", name, err)
		return false, nil
	}
	usable, err := c.createPVCs(p, o, ordinal)
	if !usable {
		return false, err
	}
	c.backoff.Mark(fresh, o.UID, o.placeOf(ordinal), p.Now())
	stored, err := c.pods.Children.Create(p, fresh)
	err = c.report(p, o, "Create", "Pod "+name, err)
	if err == nil {
		err = c.pods.CheckLabels(p, o.StatefulSet, stored)
	}
	return err == nil, err
}

func (c *controller) newPod(o *observed, ordinal int) (_ *corev1.Pod, err error) {
	template, from := &o.Spec.Template, o.revisionFor(ordinal)
	if !o.isLatest(from.Name) {
		template, err = revision.Template(from)
		if err != nil {
			return nil, err
		}
	}
	fresh := c.pods.NewPod(o.StatefulSet, template)
	fresh.Name = o.podName(ordinal)
	fresh.Spec.Hostname, fresh.Spec.Subdomain = fresh.Name, o.Spec.ServiceName
	fresh.Labels = labels.Merge(fresh.Labels, identity(fresh.Name, ordinal))
	fresh.Labels[appsv1.StatefulSetRevisionLabel] = from.Name

	var volumes []corev1.Volume
	fromTemplates := sets.New[string]()
	for _, pvc := range o.Spec.VolumeClaimTemplates {
		source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: o.pvcName(pvc.Name, ordinal)}
		volumes = append(volumes, corev1.Volume{Name: pvc.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: source}})
		fromTemplates.Insert(pvc.Name)
	}
	others := slices.DeleteFunc(fresh.Spec.Volumes, func(v corev1.Volume) bool { return fromTemplates.Has(v.Name) })
	fresh.Spec.Volumes = append(volumes, others...)
	return fresh, nil
}

func identity(name string, ordinal int) labels.Set {
	return labels.Set{appsv1.StatefulSetPodNameLabel: name, appsv1.PodIndexLabel: strconv.Itoa(ordinal)}
}

func (c *controller) deletePods(p *loop.Pass, o *observed, pods []*pod.Pod) error {
	return loop.Parallel(pods[:min(len(pods), family.MaxPerPass)], func(target *pod.Pod) error { return c.deletePod(p, o, target) })
}

// deletePod backs off if the pods of one ordinal keep finishing.
func (c *controller) deletePod(p *loop.Pass, o *observed, target *pod.Pod) error {
	if target.Finished() && !o.surplus(target) {
		if o.repeats(target) {
			ok, at := c.backoff.Admit(o.UID, o.placeOf(ordinalOf(target)), target, p.Now())
			if !ok {
				p.WakeAt(at)
				return nil
			}
		}
		if target.Phase == corev1.PodFailed {
			c.sets.Warn(p, o.StatefulSet, "RecreatingFailedPod", "StatefulSet %s is recreating failed Pod %s", loop.KeyOf(o), target.Name)
		} else {
			c.sets.Event(p, o.StatefulSet, "RecreatingTerminatedPod", "StatefulSet %s is recreating terminated Pod %s", loop.KeyOf(o), target.Name)
		}
	}
	var options []loop.DeleteOption
	if target.NodeName == "" {
		// The API server gives no grace period to a pod that is bound while it is being deleted, so it could run beside its successor.
		options = append(options, loop.IfUnchanged())
	}
	return c.report(p, o, "Delete", "Pod "+target.Name, c.pods.Children.Delete(c.whyDelete(p, o, target), target, options...))
}

func (c *controller) whyDelete(p *loop.Pass, o *observed, target *pod.Pod) *loop.Pass {
	set := c.sets.Cause(o.StatefulSet)
	switch {
	case o.surplus(target):
		return p.Because("ScaledDown", set, "its ordinal is not among the %d that its StatefulSet wants", o.end-o.first)
	case target.Finished():
		return p.Because("PodFinished", set, "its phase is %s, and its StatefulSet needs the name for a new pod", target.Phase)
	default:
		return p.Because("Outdated", set, "its StatefulSet has a new template")
	}
}

// placeOf names an ordinal with the revision of its next pod, for the back-off.
func (o *observed) placeOf(ordinal int) string {
	return o.podName(ordinal) + "/" + o.revisionFor(ordinal).Name
}

// repeats reports whether a pod's replacement will have the same template. One with another does not wait for the back-off.
func (o *observed) repeats(p *pod.Pod) bool {
	next := o.revisionFor(ordinalOf(p)).Name
	return next == revisionOf(p) || o.isLatest(next) && o.isLatest(revisionOf(p))
}

// restoreIdentity puts back the label by which a Service selects a single pod.
func (c *controller) restoreIdentity(p *loop.Pass, o *observed, member *pod.Pod) error {
	if member.Labels[appsv1.StatefulSetPodNameLabel] == member.Name || !member.Active() || o.surplus(member) {
		return nil
	}
	meta := loop.Fields{"labels": identity(member.Name, ordinalOf(member))}
	_, err := c.pods.Children.Patch(p, member, loop.Patch{Fields: loop.Fields{"metadata": meta}})
	return c.report(p, o, "Update", "Pod "+member.Name, err)
}

// report sends upstream's Event for the outcome of a write, and adds to an error what was being done.
func (c *controller) report(p *loop.Pass, o *observed, verb, object string, err error) error {
	action := fmt.Sprintf("%s %s in StatefulSet %s", strings.ToLower(verb), object, o.Name)
	if err == nil {
		c.sets.Event(p, o.StatefulSet, "Successful"+verb, "%s successful", action)
		return nil
	}
	if !loop.Routine(err) {
		c.sets.Warn(p, o.StatefulSet, "Failed"+verb, "%s failed error: %v", action, err)
	}
	return fmt.Errorf("%s: %w", action, err)
}
