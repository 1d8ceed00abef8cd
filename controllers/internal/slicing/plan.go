package slicing

import (
	"cmp"
	"maps"
	"slices"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/internal/timing"
	"github.com/minikcm/minikcm/loop"
)

// A draft is what one slice is to hold.
type draft struct {
	slice   *Slice // nil for a new one
	group   *Group
	members []*Endpoint
	changed bool
	trigger time.Time // the earliest change of serving that the slice does not show yet
}

// plan returns the slices to write and those to delete. An endpoint stays in the slice that has it.
func plan(have []*Slice, want *Want) (writes []*draft, surplus []*Slice) {
	slices.SortFunc(have, func(a, b *Slice) int { return cmp.Compare(a.Name, b.Name) })
	var spare, strangers []*Slice
	grouped := make([][]*Slice, len(want.Groups))
	for _, s := range have {
		i := slices.IndexFunc(want.Groups, func(g Group) bool { return g.Family == s.AddressType && samePorts(g.Ports, s.Ports) })
		switch owner := loop.ControllerOf(s); {
		case owner == nil || owner.UID != want.Owner.UID:
			strangers = append(strangers, s)
		case i < 0:
			spare = append(spare, s)
		default:
			grouped[i] = append(grouped[i], s)
		}
	}
	for i := range want.Groups {
		for n, d := range distribute(grouped[i], &want.Groups[i], want) {
			if placeholder := n == 0 && len(d.group.Endpoints) == 0; len(d.members) == 0 && !placeholder {
				spare = append(spare, d.slice)
			} else if d.changed && (d.slice != nil || !want.Closing) {
				writes = append(writes, d)
			}
		}
	}
	for _, d := range writes {
		if i := slices.IndexFunc(spare, func(s *Slice) bool { return s.AddressType == d.group.Family }); d.slice == nil && i >= 0 {
			d.slice = spare[i] // one update in place of a create and a delete
			spare = slices.Delete(spare, i, i+1)
		}
	}
	if want.Closing {
		return writes, spare // the strangers may have been orphaned on purpose
	}
	return writes, append(spare, strangers...)
}

// distribute places a group's endpoints. New ones go first into slices that must be written anyway,
// then into one that has room for them all, and otherwise into new ones.
func distribute(have []*Slice, g *Group, want *Want) (drafts []*draft) {
	unplaced := make(map[identity]*Endpoint, len(g.Endpoints))
	for i := range g.Endpoints {
		unplaced[identify(&g.Endpoints[i].Endpoint)] = &g.Endpoints[i]
	}
	for _, s := range have {
		d := revise(s, g, unplaced)
		d.changed = d.changed || !maps.Equal(s.Labels, want.Labels) || want.Annotations != nil && !maps.Equal(s.Annotations, want.Annotations)
		drafts = append(drafts, d)
	}
	slices.SortStableFunc(drafts, func(a, b *draft) int { return len(b.members) - len(a.members) })
	rest := slices.SortedFunc(maps.Values(unplaced), func(a, b *Endpoint) int { return cmp.Compare(a.Addresses[0], b.Addresses[0]) })
	for _, d := range drafts {
		if d.changed {
			rest = d.take(rest, want.Size)
		}
	}
	for len(rest) > 0 || len(drafts) == 0 {
		i := slices.IndexFunc(drafts, func(d *draft) bool { return len(d.members)+len(rest) <= want.Size })
		if i < 0 {
			i, drafts = len(drafts), append(drafts, &draft{group: g, changed: true})
		}
		rest = drafts[i].take(rest, want.Size)
	}
	return drafts
}

// revise drafts a slice with those of its endpoints that are still wanted, and takes them out of unplaced.
func revise(s *Slice, g *Group, unplaced map[identity]*Endpoint) *draft {
	d := &draft{slice: s, group: g, members: make([]*Endpoint, 0, len(s.Endpoints))}
	for i := range s.Endpoints {
		listed := &s.Endpoints[i]
		id := identify(listed)
		wanted := unplaced[id]
		if wanted == nil {
			d.changed = true
			continue
		}
		d.changed = d.changed || !sameEndpoint(listed, &wanted.Endpoint)
		delete(unplaced, id)
		d.members = append(d.members, wanted)
		if !ptr.Equal(listed.Conditions.Serving, wanted.Conditions.Serving) {
			d.trigger = timing.Earliest(d.trigger, wanted.Changed)
		}
	}
	return d
}

func (d *draft) take(endpoints []*Endpoint, size int) (rest []*Endpoint) {
	n := min(len(endpoints), max(size-len(d.members), 0))
	for _, e := range endpoints[:n] {
		d.members, d.changed = append(d.members, e), true
		d.trigger = timing.Earliest(d.trigger, e.Changed)
	}
	return endpoints[n:]
}

// identity has the target's name because pods on the host's network share an address.
type identity struct{ address, target string }

func identify(e *discoveryv1.Endpoint) (id identity) {
	if len(e.Addresses) > 0 {
		id.address = e.Addresses[0]
	}
	if e.TargetRef != nil {
		id.target = e.TargetRef.Name
	}
	return id
}

func sameEndpoint(a, b *discoveryv1.Endpoint) bool {
	x, y := a.Conditions, b.Conditions
	return ptr.Equal(x.Ready, y.Ready) && ptr.Equal(x.Serving, y.Serving) && ptr.Equal(x.Terminating, y.Terminating) &&
		slices.Equal(a.Addresses, b.Addresses) && ptr.Equal(a.TargetRef, b.TargetRef) &&
		ptr.Equal(a.Hostname, b.Hostname) && ptr.Equal(a.NodeName, b.NodeName) && ptr.Equal(a.Zone, b.Zone) && sameHints(a.Hints, b.Hints)
}

func sameHints(a, b *discoveryv1.EndpointHints) bool {
	if a == nil || b == nil {
		return a == b
	}
	return slices.Equal(a.ForZones, b.ForZones) && slices.Equal(a.ForNodes, b.ForNodes)
}

// samePorts ignores their order, which upstream takes from a hash.
func samePorts(a, b []discoveryv1.EndpointPort) bool {
	missing := func(x discoveryv1.EndpointPort) bool {
		return !slices.ContainsFunc(b, func(y discoveryv1.EndpointPort) bool {
			return ptr.Equal(x.Name, y.Name) && ptr.Equal(x.Port, y.Port) &&
				ptr.Equal(x.Protocol, y.Protocol) && ptr.Equal(x.AppProtocol, y.AppProtocol)
		})
	}
	return len(a) == len(b) && !slices.ContainsFunc(a, missing)
}
