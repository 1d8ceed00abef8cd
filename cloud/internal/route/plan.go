package route

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// A plan is what has to be done about one destination.
type plan struct {
	stale    []staleRoute
	unrouted []*corev1.Node
}

type staleRoute struct {
	route
	flaw flaw
}

// A flaw is why a route has to go: a code for the record, and the end of a sentence about the route.
type flaw struct{ code, text string }

var (
	blackhole        = flaw{"Blackhole", "leads nowhere"}
	ownerMissing     = flaw{"RangeUnowned", "leads to no node with that pod range"}
	addressesChanged = flaw{"AddressesChanged", "leads to addresses that are no longer its node's"}
)

// planFor compares a destination's routes with the nodes that have it as a pod range. Only routes that are the cluster's own can be stale.
func planFor(held []route, owners []*corev1.Node, ours bool) (steps plan) {
	var kept []route
	for _, r := range held {
		if found, flawed := flawOf(r, owners); flawed && ours {
			steps.stale = append(steps.stale, staleRoute{r, found})
		} else {
			kept = append(kept, r)
		}
	}
	for _, node := range owners {
		if !leadsTo(kept, node) {
			steps.unrouted = append(steps.unrouted, node)
		}
	}
	return steps
}

func flawOf(r route, owners []*corev1.Node) (_ flaw, flawed bool) {
	i := slices.IndexFunc(owners, func(n *corev1.Node) bool { return n.Name == string(r.TargetNode) })
	switch {
	case r.Blackhole:
		return blackhole, true
	case i < 0:
		return ownerMissing, true
	case r.EnableNodeAddresses && !sameAddresses(r.TargetNodeAddresses, owners[i].Status.Addresses):
		return addressesChanged, true
	default:
		return flaw{}, false
	}
}

func leadsTo(routes []route, node *corev1.Node) bool {
	return slices.ContainsFunc(routes, func(r route) bool { return !r.Blackhole && string(r.TargetNode) == node.Name })
}

// within is false for a destination that only overlaps the cluster's range, since no pod range does that.
func within(cluster []netip.Prefix, destination netip.Prefix) bool {
	return slices.ContainsFunc(cluster, func(c netip.Prefix) bool {
		return c.Contains(destination.Addr()) && c.Bits() <= destination.Bits()
	})
}

// rangesOf returns the pod ranges of a node, which may be nil.
func rangesOf(node *corev1.Node) (ranges []netip.Prefix) {
	if node == nil {
		return nil
	}
	for _, text := range node.Spec.PodCIDRs {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			ranges = append(ranges, prefix.Masked())
		}
	}
	return ranges
}

func sameMachine(a, b *corev1.Node) bool {
	return a.Spec.ProviderID == b.Spec.ProviderID && sameAddresses(a.Status.Addresses, b.Status.Addresses)
}

func sameAddresses(a, b []corev1.NodeAddress) bool {
	return slices.Equal(a, b) || sets.New(a...).Equal(sets.New(b...))
}
