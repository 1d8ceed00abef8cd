package slicing

import (
	"cmp"
	"maps"
	"slices"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/backends"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
)

// A draft is what one slice is to hold.
type draft struct {
	slice   *Slice // nil for a new one
	group   *Group
	members []*Endpoint
	changed bool
	added   int       // the members that the slice does not have yet
	trigger time.Time // the earliest change of serving that the slice does not show yet
}

// plan returns the slices to write and those to delete. An endpoint stays in the slice that has it.
func plan(have []*Slice, want *Want) (writes []*draft, surplus []*Slice) {
	slices.SortFunc(have, func(a, b *Slice) int { return cmp.Compare(a.Name, b.Name) })
	var strangers []*Slice
	spare, grouped := map[discoveryv1.AddressType][]*Slice{}, map[shape][]*Slice{}
	for _, g := range want.Groups {
		grouped[shapeOf(g.Family, g.Ports)] = []*Slice{}
	}
	for _, s := range have {
		switch shape := shapeOf(s.AddressType, s.Ports); {
		case !want.owns(s):
			strangers = append(strangers, s)
		case grouped[shape] == nil:
			spare[s.AddressType] = append(spare[s.AddressType], s)
		default:
			grouped[shape] = append(grouped[shape], s)
		}
	}
	for i := range want.Groups {
		g := &want.Groups[i]
		for n, d := range distribute(grouped[shapeOf(g.Family, g.Ports)], g, want) {
			if placeholder := n == 0 && len(g.Endpoints) == 0; len(d.members) == 0 && !placeholder {
				spare[g.Family] = append(spare[g.Family], d.slice)
			} else if d.changed && (d.slice != nil || !want.Closing) {
				writes = append(writes, d)
			}
		}
	}
	for _, d := range writes {
		if unused := spare[d.group.Family]; d.slice == nil && len(unused) > 0 {
			d.slice, spare[d.group.Family] = unused[0], unused[1:] // One update takes the place of a create and a delete.
		}
	}
	for _, family := range slices.Sorted(maps.Keys(spare)) {
		surplus = append(surplus, spare[family]...)
	}
	if want.Closing {
		return writes, surplus // Slices of another owner are kept, since they may have been orphaned on purpose.
	}
	return writes, append(surplus, strangers...)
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
		d.changed = d.changed || !want.describes(s)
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
	d.added += n
	return endpoints[n:]
}

func countAdded(drafts []*draft) (n int) {
	for _, d := range drafts {
		n += d.added
	}
	return n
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

// A shape is what the endpoints of one slice have in common.
type shape struct {
	family discoveryv1.AddressType
	ports  backends.Digest
}

// shapeOf ignores the order of the ports, which upstream takes from a hash.
func shapeOf(family discoveryv1.AddressType, ports []discoveryv1.EndpointPort) shape {
	s := shape{family: family}
	for _, p := range ports {
		s.ports += backends.DigestOf(backends.PortKey{
			Name: ptr.Deref(p.Name, ""), AppProtocol: ptr.Deref(p.AppProtocol, ""), Number: ptr.Deref(p.Port, 0), Protocol: ptr.Deref(p.Protocol, ""),
		})
	}
	return s
}

func (w *Want) owns(s *Slice) bool {
	owner := loop.ControllerOf(s)
	return owner != nil && owner.UID == w.Owner.UID
}

// describes reports whether a slice has the labels and annotations that are wanted.
func (w *Want) describes(s *Slice) bool {
	return maps.Equal(s.Labels, w.Labels) && (w.Annotations == nil || maps.Equal(s.Annotations, w.Annotations))
}

// storedAs reports whether the API server has stored a draft as it was sent.
func (d *draft) storedAs(s *Slice, want *Want) bool {
	return want.describes(s) && shapeOf(s.AddressType, s.Ports) == shapeOf(d.group.Family, d.group.Ports) &&
		slices.EqualFunc(s.Endpoints, d.members, func(stored discoveryv1.Endpoint, sent *Endpoint) bool {
			return sameEndpoint(&stored, &sent.Endpoint)
		})
}

// digest is equal for drafts that ask for the same, in whatever order.
func (d *draft) digest(want *Want) backends.Digest {
	var members backends.Digest
	for _, member := range d.members {
		encoded, _ := member.Marshal() // API types always encode.
		members += backends.DigestOf(string(encoded))
	}
	ports := shapeOf(d.group.Family, d.group.Ports).ports
	return backends.DigestOf([...]backends.Digest{backends.DigestOfMap(want.Labels), backends.DigestOfMap(want.Annotations), ports, members})
}
