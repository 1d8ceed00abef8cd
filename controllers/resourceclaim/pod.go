package resourceclaim

import (
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/pod"
	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/internal/timing"
	"github.com/minikcm/minikcm/loop"
)

// requestKey says which of its pod's requests a claim was made for.
const requestKey = "resource.kubernetes.io/pod-claim-name"

func (c *controller) syncPod(p *loop.Pass, key loop.Key) (errs error) {
	user, ok := c.pods.Get(key.Namespace, key.Name)
	if !ok || !user.Active() || !c.claims.Served() {
		return nil
	}
	var records []corev1.PodResourceClaimStatus
	for _, request := range requests(user) {
		claim, err := c.provide(p, user, request)
		if err != nil && !loop.Routine(err) {
			c.pods.Warn(p, user, "FailedResourceClaimCreation", "Resource claim %s: %v", request.Name, err)
		}
		if claim != nil {
			records = append(records, corev1.PodResourceClaimStatus{Name: request.Name, ResourceClaimName: new(claim.Name)})
		}
		errs = errors.Join(errs, err, c.reserve(p, user, request))
	}
	if len(records) == 0 {
		return errs
	}
	status := loop.Fields{"status": loop.Fields{"resourceClaimStatuses": records}}
	_, err := c.pods.Patch(p, user, loop.Patch{Strategic: true, Subresource: "status", Fields: status})
	return errors.Join(errs, err)
}

// provide returns the claim that the pod's status has yet to record for a request, or nil.
func (c *controller) provide(p *loop.Pass, user *pod.Pod, request corev1.PodResourceClaim) (*resourcev1.ResourceClaim, error) {
	if request.ResourceClaimTemplateName == nil {
		return nil, nil
	}
	if settled, err := c.settled(p, user, request); settled || err != nil {
		return nil, err
	}
	for _, claim := range c.owned.Get(user.UID) {
		if objects.Controls(user, claim) && claim.Annotations[requestKey] == request.Name {
			return claim, nil // an earlier pass got no further than this
		}
	}
	template, ok := c.templates.Get(user.Namespace, *request.ResourceClaimTemplateName)
	if !ok {
		c.pods.Warn(p, user, "FailedResourceClaimCreation", "Resource claim template %q not found", *request.ResourceClaimTemplateName)
		return nil, nil
	}
	spec := template.Spec.DeepCopy()
	meta := metav1.ObjectMeta{
		Namespace: user.Namespace, GenerateName: namePrefix(user.Name, request.Name), OwnerReferences: volume.OwnedBy(user),
		Labels: spec.Labels, Annotations: spec.Annotations,
	}
	metav1.SetMetaDataAnnotation(&meta, requestKey, request.Name)
	return c.claims.Create(p, &resourcev1.ResourceClaim{ObjectMeta: meta, Spec: spec.Spec})
}

// settled reports whether the pod's status has an answer to a request that still holds.
func (c *controller) settled(p *loop.Pass, user *pod.Pod, request corev1.PodResourceClaim) (bool, error) {
	name, ok := recorded(user, request)
	if name == nil {
		return ok, nil
	}
	if claim, ok := c.claims.Get(user.Namespace, *name); ok {
		return objects.Controls(user, claim), nil
	}
	p.WakeAfter(timing.Recheck)
	claim, found, err := c.claims.Live(p, loop.Key{Namespace: user.Namespace, Name: *name})
	return found && objects.Controls(user, claim), err
}

// reserve does the scheduler's part for a pod that was given its node directly. The kubelet would not start it otherwise.
func (c *controller) reserve(p *loop.Pass, user *pod.Pod, request corev1.PodResourceClaim) error {
	name := claimName(user, request)
	if user.NodeName == "" || name == nil {
		return nil
	}
	claim, ok := c.claims.Get(user.Namespace, *name)
	if !ok || claim.Status.Allocation == nil || loop.Terminating(claim) {
		return nil
	}
	reserved := consumers(claim)
	if slices.Contains(reserved, user.UID) || len(reserved) >= resourcev1.ResourceClaimReservedForMaxSize {
		return nil
	}
	if request.ResourceClaimName == nil && !objects.Controls(user, claim) {
		return nil
	}
	_, err := c.claims.UpdateStatus(p, claim, func(claim *resourcev1.ResourceClaim) {
		consumer := resourcev1.ResourceClaimConsumerReference{Resource: "pods", Name: user.Name, UID: user.UID}
		claim.Status.ReservedFor = append(claim.Status.ReservedFor, consumer)
	})
	return err
}

// namePrefix shortens both parts in proportion, so that each can still be recognised in a name of 63 characters.
func namePrefix(podName, request string) string {
	const room = 55
	if length := len(podName) + len(request); length > room {
		podName = strings.TrimRight(podName[:max(1, len(podName)*room/length)], ".")
		request = request[:max(1, len(request)*room/length)]
	}
	return podName + "-" + request + "-"
}
