package balancer

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/minikcm/minikcm/cloud/internal/provider"
	"github.com/minikcm/minikcm/loop"
)

const autoscalerTaint = "ToBeDeletedByClusterAutoscaler"

// wantsBalancer is false for a Service that is being deleted, since such a one cannot get a finalizer any more.
func wantsBalancer(s *corev1.Service) bool {
	return s.Spec.Type == corev1.ServiceTypeLoadBalancer && s.Spec.LoadBalancerClass == nil && !loop.Terminating(s)
}

// concerned reports whether a Service, which may be nil, wants a balancer or may have one.
func concerned(s *corev1.Service) bool {
	return s != nil && (s.Spec.Type == corev1.ServiceTypeLoadBalancer || loop.HasFinalizer(s, finalizer))
}

// needsCleanup reports whether a Service that wants no balancer may still have one.
func needsCleanup(s *corev1.Service, known balancer) bool {
	// The controller of a loadBalancerClass may use the same finalizer.
	return known.service != nil || loop.HasFinalizer(s, finalizer) && s.Spec.LoadBalancerClass == nil
}

// established reports whether some leader has finished a Service's balancer.
func established(s *corev1.Service) bool {
	return loop.HasFinalizer(s, finalizer) && len(s.Status.LoadBalancer.Ingress) > 0
}

// sameBalancer reports whether two states of a Service ask the same of the cloud.
func sameBalancer(a, b *corev1.Service) bool {
	return maps.Equal(a.Annotations, b.Annotations) && equality.Semantic.DeepEqual(balancerSpec(a), balancerSpec(b))
}

// balancerSpec returns the fields of a Service's spec that shape its balancer.
func balancerSpec(s *corev1.Service) corev1.ServiceSpec {
	return corev1.ServiceSpec{
		Ports: s.Spec.Ports, IPFamilies: s.Spec.IPFamilies, ExternalIPs: s.Spec.ExternalIPs,
		SessionAffinity: s.Spec.SessionAffinity, SessionAffinityConfig: s.Spec.SessionAffinityConfig,
		LoadBalancerIP: s.Spec.LoadBalancerIP, LoadBalancerSourceRanges: s.Spec.LoadBalancerSourceRanges,
		ExternalTrafficPolicy: s.Spec.ExternalTrafficPolicy, HealthCheckNodePort: s.Spec.HealthCheckNodePort,
	}
}

// sameStatus allows for the ipMode that the API server fills in.
func sameStatus(wanted, stored corev1.LoadBalancerStatus) bool {
	return slices.EqualFunc(wanted.Ingress, stored.Ingress, func(wanted, stored corev1.LoadBalancerIngress) bool {
		if wanted.IPMode == nil && stored.IPMode != nil && *stored.IPMode == corev1.LoadBalancerIPModeVIP {
			stored.IPMode = nil
		}
		return equality.Semantic.DeepEqual(wanted, stored)
	})
}

// isBackend does not ask whether a node is ready, since the balancer's own health checks see that sooner.
func isBackend(n *corev1.Node) bool {
	return n != nil && !loop.Terminating(n) && !isExcluded(n) && !provider.HasTaint(n, autoscalerTaint)
}

func isExcluded(n *corev1.Node) bool {
	value, labelled := n.Labels[corev1.LabelNodeExcludeBalancers]
	excluded, err := strconv.ParseBool(value)
	return labelled && (excluded || err != nil)
}

// changesBackends reports whether a change of a node is worth a call for each balancer. The autoscaler's taint is
// not: kube-proxy then fails the health checks, which drains the node, and its deletion follows.
func changesBackends(old, current *corev1.Node) bool {
	switch {
	case old == nil, current == nil:
		return true
	case isBackend(current):
		return !isBackend(old) || old.Spec.ProviderID != current.Spec.ProviderID
	default:
		return loop.Terminating(old) != loop.Terminating(current) || isExcluded(old) != isExcluded(current)
	}
}

// backendsOf keeps the backends among some nodes, sorted by name.
func backendsOf(nodes []*corev1.Node) []*corev1.Node {
	backends := slices.DeleteFunc(nodes, func(n *corev1.Node) bool { return !isBackend(n) })
	slices.SortFunc(backends, func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	return backends
}

// A digest stands for a set of backends, so that no balancer has to keep a list of the cluster's nodes.
type digest [sha256.Size]byte

// digestOf takes the backends as [backendsOf] returns them. A provider may reorder them, so it comes before the call.
func digestOf(backends []*corev1.Node) digest {
	hash := sha256.New()
	for _, n := range backends {
		fmt.Fprintln(hash, n.Name, n.UID, n.Spec.ProviderID)
	}
	return digest(hash.Sum(nil))
}
