package resourceclaim

import (
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/podgroup"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// reconcileClaim drops the reservations of pods that have ended. With the last one it deallocates the claim,
// and deletes it if it was made for that pod.
func (c *controller) reconcileClaim(p *loop.Pass, claim *resourcev1.ResourceClaim) error {
	var remaining []resourcev1.ResourceClaimConsumerReference
	for _, consumer := range claim.Status.ReservedFor {
		gone, err := c.consumerIsGone(p, claim.Namespace, consumer)
		if err != nil {
			return err
		}
		if !gone {
			remaining = append(remaining, consumer)
		}
	}
	deallocate := mayDeallocate(claim, len(remaining))
	claim, err := c.claims.UpdateStatus(p, claim, func(claim *resourcev1.ResourceClaim) {
		claim.Status.ReservedFor = remaining
		if deallocate {
			claim.Status.Allocation, claim.Status.Devices = nil, nil
		}
	})
	if err == nil && deallocate {
		claim, err = c.claims.RemoveFinalizer(p.Because("Deallocated", loop.Itself, "nothing uses its devices"), claim, resourcev1.Finalizer)
	}
	if err != nil || len(remaining) > 0 || !c.outlivedPod(claim) {
		return err
	}
	user := loop.OwnerCause(claim.Namespace, *loop.ControllerOf(claim))
	return c.claims.Delete(p.Because("PodEnded", user, "the pod that it was made for has ended"), claim, loop.IfUnchanged())
}

// mayDeallocate reports whether a claim's devices go back to the pool, given how many of its consumers remain. The finalizer marks
// what the scheduler allocated. A claim with no reservation to drop is left alone, for the scheduler may be half way through it.
func mayDeallocate(claim *resourcev1.ResourceClaim, remaining int) bool {
	return remaining == 0 && loop.HasFinalizer(claim, resourcev1.Finalizer) &&
		(len(claim.Status.ReservedFor) > 0 || loop.Terminating(claim))
}

// consumerIsGone reports whether a consumer is a pod that has ended, or a pod or PodGroup that no longer exists.
func (c *controller) consumerIsGone(p *loop.Pass, namespace string, consumer resourcev1.ResourceClaimConsumerReference) (bool, error) {
	if podgroup.IsConsumer(consumer) {
		return c.groupIsGone(p, namespace, consumer)
	}
	if consumer.APIGroup != "" || consumer.Resource != "pods" {
		return false, nil
	}
	if user, ok := c.pods.Get(namespace, consumer.Name); ok && user.UID == consumer.UID {
		return ended(user), nil
	}
	if len(validation.IsDNS1123Subdomain(consumer.Name)) > 0 { // No pod can have this name, nor can it be asked for.
		return true, nil
	}
	return c.pods.Confirm(p, loop.Key{Namespace: namespace, Name: consumer.Name}, func(live *pod.Pod, found bool) bool {
		return !found || live.UID != consumer.UID || ended(live)
	})
}

// outlivedPod reports whether a claim was made for a pod that has ended. If the pod is gone, the garbage collector deletes it.
func (c *controller) outlivedPod(claim *resourcev1.ResourceClaim) bool {
	owner := loop.ControllerOf(claim)
	if owner == nil || loop.Terminating(claim) {
		return false
	}
	user, ok := c.pods.Get(claim.Namespace, owner.Name)
	return ok && objects.Controls(user, claim) && ended(user)
}
