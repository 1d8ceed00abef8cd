package mirroring

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/backends"
	"github.com/minikcm/minikcm/controllers/internal/slicing"
)

// groupsOf turns subsets into groups. It also returns the addresses that do not parse, and how many are over the limit.
func groupsOf(subsets []corev1.EndpointSubset, limit int) (groups []slicing.Group, invalid []string, dropped int) {
	for _, s := range repack(subsets) {
		byFamily, room := map[discoveryv1.AddressType][]slicing.Endpoint{}, limit
		for _, b := range slices.SortedFunc(maps.Keys(s.ready), s.readyFirst) {
			switch ip := netutils.ParseIPSloppy(b.ip); {
			case ip == nil:
				invalid = append(invalid, b.ip)
			case room == 0:
				dropped++
			default:
				family := discoveryv1.AddressTypeIPv6
				if ip.To4() != nil {
					family = discoveryv1.AddressTypeIPv4
				}
				byFamily[family] = append(byFamily[family], b.endpoint(ip.String(), s.ready[b]))
				room--
			}
		}
		for _, family := range slices.Sorted(maps.Keys(byFamily)) {
			groups = append(groups, slicing.Group{Family: family, Ports: s.ports, Endpoints: byFamily[family]})
		}
	}
	return groups, invalid, dropped
}

type subset struct {
	ports []discoveryv1.EndpointPort
	ready map[backend]bool
}

func (s subset) readyFirst(a, b backend) int {
	switch {
	case s.ready[a] == s.ready[b]:
		return cmp.Or(cmp.Compare(a.ip, b.ip), cmp.Compare(a.target.Name, b.target.Name), cmp.Compare(a.hostname, b.hostname))
	case s.ready[a]:
		return -1
	}
	return 1
}

type backend struct {
	ip, hostname, node string
	target             corev1.ObjectReference
}

// repack puts ports that have the same backends together, however the subsets were cut.
// A backend that is listed as both ready and unready is unready.
func repack(subsets []corev1.EndpointSubset) (packed []subset) {
	var order []backends.PortKey
	byPort := map[backends.PortKey]map[backend]bool{}
	for _, s := range subsets {
		for _, at := range backends.PortsOf(s) {
			if byPort[at] == nil {
				order, byPort[at] = append(order, at), map[backend]bool{}
			}
			for i, a := range slices.Concat(s.Addresses, s.NotReadyAddresses) {
				b := backend{a.IP, a.Hostname, ptr.Deref(a.NodeName, ""), ptr.Deref(a.TargetRef, corev1.ObjectReference{})}
				ready, seen := byPort[at][b]
				byPort[at][b] = i < len(s.Addresses) && (ready || !seen)
			}
		}
	}
	for _, at := range order {
		i := slices.IndexFunc(packed, func(s subset) bool { return maps.Equal(s.ready, byPort[at]) })
		if i < 0 {
			i, packed = len(packed), append(packed, subset{ready: byPort[at]})
		}
		if at != (backends.PortKey{}) {
			packed[i].ports = append(packed[i].ports, discoveryv1.EndpointPort{
				Name: &at.Name, Port: &at.Number, Protocol: &at.Protocol, AppProtocol: backends.Optional(at.AppProtocol),
			})
		}
	}
	return packed
}

func (b backend) endpoint(address string, ready bool) slicing.Endpoint {
	return slicing.Endpoint{Endpoint: discoveryv1.Endpoint{
		Addresses: []string{address}, Conditions: discoveryv1.EndpointConditions{Ready: &ready},
		Hostname: backends.Optional(b.hostname), NodeName: backends.Optional(b.node), TargetRef: backends.Optional(b.target),
	}}
}
