package resourceclaim

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// requestKey says which of its pod's requests a claim was made for.
const requestKey = "resource.kubernetes.io/pod-claim-name"

func (c *controller) reconcilePod(p *loop.Pass, key loop.Key) error {
	user, ok := c.pods.Get(key.Namespace, key.Name)
	if !ok || !user.Active() {
		return nil
	}
	if !c.claims.Served() {
		p.Recheck() // Nothing else would wake the pod when the API arrives.
		return nil
	}
	recorded := claimStatusesOf(user)
	unrecorded, err := c.createMissingClaims(p, user, recorded)
	errs := []error{err}
	for _, request := range requests(user) {
		errs = append(errs, c.reserve(p, user, request, recorded.claimName(request)))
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
	p *loop.Pass, user *pod.Pod, recorded claimStatuses,
) (unrecorded []corev1.PodResourceClaimStatus, _ error) {
	made := map[string]*resourcev1.ResourceClaim{} // Its keys are the names of requests.
	for _, claim := range c.owned.Get(user.UID) {
		if objects.Controls(user, claim) {
			made[claim.Annotations[requestKey]] = claim
		}
	}
	var errs []error
	var problems []string
	for _, request := range requests(user) {
		if request.ResourceClaimTemplateName == nil || len(errs) >= tenant.MaxFailedCreates {
			continue
		}
		claim, err := c.claimToRecord(p, user, request, recorded, made[request.Name])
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

var errNoTemplate = errors.New("not found")

// claimToRecord returns the claim that the pod's status has yet to record for a request, or nil. It creates the claim if need be.
// Unless it is nil, made is the claim of an earlier pass that got no further than creating it.
func (c *controller) claimToRecord(
	p *loop.Pass, user *pod.Pod, request corev1.PodResourceClaim, recorded claimStatuses, made *resourcev1.ResourceClaim,
) (*resourcev1.ResourceClaim, error) {
	if name, answered := recorded[request.Name]; answered {
		if holds, err := c.statusIsValid(p, user, name); holds || err != nil {
			return nil, err
		}
	}
	if made != nil {
		return made, nil
	}
	template, ok := c.templates.Get(user.Namespace, *request.ResourceClaimTemplateName)
	if !ok {
		return nil, fmt.Errorf("template %q %w", *request.ResourceClaimTemplateName, errNoTemplate)
	}
	spec := template.Spec.DeepCopy()
	meta := metav1.ObjectMeta{
		Namespace: user.Namespace, GenerateName: namePrefix(user.Name, request.Name), OwnerReferences: volume.OwnedBy(user),
		Labels: spec.Labels, Annotations: spec.Annotations,
	}
	metav1.SetMetaDataAnnotation(&meta, requestKey, request.Name)
	return c.claims.Create(p, &resourcev1.ResourceClaim{ObjectMeta: meta, Spec: spec.Spec})
}

// statusIsValid reports whether the claim that a pod's status names is still the pod's own. A nil name says that none is needed.
func (c *controller) statusIsValid(p *loop.Pass, user *pod.Pod, name *string) (bool, error) {
	if name == nil {
		return true, nil
	}
	if claim, ok := c.claims.Get(user.Namespace, *name); ok {
		return objects.Controls(user, claim), nil
	}
	p.Recheck() // An informer that has to list again may never report this claim.
	claim, found, err := c.claims.Live(p, loop.Key{Namespace: user.Namespace, Name: *name})
	return found && objects.Controls(user, claim), err
}

// reserve does the scheduler's part for a pod that was given its node directly. The kubelet would not start it otherwise.
func (c *controller) reserve(p *loop.Pass, user *pod.Pod, request corev1.PodResourceClaim, name *string) error {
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
