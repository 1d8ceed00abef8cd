package statefulset

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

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

func (c *controller) createPod(p *loop.Pass, r *roster, ordinal int) (created bool, _ error) {
	name := r.podName(ordinal)
	if holder, taken := c.pods.Children.Get(r.Namespace, name); taken { // its removal wakes the set
		if !objects.Controls(r, holder) {
			c.sets.Warn(p, r.StatefulSet, "FailedCreate", "Cannot create Pod %s: a pod that is not this StatefulSet's has that name", name)
		}
		return false, nil
	}
	fresh, err := c.newPod(r, ordinal)
	if err != nil {
		c.sets.Warn(p, r.StatefulSet, "FailedCreate", "Cannot create Pod %s from %v", name, err)
		return false, nil
	}
	if usable, err := c.createClaims(p, r, ordinal); !usable {
		return false, err
	}
	c.pacer.Mark(fresh, r.UID, name, p.Now())
	c.sets.Explain(p, r.StatefulSet, family.Missing)
	stored, err := c.pods.Children.Create(p, fresh)
	err = c.report(p, r, "Create", "Pod "+name, err)
	if err == nil {
		err = c.pods.Vet(p, r.StatefulSet, stored)
	}
	return err == nil, err
}

func (c *controller) newPod(r *roster, ordinal int) (_ *corev1.Pod, err error) {
	template, from := &r.Spec.Template, r.revisionFor(ordinal)
	if !r.isLatest(from.Name) {
		if template, err = revision.Template(from); err != nil {
			return nil, err
		}
	}
	fresh := c.pods.Stamp(r.StatefulSet, template)
	fresh.Name = r.podName(ordinal)
	fresh.Spec.Hostname, fresh.Spec.Subdomain = fresh.Name, r.Spec.ServiceName
	fresh.Labels = labels.Merge(fresh.Labels, r.identity(ordinal))
	fresh.Labels[appsv1.StatefulSetRevisionLabel] = from.Name

	var volumes []corev1.Volume
	claimed := sets.New[string]()
	for _, claim := range r.Spec.VolumeClaimTemplates {
		source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: r.claimName(claim.Name, ordinal)}
		volumes = append(volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: source}})
		claimed.Insert(claim.Name)
	}
	others := slices.DeleteFunc(fresh.Spec.Volumes, func(v corev1.Volume) bool { return claimed.Has(v.Name) })
	fresh.Spec.Volumes = append(volumes, others...)
	return fresh, nil
}

func (r *roster) identity(ordinal int) labels.Set {
	return labels.Set{appsv1.StatefulSetPodNameLabel: r.podName(ordinal), appsv1.PodIndexLabel: strconv.Itoa(ordinal)}
}

func (c *controller) deletePod(p *loop.Pass, r *roster, doomed *pod.Pod) error {
	if doomed.Finished() && !r.condemned(doomed) {
		if ok, at := c.pacer.Admit(r.UID, doomed.Name, doomed, p.Now()); !ok {
			p.WakeAt(at)
			c.sets.Explain(p, r.StatefulSet, loop.Finding{Text: doomed.Name + " keeps failing, and after a back-off will be replaced", Due: at})
			return nil
		}
		if doomed.Phase == corev1.PodFailed {
			c.sets.Warn(p, r.StatefulSet, "RecreatingFailedPod", "StatefulSet %s is recreating failed Pod %s", loop.KeyOf(r), doomed.Name)
		} else {
			c.sets.Event(p, r.StatefulSet, "RecreatingTerminatedPod", "StatefulSet %s is recreating terminated Pod %s", loop.KeyOf(r), doomed.Name)
		}
	}
	return c.report(p, r, "Delete", "Pod "+doomed.Name, c.pods.Children.Delete(p, doomed))
}

// restoreIdentity puts back the label by which a Service selects a single pod.
func (c *controller) restoreIdentity(p *loop.Pass, r *roster, member *pod.Pod) error {
	if member.Labels[appsv1.StatefulSetPodNameLabel] == member.Name || !member.Active() || r.condemned(member) {
		return nil
	}
	meta := loop.Fields{"labels": r.identity(ordinalOf(member))}
	_, err := c.pods.Children.Patch(p, member, loop.Patch{Fields: loop.Fields{"metadata": meta}})
	return c.report(p, r, "Update", "Pod "+member.Name, err)
}

// report gives the outcome of a write upstream's event, and its error a context.
func (c *controller) report(p *loop.Pass, r *roster, verb, object string, err error) error {
	action := fmt.Sprintf("%s %s in StatefulSet %s", strings.ToLower(verb), object, r.Name)
	if err == nil {
		c.sets.Event(p, r.StatefulSet, "Successful"+verb, "%s successful", action)
		return nil
	}
	if !loop.Routine(err) {
		c.sets.Warn(p, r.StatefulSet, "Failed"+verb, "%s failed error: %v", action, err)
	}
	return fmt.Errorf("%s: %w", action, err)
}
