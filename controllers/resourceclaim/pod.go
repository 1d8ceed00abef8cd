package resourceclaim

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

func (c *controller) reconcilePod(p *loop.Pass, key loop.Key) error {
	user, ok := c.pods.Get(key.Namespace, key.Name)
	if !ok || !user.Active() {
		return nil
	}
	if !c.claims.Served() {
		p.Recheck() // Nothing else would wake the pod when the API arrives.
		return nil
	}
	group, isKnown := c.groupOf(user)
	if !isKnown {
		return nil // Only the group can tell which claims are shared. Its arrival wakes the pod.
	}
	recorded := claimStatusesOf(user)
	unrecorded, err := c.createMissingClaims(p, user, group, recorded)
	errs := []error{err}
	for _, request := range requests(user) {
		errs = append(errs, c.reserve(p, user, group, request, recorded.claimName(request)))
	}
	if len(unrecorded) > 0 {
		status := loop.Fields{"status": loop.Fields{"resourceClaimStatuses": unrecorded}}
		_, err = c.pods.Patch(p, user, loop.Patch{Strategic: true, Subresource: "status", Fields: status})
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// createMissingClaims makes the claims that a pod lacks, and returns what its status has yet to record.
func (c *controller) createMissingClaims(
	p *loop.Pass, user *pod.Pod, group *podGroup, recorded claimStatuses,
) (unrecorded []corev1.PodResourceClaimStatus, _ error) {
	made := c.madeFor(user)
	var errs []error
	var problems []string
	for _, request := range requests(user) {
		if request.ResourceClaimTemplateName == nil || len(errs) >= tenant.MaxFailedCreates {
			continue
		}
		if shares(group, request) && made[request.Name] == nil { // A pod keeps a claim of its own that it has been given earlier.
			unrecorded = append(unrecorded, sharedToRecord(group, request, recorded)...)
			continue
		}
		claim, err := c.claimToRecord(p, owner{user, pod.Resource.API()}, request, recorded, made[request.Name])
		if claim != nil {
			unrecorded = append(unrecorded, corev1.PodResourceClaimStatus{Name: request.Name, ResourceClaimName: new(claim.Name)})
		}
		if err != nil && !loop.Routine(err) {
			problems = append(problems, fmt.Sprintf("Resource claim %s: %v", request.Name, err))
		}
		if err != nil && !errors.Is(err, errNoTemplate) { // The template's arrival wakes the pod.
			errs = append(errs, err)
		}
	}
	if len(problems) > 0 {
		c.pods.Warn(p, user, "FailedResourceClaimCreation", "%s", tenant.Summary(problems, "; "))
	}
	return unrecorded, errors.Join(errs...)
}

// reserve does the scheduler's part for a pod that was given its node directly. The kubelet would not start it otherwise.
func (c *controller) reserve(p *loop.Pass, user *pod.Pod, group *podGroup, request corev1.PodResourceClaim, name *string) error {
	if user.NodeName == "" || name == nil {
		return nil
	}
	claim, ok := c.claims.Get(user.Namespace, *name)
	if !ok || claim.Status.Allocation == nil || loop.Terminating(claim) {
		return nil
	}
	holder := owner{user, pod.Resource.API()}
	if shares(group, request) && !objects.Controls(user, claim) {
		holder = owner{group, c.groups.API()}
	}
	reserved := consumers(claim)
	if slices.Contains(reserved, holder.GetUID()) || len(reserved) >= resourcev1.ResourceClaimReservedForMaxSize {
		return nil
	}
	if request.ResourceClaimName == nil && !objects.Controls(holder, claim) {
		return nil
	}
	_, err := c.claims.UpdateStatus(p, claim, func(claim *resourcev1.ResourceClaim) {
		consumer := resourcev1.ResourceClaimConsumerReference{
			APIGroup: holder.api.Group, Resource: holder.api.Resource, Name: holder.GetName(), UID: holder.GetUID(),
		}
		claim.Status.ReservedFor = append(claim.Status.ReservedFor, consumer)
	})
	return err
}
