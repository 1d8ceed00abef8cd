package mirroring

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	netutils "k8s.io/utils/net"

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
			groups = append(groups, slicing.Group{Family: family, Ports: s.slicePorts(), Endpoints: byFamily[family]})
		}
	}
	return groups, invalid, dropped
}

func (s *subset) readyFirst(a, b backend) int {
	switch {
	case s.ready[a] == s.ready[b]:
		return cmp.Or(cmp.Compare(a.ip, b.ip), cmp.Compare(a.target.Name, b.target.Name), cmp.Compare(a.hostname, b.hostname))
	case s.ready[a]:
		return -1
	}
	return 1
}

func (s *subset) slicePorts() (ports []discoveryv1.EndpointPort) {
	for _, at := range s.ports {
		if at != (backends.PortKey{}) {
			ports = append(ports, discoveryv1.EndpointPort{
				Name: &at.Name, Port: &at.Number, Protocol: &at.Protocol, AppProtocol: backends.Optional(at.AppProtocol),
			})
		}
	}
	return ports
}

func (b backend) endpoint(address string, ready bool) slicing.Endpoint {
	return slicing.Endpoint{Endpoint: discoveryv1.Endpoint{
		Addresses: []string{address}, Conditions: discoveryv1.EndpointConditions{Ready: &ready},
		Hostname: backends.Optional(b.hostname), NodeName: backends.Optional(b.node), TargetRef: backends.Optional(b.target),
	}}
}
