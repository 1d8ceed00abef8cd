package statefulset

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// The loop deletes no PVC. The retention policy decides who owns each, and the garbage collector does the rest.

func (o *observed) pvcName(template string, ordinal int) string {
	return template + "-" + o.podName(ordinal)
}

// setsOfPVC tries each way to read the name, since both the template's and the set's may have dashes.
func (c *controller) setsOfPVC(pvc *corev1.PersistentVolumeClaim) (keys []loop.Key) {
	for rest, _ := splitName(pvc.Name); rest != ""; {
		_, rest, _ = strings.Cut(rest, "-")
		if set, ok := c.sets.Get(pvc.Namespace, rest); ok {
			keys = append(keys, loop.KeyOf(set))
		}
	}
	return keys
}

func (o *observed) deletesPVCs() (whenDeleted, whenScaled bool) {
	const remove = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	policy := ptr.Deref(o.Spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	return policy.WhenDeleted == remove, policy.WhenScaled == remove
}

// createPVCs creates the PVCs that an ordinal lacks. They are not usable while one is being deleted. Its removal wakes the set.
func (c *controller) createPVCs(p *loop.Pass, o *observed, ordinal int) (usable bool, err error) {
	whenDeleted, _ := o.deletesPVCs()
	for _, template := range o.Spec.VolumeClaimTemplates {
		name := o.pvcName(template.Name, ordinal)
		if pvc, ok := c.pvcs.Get(o.Namespace, name); ok {
			if o.blocksPod(pvc, ordinal) {
				c.sets.Warn(p, o.StatefulSet, "FailedCreate", "Cannot create Pod %s yet: pvc %s is being deleted", o.podName(ordinal), name)
				return false, nil
			}
			continue
		}
		fresh := &corev1.PersistentVolumeClaim{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
			Namespace: o.Namespace, Name: name, Labels: labels.Merge(template.Labels, o.Spec.Selector.MatchLabels),
			Annotations: template.Annotations, Finalizers: template.Finalizers, OwnerReferences: slices.Clone(template.OwnerReferences),
		}}
		if whenDeleted && metav1.GetControllerOf(fresh) == nil {
			fresh.OwnerReferences = append(fresh.OwnerReferences, c.pods.Reference(o.StatefulSet))
		}
		if _, err := c.pvcs.Create(p, fresh); err != nil {
			return false, c.report(p, o, "Create", fmt.Sprintf("Claim %s for Pod %s", name, o.podName(ordinal)), err)
		}
		c.sets.Event(p, o.StatefulSet, "SuccessfulCreate", "create Claim %s Pod %s in StatefulSet %s success", name, o.podName(ordinal), o.Name)
	}
	return true, nil
}

// blocksPod reports whether an ordinal's next pod has to wait until a PVC is gone, because it would otherwise start on a PVC that is
// about to be deleted.
func (o *observed) blocksPod(pvc *corev1.PersistentVolumeClaim, ordinal int) bool {
	return o.at[ordinal] == nil && (loop.Terminating(pvc) || o.followsPod(pvc, ordinal))
}

// followsPod reports whether the ordinal's last pod is a PVC's only owner, so that it is about to be collected.
func (o *observed) followsPod(pvc *corev1.PersistentVolumeClaim, ordinal int) bool {
	owners := pvc.OwnerReferences
	if len(owners) != 1 || owners[0].Kind != "Pod" {
		return false
	}
	parent, ownerOrdinal := splitName(owners[0].Name)
	return parent == o.Name && ownerOrdinal == ordinal
}

// repairPVCs gives a pod's PVCs the owners that the policy asks for, and a pending pod the PVCs that it has lost.
func (c *controller) repairPVCs(p *loop.Pass, o *observed, member *pod.Pod) error {
	for _, template := range o.Spec.VolumeClaimTemplates {
		pvc, ok := c.pvcs.Get(o.Namespace, o.pvcName(template.Name, ordinalOf(member)))
		if !ok || loop.Terminating(pvc) {
			continue
		}
		owners, otherController := o.pvcOwners(pvc.OwnerReferences, member, c.pods.Reference(o.StatefulSet))
		if otherController != nil {
			c.sets.Warn(p, o.StatefulSet, "ConflictingController",
				"The retention policy is ignored for PersistentVolumeClaim %s, which %s %s controls",
				pvc.Name, otherController.Kind, otherController.Name)
		}
		if slices.EqualFunc(owners, pvc.OwnerReferences, sameOwner) {
			continue
		}
		// A set that is being deleted with its PVCs orphaned must not take them back from a stale cache.
		if slices.ContainsFunc(owners, func(ref metav1.OwnerReference) bool { return ref.UID == o.UID }) {
			if err := c.pods.Confirm(p, o.StatefulSet); err != nil {
				return err
			}
		}
		if _, err := c.pvcs.Update(p, pvc, func(pvc *corev1.PersistentVolumeClaim) { pvc.OwnerReferences = owners }); err != nil {
			return c.report(p, o, "Update", "Claim "+pvc.Name, err)
		}
	}
	if member.Phase != corev1.PodPending || member.Terminating() || o.surplus(member) {
		return nil
	}
	_, err := c.createPVCs(p, o, ordinalOf(member))
	return err
}

// pvcOwners returns the owners that a member's PVC should have.
// If something else controls the PVC, the policy does not apply.
func (o *observed) pvcOwners(owners []metav1.OwnerReference, member *pod.Pod, set metav1.OwnerReference) (
	_ []metav1.OwnerReference, otherController *metav1.OwnerReference,
) {
	others := slices.DeleteFunc(slices.Clone(owners), func(ref metav1.OwnerReference) bool { return ref.UID == o.UID || ref.UID == member.UID })
	want := set
	whenDeleted, whenScaled := o.deletesPVCs()
	switch {
	case whenScaled && o.surplus(member):
		want = objects.ControllerRef(pod.Resource.API(), member)
	case !whenDeleted:
		return others, nil
	}
	if i := slices.IndexFunc(others, func(ref metav1.OwnerReference) bool { return ptr.Deref(ref.Controller, false) }); i >= 0 {
		return others, &others[i]
	}
	if len(owners) == len(others)+1 && slices.ContainsFunc(owners, func(ref metav1.OwnerReference) bool { return sameOwner(ref, want) }) {
		return owners, nil
	}
	return append(others, want), nil
}

func sameOwner(a, b metav1.OwnerReference) bool {
	return a.UID == b.UID && ptr.Deref(a.Controller, false) == ptr.Deref(b.Controller, false)
}
