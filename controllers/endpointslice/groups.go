package endpointslice

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/backends"
	"github.com/minikcm/minikcm/controllers/internal/slicing"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// groupsOf sorts a Service's pods by address family, and by the numbers that its ports have on them.
// A family without pods gets an empty group, which tells proxies that the Service has been seen.
func groupsOf(s *corev1.Service, pods []*pod.Pod, zoneOf func(node string) (string, bool)) (all []slicing.Group) {
	targets, distribution := backends.TargetsOf(s), ptr.Deref(s.Spec.TrafficDistribution, "")
	if balanced(s) {
		distribution = ""
	}
	for _, family := range backends.Families(s) {
		groups := []slicing.Group{{Family: discoveryv1.AddressType(family), Endpoints: make([]slicing.Endpoint, 0, len(pods))}}
		places := map[backends.Digest]int{} // of the groups, by their bindings
		for _, p := range pods {
			address := backends.Address(p, family)
			zone, nodeExists := zoneOf(p.NodeName)
			if address == "" || !nodeExists && !s.Spec.PublishNotReadyAddresses {
				continue
			}
			var digest backends.Digest
			for _, binding := range targets.On(p) {
				digest += backends.DigestOf(binding)
			}
			i, known := places[digest]
			if !known {
				i = len(places)
				places[digest] = i
				if i > 0 { // The first group is there from the start.
					groups = append(groups, slicing.Group{Family: groups[0].Family})
				}
				groups[i].Ports = portsOf(s, targets.On(p))
			}
			e := endpointOf(s, p, address, zone)
			if *e.Conditions.Ready {
				e.Hints = nearby(distribution, zone, p.NodeName)
			}
			groups[i].Endpoints = append(groups[i].Endpoints, e)
		}
		all = append(all, groups...)
	}
	return all
}

// portsOf returns, in the Service's order, the ports whose targets are bound.
func portsOf(s *corev1.Service, bindings []backends.Binding) (ports []discoveryv1.EndpointPort) {
	byTarget := map[backends.Target]backends.Binding{}
	for _, binding := range bindings {
		byTarget[binding.Target] = binding
	}
	for i := range s.Spec.Ports {
		port := &s.Spec.Ports[i]
		if binding, bound := byTarget[backends.TargetOf(port)]; bound {
			ports = append(ports, discoveryv1.EndpointPort{
				Name: &port.Name, Port: new(binding.NumberFor(port)), Protocol: &port.Protocol, AppProtocol: port.AppProtocol,
			})
		}
	}
	return ports
}

// endpointOf points into the cached pod, and to constants, where it can: this runs for every pod in every pass.
func endpointOf(s *corev1.Service, p *pod.Pod, address, zone string) slicing.Endpoint {
	e := discoveryv1.Endpoint{Addresses: p.IPs[:1:1], TargetRef: backends.Reference(p), Conditions: discoveryv1.EndpointConditions{
		Ready:       truth(s.Spec.PublishNotReadyAddresses || p.Ready() && !p.Terminating()),
		Serving:     truth(p.Ready()),
		Terminating: truth(p.Terminating()),
	}}
	if address != p.IPs[0] {
		e.Addresses = []string{address}
	}
	if p.NodeName != "" {
		e.NodeName = &p.NodeName
	}
	if zone != "" {
		e.Zone = new(zone)
	}
	if backends.Hostname(p, s) != "" {
		e.Hostname = &p.Hostname
	}
	return slicing.Endpoint{Endpoint: e, Changed: p.ReadyChanged}
}

var yes, no = true, false

func truth(b bool) *bool {
	if b {
		return &yes
	}
	return &no
}

// nearby returns the hints that a traffic distribution gives an endpoint.
func nearby(distribution, zone, node string) *discoveryv1.EndpointHints {
	var hints discoveryv1.EndpointHints
	switch distribution {
	case corev1.ServiceTrafficDistributionPreferSameNode:
		if node != "" {
			hints.ForNodes = []discoveryv1.ForNode{{Name: node}}
		}
		fallthrough
	case corev1.ServiceTrafficDistributionPreferSameZone, "PreferClose": // PreferClose is the older name.
		if zone != "" {
			hints.ForZones = []discoveryv1.ForZone{{Name: zone}}
		}
	}
	if hints.ForNodes == nil && hints.ForZones == nil {
		return nil
	}
	return new(hints)
}
