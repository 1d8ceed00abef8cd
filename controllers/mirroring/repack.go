package mirroring

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/backends"
)

// A subset is some ports, and the readiness of each backend that serves all of them.
type subset struct {
	ports []backends.PortKey
	ready map[backend]bool
}

type backend struct {
	ip, hostname, node string
	target             corev1.ObjectReference
}

// add lists a backend. One that is listed as both ready and unready is unready.
func (s *subset) add(b backend, ready bool) {
	was, listed := s.ready[b]
	s.ready[b] = ready && (was || !listed)
}

// Subsets whose ports overlap in many ways could be repacked into ports times addresses.
// They are repacked only if that lists at most maxGrowth times their addresses, or smallEnough.
const maxGrowth, smallEnough = 4, 10_000

// repack puts ports that have the same backends together, however the subsets were cut.
func repack(written []corev1.EndpointSubset) []*subset {
	subsets := mergeEqualPorts(written)
	shares := sharesOf(subsets)
	before, after := 0, 0
	for _, s := range subsets {
		before += len(s.ready)
	}
	for _, sh := range shares {
		for _, s := range sh.subsets {
			after += len(s.ready)
		}
	}
	if after > max(maxGrowth*before, smallEnough) {
		return subsets
	}
	var packed []*subset
	byBackends := map[backends.Digest]*subset{}
	for _, sh := range shares {
		merged := &subset{ready: map[backend]bool{}}
		for _, s := range sh.subsets {
			for b, ready := range s.ready {
				merged.add(b, ready)
			}
		}
		digest := backends.DigestOfMap(merged.ready)
		if byBackends[digest] == nil {
			byBackends[digest] = merged
			packed = append(packed, merged)
		}
		byBackends[digest].ports = append(byBackends[digest].ports, sh.ports...)
	}
	return packed
}

// mergeEqualPorts returns one subset for each set of ports.
func mergeEqualPorts(written []corev1.EndpointSubset) (subsets []*subset) {
	byPorts := map[backends.Digest]*subset{}
	for _, w := range written {
		ports, distinct := []backends.PortKey(nil), map[backends.PortKey]bool{}
		for _, at := range backends.PortsOf(w) {
			if !distinct[at] {
				ports, distinct[at] = append(ports, at), true
			}
		}
		digest := backends.DigestOfMap(distinct)
		if byPorts[digest] == nil {
			byPorts[digest] = &subset{ports: ports, ready: map[backend]bool{}}
			subsets = append(subsets, byPorts[digest])
		}
		for i, a := range slices.Concat(w.Addresses, w.NotReadyAddresses) {
			b := backend{a.IP, a.Hostname, ptr.Deref(a.NodeName, ""), ptr.Deref(a.TargetRef, corev1.ObjectReference{})}
			byPorts[digest].add(b, i < len(w.Addresses))
		}
	}
	return subsets
}

// A share is the ports that are in exactly the same subsets.
type share struct {
	ports   []backends.PortKey
	subsets []*subset
}

func sharesOf(subsets []*subset) (shares []*share) {
	var order []backends.PortKey
	holders := map[backends.PortKey][]*subset{}
	for _, s := range subsets {
		for _, at := range s.ports {
			if holders[at] == nil {
				order = append(order, at)
			}
			holders[at] = append(holders[at], s)
		}
	}
	byHolders := map[backends.Digest]*share{}
	for _, at := range order {
		var digest backends.Digest
		for _, s := range holders[at] {
			digest += backends.DigestOf(s)
		}
		if byHolders[digest] == nil {
			byHolders[digest] = &share{subsets: holders[at]}
			shares = append(shares, byHolders[digest])
		}
		byHolders[digest].ports = append(byHolders[digest].ports, at)
	}
	return shares
}
