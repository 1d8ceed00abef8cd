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
	"github.com/minikcm/minikcm/controllers/internal/pod"
	"github.com/minikcm/minikcm/internal/timing"
)

// capacity is the most addresses that one Endpoints object lists.
const capacity = 1000

// listing is what Endpoints mean, however their subsets are cut and ordered: for each port, its backends, sorted.
// The zero port stands for a headless Service that has none.
type listing map[port][]backend

type port = backends.PortKey

type backend struct {
	ip, hostname, node string
	namespace, pod     string
	uid                types.UID
	ready              bool
}

func listingFor(s *corev1.Service, pods []*pod.Pod) listing {
	l := listing{}
	for _, p := range pods {
		ip := backends.Address(p, familyOf(s, p))
		if ip == "" || p.Terminating() && !s.Spec.PublishNotReadyAddresses {
			continue
		}
		b := backend{ip, backends.Hostname(p, s), p.NodeName, p.Namespace, p.Name, p.UID, p.Ready() || s.Spec.PublishNotReadyAddresses}
		if len(s.Spec.Ports) == 0 && s.Spec.ClusterIP == corev1.ClusterIPNone {
			l[port{}] = append(l[port{}], b)
		}
		for i, offered := range s.Spec.Ports {
			if number := backends.Port(p, &s.Spec.Ports[i]); number != 0 {
				at := port{Name: offered.Name, AppProtocol: ptr.Deref(offered.AppProtocol, ""), Number: number, Protocol: offered.Protocol}
				l[at] = append(l[at], b)
			}
		}
	}
	return l.sorted()
}

// familyOf returns the Service's first family, which is all that Endpoints list. Where that is left open, the pod's decides.
func familyOf(s *corev1.Service, p *pod.Pod) corev1.IPFamily {
	families := backends.Families(s)
	if open := len(s.Spec.IPFamilies) == 0 && len(families) > 1; open && len(p.IPs) > 0 && strings.Contains(p.IPs[0], ":") {
		return corev1.IPv6Protocol
	}
	return families[0]
}

func listingOf(subsets []subset) listing {
	l := listing{}
	for _, s := range subsets {
		var listed []backend
		for i, a := range slices.Concat(s.Addresses, s.NotReadyAddresses) {
			ref := ptr.Deref(a.TargetRef, corev1.ObjectReference{})
			listed = append(listed, backend{a.IP, a.Hostname, ptr.Deref(a.NodeName, ""), ref.Namespace, ref.Name, ref.UID, i < len(s.Addresses)})
		}
		for _, at := range backends.PortsOf(s) {
			l[at] = append(l[at], listed...)
		}
	}
	return l.sorted()
}

func (l listing) sorted() listing {
	for _, listed := range l {
		slices.SortFunc(listed, func(a, b backend) int { return cmp.Or(cmp.Compare(a.ip, b.ip), cmp.Compare(a.uid, b.uid)) })
	}
	return l
}

func (l listing) equal(other listing) bool { return maps.EqualFunc(l, other, slices.Equal) }

// subsets puts ports that have the same backends into one subset.
func (l listing) subsets() (subsets []subset) {
	var backendsOf [][]backend
	for _, at := range slices.SortedFunc(maps.Keys(l), func(a, b port) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Number, b.Number)) }) {
		i := slices.IndexFunc(backendsOf, func(listed []backend) bool { return slices.Equal(listed, l[at]) })
		if i < 0 {
			i, backendsOf, subsets = len(subsets), append(backendsOf, l[at]), append(subsets, subsetOf(l[at]))
		}
		if at != (port{}) {
			subsets[i].Ports = append(subsets[i].Ports, corev1.EndpointPort{Name: at.Name, Port: at.Number, Protocol: at.Protocol, AppProtocol: backends.Optional(at.AppProtocol)})
		}
	}
	return subsets
}

func subsetOf(listed []backend) (s subset) {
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
			wanted, room, *addresses = wanted-len(*addresses), room-share, (*addresses)[:share]
		}
	}
	return slices.DeleteFunc(subsets, func(s subset) bool { return len(s.Addresses)+len(s.NotReadyAddresses) == 0 }), truncated
}

// triggerTime returns the earliest change of readiness that is not listed yet, or the zero time. Proxies measure their latency from it.
func triggerTime(have listing, pods []*pod.Pod) (earliest time.Time) {
	listedReady := map[types.UID]bool{}
	for _, listed := range have {
		for _, b := range listed {
			listedReady[b.uid] = b.ready
		}
	}
	for _, p := range pods {
		if p.Ready() != listedReady[p.UID] && !p.Terminating() {
			earliest = timing.Earliest(earliest, p.ReadyChanged)
		}
	}
	return earliest
}
