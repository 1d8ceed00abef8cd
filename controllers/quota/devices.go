package quota

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// A pod can ask for devices as an extended resource, so a ResourceClaim's devices are charged under those names too.
// Admission does the same, and a recount that left them out would let a quota be exceeded.

var deviceClasses = loop.Typed[*resourcev1.DeviceClass](loop.API{
	Group: resourcev1.GroupName, Version: "v1", Kind: "DeviceClass", Resource: "deviceclasses",
}).Optional()

// implicitPrefix begins the quota name that every device class has.
const implicitPrefix = requestsPrefix + resourcev1.ResourceDeviceClassPrefix

// extendedNames returns each class's extendedResourceName. Of classes that give the same, the newest has it, and then the first by name.
func extendedNames(classes []*resourcev1.DeviceClass) map[string]string {
	slices.SortFunc(classes, func(a, b *resourcev1.DeviceClass) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	byClass, taken := map[string]string{}, map[string]bool{}
	for _, class := range classes {
		if name := class.Spec.ExtendedResourceName; name != nil && !taken[*name] {
			byClass[class.Name], taken[*name] = *name, true
		}
	}
	return byClass
}

// A podFinder returns the pod of a name in the quota's namespace, or nil.
type podFinder func(name string) *pod.Pod

// deviceTotal adds up the charges of claims.
func deviceTotal(claims []*resourcev1.ResourceClaim, names map[string]string, findPod podFinder, now time.Time) corev1.ResourceList {
	slices.SortFunc(claims, objects.ByAge)
	total, served := corev1.ResourceList{}, map[types.UID]bool{}
	for _, claim := range claims {
		charge := deviceCharge(claim)
		extended := asExtendedResources(charge, names)
		// The pod is charged for its own requests, which its one claim must not count a second time.
		if user := madeFor(claim, findPod); user != nil && !served[user.UID] {
			served[user.UID] = true
			own, _ := podTotal([]*pod.Pod{user}, now)
			deduct(extended, own)
		}
		add(total, charge)
		add(total, extended)
	}
	return total
}

// asExtendedResources repeats a claim's devices under the names by which pods ask for them.
func asExtendedResources(charge corev1.ResourceList, names map[string]string) corev1.ResourceList {
	extended := corev1.ResourceList{}
	for name, amount := range charge {
		class, isDevices := strings.CutSuffix(string(name), corev1.ResourceClaimsPerClass)
		if !isDevices {
			continue
		}
		extended[corev1.ResourceName(implicitPrefix+class)] = amount
		if given, named := names[class]; named {
			extended[corev1.ResourceName(requestsPrefix+given)] = amount
		}
	}
	return extended
}

// madeFor returns the pod whose extended resources a claim stands for, or nil.
// Until the pod's status names a claim, each that it controls does.
func madeFor(claim *resourcev1.ResourceClaim, findPod podFinder) *pod.Pod {
	owner := loop.ControllerOf(claim)
	if owner == nil || claim.Annotations[resourcev1.ExtendedResourceClaimAnnotation] != "true" {
		return nil
	}
	user := findPod(owner.Name)
	if user == nil || !objects.Controls(user, claim) {
		return nil
	}
	if named := extendedClaimOf(user); named != "" && named != claim.Name {
		return nil
	}
	return user
}

func extendedClaimOf(p *pod.Pod) string {
	if p.Claims == nil {
		return ""
	}
	return p.Claims.ExtendedResourceClaim
}

// deduct lowers each amount of a charge by another's, down to 0.
func deduct(charge, other corev1.ResourceList) {
	for name, amount := range charge {
		amount.Sub(other[name])
		if amount.Sign() < 0 {
			amount = number(0)
		}
		charge[name] = amount
	}
}
