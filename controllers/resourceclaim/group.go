package resourceclaim

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/podgroup"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

type podGroup = schedulingv1beta1.PodGroup

func (c *controller) setupGroups(podQueue *loop.Queue[loop.Key]) {
	queue := loop.Reconcile(c.groups, "resource_claim_groups", c.reconcileGroup)
	wakeUsers(c.groups, podQueue, podgroup.Members(c.pods))
	loop.Wake(c.claims, queue, loop.ControllerKey[*resourcev1.ResourceClaim](c.groups.API()))
	loop.Wake(c.templates, queue, func(template *resourcev1.ResourceClaimTemplate) []loop.Key {
		return objects.Keys(c.groups.List(template.Namespace))
	})
}

func (c *controller) sharesClaims() bool {
	return c.groups.Served() && !c.Gates.Off(gates.DRAWorkloadResourceClaims)
}

// reconcileGroup makes a group's claims from their templates, and records them in its status.
func (c *controller) reconcileGroup(p *loop.Pass, group *podGroup) error {
	if !c.sharesClaims() || loop.Terminating(group) {
		return nil
	}
	made, recorded := c.madeFor(group), claimStatusesOfGroup(group)
	var unrecorded []schedulingv1beta1.PodGroupResourceClaimStatus
	var errs []error
	for _, request := range group.Spec.ResourceClaims {
		if request.ResourceClaimTemplateName == nil {
			continue
		}
		claim, err := c.claimToRecord(p, owner{group, c.groups.API()}, corev1.PodResourceClaim(request), recorded, made[request.Name])
		if claim != nil {
			unrecorded = append(unrecorded, schedulingv1beta1.PodGroupResourceClaimStatus{Name: request.Name, ResourceClaimName: new(claim.Name)})
		}
		if err != nil && !loop.Routine(err) {
			c.groups.Warn(p, group, "FailedResourceClaimCreation", "Resource claim %s: %v", request.Name, err)
		}
		if !errors.Is(err, errNoTemplate) { // The template's arrival wakes the group.
			errs = append(errs, err)
		}
	}
	if len(unrecorded) > 0 {
		status := loop.Fields{"status": loop.Fields{"resourceClaimStatuses": unrecorded}}
		_, err := c.groups.Patch(p, group, loop.Patch{Strategic: true, Subresource: "status", Fields: status})
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func claimStatusesOfGroup(group *podGroup) claimStatuses {
	all := claimStatuses{}
	for _, status := range group.Status.ResourceClaimStatuses {
		all[status.Name] = status.ResourceClaimName
	}
	return all
}

// groupOf returns nil for a pod that can share no claim. IsKnown is false if it names a group that has not appeared.
func (c *controller) groupOf(member *pod.Pod) (group *podGroup, isKnown bool) {
	if member.PodGroup == "" || !c.sharesClaims() {
		return nil, true
	}
	return c.groups.Get(member.Namespace, member.PodGroup)
}

// shares reports whether a pod's request is one of its group's: the same name, for the same claim or template.
func shares(group *podGroup, request corev1.PodResourceClaim) bool {
	return group != nil && slices.ContainsFunc(group.Spec.ResourceClaims, func(shared schedulingv1beta1.PodGroupResourceClaim) bool {
		return shared.Name == request.Name && ptr.Equal(shared.ResourceClaimName, request.ResourceClaimName) &&
			ptr.Equal(shared.ResourceClaimTemplateName, request.ResourceClaimTemplateName)
	})
}

// sharedToRecord returns the group's claim for a request, if there is one yet and the pod's status does not name it.
func sharedToRecord(group *podGroup, request corev1.PodResourceClaim, recorded claimStatuses) []corev1.PodResourceClaimStatus {
	name := claimStatusesOfGroup(group)[request.Name]
	if name == nil || ptr.Equal(name, recorded[request.Name]) {
		return nil
	}
	return []corev1.PodResourceClaimStatus{{Name: request.Name, ResourceClaimName: name}}
}

// groupIsGone is false where PodGroups are not served, since their absence then proves nothing.
func (c *controller) groupIsGone(p *loop.Pass, namespace string, consumer resourcev1.ResourceClaimConsumerReference) (bool, error) {
	if group, ok := c.groups.Get(namespace, consumer.Name); !c.sharesClaims() || ok && group.UID == consumer.UID {
		return false, nil
	}
	gone, err := c.groups.ConfirmByList(p, loop.Key{Namespace: namespace, Name: consumer.Name}, func(live *podGroup, found bool) bool {
		return !found || live.UID != consumer.UID
	})
	if err != nil {
		return false, fmt.Errorf("checking that the PodGroup %s is gone: %w", consumer.Name, err)
	}
	return gone, nil
}
