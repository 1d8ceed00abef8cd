package quota

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// A charge may have names that no quota can limit. Only those that one does are read.

func sum[T any](objects []T, chargeOf func(T) corev1.ResourceList) corev1.ResourceList {
	total := corev1.ResourceList{}
	for _, o := range objects {
		add(total, chargeOf(o))
	}
	return total
}

func add(total, charge corev1.ResourceList) {
	for name, amount := range charge {
		sum := total[name]
		sum.Add(amount)
		total[name] = sum
	}
}

func sameCharge(a, b corev1.ResourceList) bool { return maps.EqualFunc(a, b, resource.Quantity.Equal) }

// podTotal also returns when the next terminating pod will cease to be charged. One that
// outstays its grace period, as on a lost node, must not keep its replacement out.
func podTotal(all []*pod.Pod, now time.Time) (total corev1.ResourceList, nextRelease time.Time) {
	type shape struct {
		spec   *pod.Spec
		status *pod.Status
	}
	total, charges := corev1.ResourceList{}, map[shape]corev1.ResourceList{}
	for _, p := range all {
		release := releaseOf(p)
		if p.Finished() || !release.IsZero() && !now.Before(release) {
			continue
		}
		nextRelease = timing.Earliest(nextRelease, release)
		replica := shape{p.Spec, p.Status}
		if charges[replica] == nil {
			charges[replica] = podCharge(p)
		}
		add(total, charges[replica])
	}
	total[countPrefix+corev1.ResourcePods] = number(len(all))
	return total, nextRelease
}

func releaseOf(p *pod.Pod) time.Time {
	if !p.Terminating() || p.Deletion.GracePeriodSeconds == nil {
		return time.Time{}
	}
	return p.Deletion.Deadline.Add(timing.Seconds(*p.Deletion.GracePeriodSeconds))
}

func podCharge(p *pod.Pod) corev1.ResourceList {
	whole, options := expand(p), resourcehelper.PodResourcesOptions{UseStatusResources: true}
	charge := corev1.ResourceList{}
	for name, amount := range resourcehelper.PodRequests(whole, options) {
		charge[name], charge[requestsPrefix+name] = amount, amount
	}
	for name, amount := range resourcehelper.PodLimits(whole, options) {
		charge[limitsPrefix+name] = amount
	}
	charge[corev1.ResourcePods] = number(1)
	return charge
}

// expand rebuilds as much of a pod as the library needs, whose arithmetic the API server charges by.
func expand(p *pod.Pod) *corev1.Pod {
	whole := &corev1.Pod{Spec: corev1.PodSpec{Overhead: p.Overhead, Resources: p.Resources}}
	for _, c := range p.Containers {
		container, list := corev1.Container{Name: c.Name, Resources: c.Resources}, &whole.Spec.InitContainers
		switch c.Role {
		case pod.Main:
			list = &whole.Spec.Containers
		case pod.Sidecar:
			container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		case pod.Init:
		}
		*list = append(*list, container)
	}
	for _, s := range p.States {
		status := corev1.ContainerStatus{Name: s.Name, Resources: s.Resources, AllocatedResources: s.Allocated}
		whole.Status.ContainerStatuses = append(whole.Status.ContainerStatuses, status)
	}
	resize := p.Condition(corev1.PodResizePending)
	whole.Status.Conditions = []corev1.PodCondition{{Type: resize.Type, Reason: resize.Reason}}
	return whole.DeepCopy() // The library adds to the quantities that it is given.
}

// maxComparedContainers bounds the work of the handler on the shared pod watch, since the library's sum is quadratic in sidecars.
// A larger pod counts as changed, which leaves the sum to its own namespace's pass.
const maxComparedContainers = 32

func samePodCharge(a, b *pod.Pod) bool {
	if a.Finished() != b.Finished() || !releaseOf(a).Equal(releaseOf(b)) || terminates(a) != terminates(b) ||
		extendedClaimOf(a) != extendedClaimOf(b) {
		return false
	}
	if a.Spec == b.Spec && a.Status == b.Status {
		return true
	}
	return len(b.Containers) <= maxComparedContainers && sameCharge(podCharge(a), podCharge(b))
}

func serviceCharge(s *corev1.Service) corev1.ResourceList {
	charge, nodePorts := count(services, 1), 0
	balanced := s.Spec.Type == corev1.ServiceTypeLoadBalancer
	everyPort := s.Spec.Type == corev1.ServiceTypeNodePort || balanced && ptr.Deref(s.Spec.AllocateLoadBalancerNodePorts, true)
	for _, port := range s.Spec.Ports {
		if everyPort || balanced && port.NodePort != 0 {
			nodePorts++
		}
	}
	charge[corev1.ResourceServicesNodePorts] = number(nodePorts)
	if balanced {
		charge[corev1.ResourceServicesLoadBalancers] = number(1)
	}
	return charge
}

// pvcCharge goes by what was allocated if that is more, so that lowering a request after an expansion frees nothing.
func pvcCharge(claim *corev1.PersistentVolumeClaim) corev1.ResourceList {
	size := claim.Spec.Resources.Requests.Storage().DeepCopy()
	if allocated := claim.Status.AllocatedResources.Storage(); allocated.Cmp(size) > 0 {
		size = allocated.DeepCopy()
	}
	size.RoundUp(0)
	charge := count(pvcs, 1)
	charge[corev1.ResourceRequestsStorage] = size
	if class := volume.ClaimClass(claim); class != "" {
		stem := corev1.ResourceName(class + classInfix)
		charge[stem+corev1.ResourcePersistentVolumeClaims], charge[stem+corev1.ResourceRequestsStorage] = number(1), size
	}
	return charge
}

func samePVCCharge(a, b *corev1.PersistentVolumeClaim) bool {
	return sameCharge(pvcCharge(a), pvcCharge(b)) && slices.Equal(volume.AttributesClasses(a), volume.AttributesClasses(b))
}

// deviceCharge assumes the worst of a request that may be met in several ways.
func deviceCharge(claim *resourcev1.ResourceClaim) corev1.ResourceList {
	total := count(resourceClaims, 1)
	for _, request := range claim.Spec.Devices.Requests {
		most := map[string]int64{}
		note := func(class string, mode resourcev1.DeviceAllocationMode, n int64) {
			if mode == resourcev1.DeviceAllocationModeAll {
				n = resourcev1.AllocationResultsMaxSize
			}
			most[class] = max(most[class], n)
		}
		if exact := request.Exactly; exact != nil {
			note(exact.DeviceClassName, exact.AllocationMode, exact.Count)
		}
		for _, option := range request.FirstAvailable {
			note(option.DeviceClassName, option.AllocationMode, option.Count)
		}
		for class, n := range most {
			add(total, corev1.ResourceList{corev1.ResourceName(class + corev1.ResourceClaimsPerClass): number(n)})
		}
	}
	return total
}
