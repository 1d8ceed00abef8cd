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

// The loop deletes no claim. The retention policy decides who owns each, and the garbage collector does the rest.

func (r *roster) claimName(template string, ordinal int) string {
	return template + "-" + r.podName(ordinal)
}

// setsOfClaim tries each way to read the name, since both the template's and the set's may have dashes.
func (c *controller) setsOfClaim(claim *corev1.PersistentVolumeClaim) (keys []loop.Key) {
	for rest, _ := splitName(claim.Name); rest != ""; {
		_, rest, _ = strings.Cut(rest, "-")
		if set, ok := c.sets.Get(claim.Namespace, rest); ok {
			keys = append(keys, loop.KeyOf(set))
		}
	}
	return keys
}

func (r *roster) deletesClaims() (whenDeleted, whenScaled bool) {
	const remove = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	policy := ptr.Deref(r.Spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	return policy.WhenDeleted == remove, policy.WhenScaled == remove
}

// createClaims creates those that an ordinal lacks. They are not usable while one is on its way out; its removal wakes the set.
func (c *controller) createClaims(p *loop.Pass, r *roster, ordinal int) (usable bool, err error) {
	whenDeleted, _ := r.deletesClaims()
	for _, template := range r.Spec.VolumeClaimTemplates {
		name := r.claimName(template.Name, ordinal)
		if claim, ok := c.claims.Get(r.Namespace, name); ok {
			if r.at[ordinal] == nil && (loop.Terminating(claim) || r.followsPod(claim, ordinal)) {
				c.sets.Warn(p, r.StatefulSet, "FailedCreate", "Cannot create Pod %s yet: pvc %s is being deleted", r.podName(ordinal), name)
				return false, nil
			}
			continue
		}
		fresh := &corev1.PersistentVolumeClaim{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
			Namespace: r.Namespace, Name: name, Labels: labels.Merge(template.Labels, r.Spec.Selector.MatchLabels),
			Annotations: template.Annotations, Finalizers: template.Finalizers, OwnerReferences: slices.Clone(template.OwnerReferences),
		}}
		if whenDeleted && metav1.GetControllerOf(fresh) == nil {
			fresh.OwnerReferences = append(fresh.OwnerReferences, c.pods.Reference(r.StatefulSet))
		}
		if _, err := c.claims.Create(p, fresh); err != nil {
			return false, c.report(p, r, "Create", fmt.Sprintf("Claim %s for Pod %s", name, r.podName(ordinal)), err)
		}
		c.sets.Event(p, r.StatefulSet, "SuccessfulCreate", "create Claim %s Pod %s in StatefulSet %s success", name, r.podName(ordinal), r.Name)
	}
	return true, nil
}

// followsPod reports whether the ordinal's last pod is a claim's only owner, so that it is about to be collected.
func (r *roster) followsPod(claim *corev1.PersistentVolumeClaim, ordinal int) bool {
	owners := claim.OwnerReferences
	return len(owners) == 1 && owners[0].Kind == "Pod" && owners[0].Name == r.podName(ordinal)
}

// tendClaims gives a pod's claims the owners that the policy asks for, and a pending pod the claims that it has lost.
func (c *controller) tendClaims(p *loop.Pass, r *roster, member *pod.Pod) error {
	for _, template := range r.Spec.VolumeClaimTemplates {
		claim, ok := c.claims.Get(r.Namespace, r.claimName(template.Name, ordinalOf(member)))
		if !ok || loop.Terminating(claim) {
			continue
		}
		owners, rival := r.claimOwners(claim.OwnerReferences, member, c.pods.Reference(r.StatefulSet))
		if rival != nil {
			c.sets.Warn(p, r.StatefulSet, "ConflictingController",
				"The retention policy is ignored for PersistentVolumeClaim %s, which %s %s controls", claim.Name, rival.Kind, rival.Name)
		}
		if slices.EqualFunc(owners, claim.OwnerReferences, sameOwner) {
			continue
		}
		// A set that is being deleted with its claims orphaned must not take them back from a stale cache.
		if slices.ContainsFunc(owners, func(o metav1.OwnerReference) bool { return o.UID == r.UID }) {
			if err := c.pods.Confirm(p, r.StatefulSet); err != nil {
				return err
			}
		}
		if _, err := c.claims.Update(p, claim, func(claim *corev1.PersistentVolumeClaim) { claim.OwnerReferences = owners }); err != nil {
			return c.report(p, r, "Update", "Claim "+claim.Name, err)
		}
	}
	if member.Phase != corev1.PodPending || member.Terminating() || r.condemned(member) {
		return nil
	}
	_, err := c.createClaims(p, r, ordinalOf(member))
	return err
}

// claimOwners returns the owners that a member's claim should have. Rival is another controller that keeps the policy from applying.
func (r *roster) claimOwners(owners []metav1.OwnerReference, member *pod.Pod, set metav1.OwnerReference) (
	_ []metav1.OwnerReference, rival *metav1.OwnerReference,
) {
	others := slices.DeleteFunc(slices.Clone(owners), func(o metav1.OwnerReference) bool { return o.UID == r.UID || o.UID == member.UID })
	want := set
	switch whenDeleted, whenScaled := r.deletesClaims(); {
	case whenScaled && r.condemned(member):
		want = objects.ControllerRef(pod.Resource.API(), member)
	case !whenDeleted:
		return others, nil
	}
	if i := slices.IndexFunc(others, func(o metav1.OwnerReference) bool { return ptr.Deref(o.Controller, false) }); i >= 0 {
		return others, &others[i]
	}
	if len(owners) == len(others)+1 && slices.ContainsFunc(owners, func(o metav1.OwnerReference) bool { return sameOwner(o, want) }) {
		return owners, nil
	}
	return append(others, want), nil
}

func sameOwner(a, b metav1.OwnerReference) bool {
	return a.UID == b.UID && ptr.Deref(a.Controller, false) == ptr.Deref(b.Controller, false)
}
