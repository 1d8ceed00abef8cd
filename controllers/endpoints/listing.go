package endpoints

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/backends"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// capacity is the most addresses that one Endpoints object lists.
const capacity = 1000

// listing is what Endpoints mean, however their subsets are cut and ordered: for each port, its backends.
// The zero port stands for a headless Service that has none.
type listing map[port]*pool

// A pool is some backends. Ports with the same target share one, so that many ports cost no more than one.
type pool struct {
	backends []backend
	digest   backends.Digest
}

func (p *pool) add(b backend) {
	p.backends = append(p.backends, b)
	p.digest += backends.DigestOf(b)
}

type port = backends.PortKey

type backend struct {
	ip, hostname, node string
	namespace, pod     string
	uid                types.UID
	ready              bool
}

func listingFor(s *corev1.Service, pods []*pod.Pod) listing {
	targets, pools := backends.TargetsOf(s), map[backends.Binding]*pool{}
	portless := len(s.Spec.Ports) == 0 && s.Spec.ClusterIP == corev1.ClusterIPNone
	for _, p := range pods {
		ip := backends.Address(p, familyOf(s, p))
		if ip == "" || p.Terminating() && !s.Spec.PublishNotReadyAddresses {
			continue
		}
		b := backend{ip, backends.Hostname(p, s), p.NodeName, p.Namespace, p.Name, p.UID, p.Ready() || s.Spec.PublishNotReadyAddresses}
		bindings := targets.On(p)
		if portless {
			bindings = []backends.Binding{{}}
		}
		for _, binding := range bindings {
			if pools[binding] == nil {
				pools[binding] = &pool{}
			}
			pools[binding].add(b)
		}
	}
	l := listing{}
	for binding, shared := range pools {
		if portless {
			l[port{}] = shared
		}
		for _, offered := range targets.Ports[binding.Target] {
			number := binding.NumberFor(offered)
			l[port{Name: offered.Name, AppProtocol: ptr.Deref(offered.AppProtocol, ""), Number: number, Protocol: offered.Protocol}] = shared
		}
	}
	return l
}

// familyOf returns the Service's first family, which is all that Endpoints list. Where that is left open, the pod's decides.
func familyOf(s *corev1.Service, p *pod.Pod) corev1.IPFamily {
	families := backends.Families(s)
	if open := len(s.Spec.IPFamilies) == 0 && len(families) > 1; open && len(p.IPs) > 0 && strings.Contains(p.IPs[0], ":") {
		return corev1.IPv6Protocol
	}
	return families[0]
}

// digestOf is equal for subsets that mean the same, however they are cut and ordered.
func digestOf(subsets []subset) backends.Digest {
	byPort := map[port]backends.Digest{}
	for _, s := range subsets {
		var listed backends.Digest
		for i, a := range slices.Concat(s.Addresses, s.NotReadyAddresses) {
			ref := ptr.Deref(a.TargetRef, corev1.ObjectReference{})
			b := backend{a.IP, a.Hostname, ptr.Deref(a.NodeName, ""), ref.Namespace, ref.Name, ref.UID, i < len(s.Addresses)}
			listed += backends.DigestOf(b)
		}
		for _, at := range backends.PortsOf(s) {
			byPort[at] += listed
		}
	}
	return backends.DigestOfMap(byPort)
}

// subsets puts ports that have the same backends into one subset.
func (l listing) subsets() (subsets []subset) {
	byNameAndNumber := func(a, b port) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Number, b.Number)) }
	places := map[backends.Digest]int{}
	for _, at := range slices.SortedFunc(maps.Keys(l), byNameAndNumber) {
		i, known := places[l[at].digest]
		if !known {
			i = len(subsets)
			places[l[at].digest] = i
			subsets = append(subsets, subsetOf(l[at].backends))
		}
		if at != (port{}) {
			subsets[i].Ports = append(subsets[i].Ports, corev1.EndpointPort{
				Name: at.Name, Port: at.Number, Protocol: at.Protocol, AppProtocol: backends.Optional(at.AppProtocol),
			})
		}
	}
	return subsets
}

func subsetOf(listed []backend) (s subset) {
	slices.SortFunc(listed, func(a, b backend) int { return cmp.Or(cmp.Compare(a.ip, b.ip), cmp.Compare(a.uid, b.uid)) })
	for _, b := range listed {
		address := corev1.EndpointAddress{
			IP: b.ip, Hostname: b.hostname, NodeName: backends.Optional(b.node),
			TargetRef: &corev1.ObjectReference{Kind: "Pod", Namespace: b.namespace, Name: b.pod, UID: b.uid},
		}
		if b.ready {
			s.Addresses = append(s.Addresses, address)
		} else {
			s.NotReadyAddresses = append(s.NotReadyAddresses, address)
		}
	}
	return s
}

// truncate cuts subsets down to the capacity. Ready addresses come first, and each subset keeps its share.
func truncate(subsets []subset) (_ []subset, truncated bool) {
	room := capacity
	for _, addressesOf := range []func(*subset) *[]corev1.EndpointAddress{
		func(s *subset) *[]corev1.EndpointAddress { return &s.Addresses },
		func(s *subset) *[]corev1.EndpointAddress { return &s.NotReadyAddresses },
	} {
		wanted := 0
		for i := range subsets {
			wanted += len(*addressesOf(&subsets[i]))
		}
		truncated = truncated || wanted > room
		for i := 0; wanted > 0; i++ {
			addresses := addressesOf(&subsets[i])
			share := min(len(*addresses), (len(*addresses)*room+wanted-1)/wanted)
			wanted -= len(*addresses)
			room -= share
			*addresses = (*addresses)[:share]
		}
	}
	return slices.DeleteFunc(subsets, func(s subset) bool { return len(s.Addresses)+len(s.NotReadyAddresses) == 0 }), truncated
}

// triggerTime returns the earliest change of readiness that is not listed yet, or the zero time. Proxies measure their latency from it.
func triggerTime(have []subset, pods []*pod.Pod) (earliest time.Time) {
	listedReady := map[types.UID]bool{}
	for _, s := range have {
		for _, a := range s.Addresses {
			if a.TargetRef != nil {
				listedReady[a.TargetRef.UID] = true
			}
		}
	}
	for _, p := range pods {
		if p.Ready() != listedReady[p.UID] && !p.Terminating() {
			earliest = timing.Earliest(earliest, p.ReadyChanged)
		}
	}
	return earliest
}
