package resourceclaim

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/loop"
)

// requestKey says which of its owner's requests a claim was made for.
const requestKey = "resource.kubernetes.io/pod-claim-name"

// An owner is a pod or a PodGroup for which claims are made from templates.
type owner struct {
	loop.Object
	api loop.API
}

// madeFor returns the claims that an object controls, by the names of its requests.
func (c *controller) madeFor(user loop.Object) map[string]*resourcev1.ResourceClaim {
	made := map[string]*resourcev1.ResourceClaim{}
	for _, claim := range c.owned.Get(user.GetUID()) {
		if objects.Controls(user, claim) {
			made[claim.Annotations[requestKey]] = claim
		}
	}
	return made
}

var errNoTemplate = errors.New("not found")

// claimToRecord returns the claim that an owner's status has yet to record for a request, or nil. It creates the claim if need be.
// Unless it is nil, made is the claim of an earlier pass that got no further than creating it.
func (c *controller) claimToRecord(
	p *loop.Pass, user owner, request corev1.PodResourceClaim, recorded claimStatuses, made *resourcev1.ResourceClaim,
) (*resourcev1.ResourceClaim, error) {
	if name, answered := recorded[request.Name]; answered {
		if holds, err := c.statusIsValid(p, user, name); holds || err != nil {
			return nil, err
		}
	}
	if made != nil {
		return made, nil
	}
	template, ok := c.templates.Get(user.GetNamespace(), *request.ResourceClaimTemplateName)
	if !ok {
		return nil, fmt.Errorf("template %q %w", *request.ResourceClaimTemplateName, errNoTemplate)
	}
	reference := objects.ControllerRef(user.api, user)
	const unblockedSince = 35 // From that release, upstream's claims do not hold up a foreground deletion of their owner.
	unblocked, err := c.server.AtLeast(p, unblockedSince)
	if err != nil {
		return nil, err
	}
	if unblocked {
		reference.BlockOwnerDeletion = nil
	}
	spec := template.Spec.DeepCopy()
	meta := metav1.ObjectMeta{
		Namespace: user.GetNamespace(), GenerateName: namePrefix(user.GetName(), request.Name),
		OwnerReferences: []metav1.OwnerReference{reference}, Labels: spec.Labels, Annotations: spec.Annotations,
	}
	metav1.SetMetaDataAnnotation(&meta, requestKey, request.Name)
	return c.claims.Create(p, &resourcev1.ResourceClaim{ObjectMeta: meta, Spec: spec.Spec})
}

// statusIsValid reports whether the claim that an owner's status names is still its own. A nil name says that none is needed.
func (c *controller) statusIsValid(p *loop.Pass, user owner, name *string) (bool, error) {
	if name == nil {
		return true, nil
	}
	if claim, ok := c.claims.Get(user.GetNamespace(), *name); ok {
		return objects.Controls(user, claim), nil
	}
	p.Recheck() // An informer that has to list again may never report this claim.
	claim, found, err := c.claims.Live(p, loop.Key{Namespace: user.GetNamespace(), Name: *name})
	return found && objects.Controls(user, claim), err
}

// namePrefix shortens both parts in proportion, so that each can still be recognised in a name of 63 characters.
func namePrefix(ownerName, request string) string {
	const room = 55
	if length := len(ownerName) + len(request); length > room {
		ownerName = strings.TrimRight(ownerName[:max(1, len(ownerName)*room/length)], ".")
		request = request[:max(1, len(request)*room/length)]
	}
	return ownerName + "-" + request + "-"
}
