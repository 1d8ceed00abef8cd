package endpointslice

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/minikcm/minikcm/controllers/internal/node"
	"github.com/minikcm/minikcm/controllers/internal/slicing"
)

// overload is how much more than an even share of the traffic an endpoint may be expected to get.
const overload = 1.2

// An obstacle says why endpoints cannot be shared out among zones.
type obstacle string

const (
	none          obstacle = ""
	unknownNodes  obstacle = "a ready Node has no zone or no allocatable CPU"
	oneZone       obstacle = "Nodes are ready in fewer than two zones"
	unknownZone   obstacle = "an endpoint has no zone"
	tooFewToShare obstacle = "there are too few ready endpoints to give each zone its share"
)

// balanced reports whether a Service asks for its endpoints to be shared out among zones in proportion to their CPU.
func balanced(s *corev1.Service) bool {
	mode, given := s.Annotations[corev1.DeprecatedAnnotationTopologyAwareHints]
	if !given {
		mode = s.Annotations[corev1.AnnotationTopologyMode]
	}
	return mode == "Auto" || mode == "auto"
}

// weight is what a Node adds to its zone.
type weight struct {
	counts bool
	zone   string
	cpu    float64
}

func weigh(n *corev1.Node) weight {
	if n == nil || !node.Ready(n) {
		return weight{}
	}
	for _, role := range [...]string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"} {
		if _, has := n.Labels[role]; has {
			return weight{}
		}
	}
	return weight{true, n.Labels[corev1.LabelTopologyZone], n.Status.Allocatable.Cpu().AsApproximateFloat64()}
}

// shares is each zone's part of the cluster's CPU. It is nil if that cannot be known.
type shares map[string]float64

func sharesOf(nodes []*corev1.Node) shares {
	byZone, total := shares{}, 0.0
	for _, n := range nodes {
		if w := weigh(n); w.counts {
			if w.zone == "" || w.cpu == 0 {
				return nil
			}
			milli := math.Round(w.cpu * 1000) // Whole numbers add up the same in any order.
			byZone[w.zone] += milli
			total += milli
		}
	}
	for zone := range byZone {
		byZone[zone] /= total
	}
	return byZone
}

func hinted(s *slicing.Slice) bool {
	return slices.ContainsFunc(s.Endpoints, func(e discoveryv1.Endpoint) bool { return e.Hints != nil })
}

// balance gives the ready endpoints their hints, for each address family on its own.
func balance(groups []slicing.Group, have []*slicing.Slice, zones shares) (first obstacle) {
	before := map[string]string{} // by address
	for _, s := range have {
		for _, e := range s.Endpoints {
			if len(e.Addresses) > 0 && e.Hints != nil && len(e.Hints.ForZones) > 0 {
				before[e.Addresses[0]] = e.Hints.ForZones[0].Name
			}
		}
	}
	ready := map[discoveryv1.AddressType][]*slicing.Endpoint{}
	for _, g := range groups {
		for i := range g.Endpoints {
			if *g.Endpoints[i].Conditions.Ready {
				ready[g.Family] = append(ready[g.Family], &g.Endpoints[i])
			}
		}
	}
	for _, family := range slices.Sorted(maps.Keys(ready)) {
		found := zones.obstacle(ready[family])
		first = cmp.Or(first, found)
		if found == none {
			zones.assign(ready[family], before)
		}
	}
	if len(ready) == 0 {
		return tooFewToShare
	}
	return first
}

func (zones shares) obstacle(ready []*slicing.Endpoint) obstacle {
	needed := 0.0
	for _, share := range zones {
		needed += math.Ceil(share * float64(len(ready)) / overload)
	}
	switch {
	case zones == nil:
		return unknownNodes
	case len(zones) < 2:
		return oneZone
	case needed > float64(len(ready)):
		return tooFewToShare
	case slices.ContainsFunc(ready, func(e *slicing.Endpoint) bool { return e.Zone == nil }):
		return unknownZone
	}
	return none
}

// assign starts from the hints that are in force, or else each endpoint's own zone. It then moves
// endpoints from the best served zone to the worst, for as long as that is a clear gain.
func (zones shares) assign(ready []*slicing.Endpoint, before map[string]string) {
	slices.SortFunc(ready, func(a, b *slicing.Endpoint) int { return cmp.Compare(a.Addresses[0], b.Addresses[0]) })
	serving := map[string][]*slicing.Endpoint{}
	for zone := range zones {
		serving[zone] = nil
	}
	for _, e := range ready {
		zone := before[e.Addresses[0]]
		if zones[zone] == 0 {
			zone = *e.Zone
		}
		serving[zone] = append(serving[zone], e)
	}
	names := slices.Sorted(maps.Keys(serving))
	excess := func(zone string) float64 { return float64(len(serving[zone])) - zones[zone]*float64(len(ready)) }
	byExcess := func(a, b string) int { return cmp.Compare(excess(a), excess(b)) }
	for {
		from, to := slices.MaxFunc(names, byExcess), slices.MinFunc(names, byExcess)
		if spare, lack := excess(from), -excess(to); min(spare, lack) < 0.5 || max(spare, lack) < 1 {
			break
		}
		// One that was lent goes home first.
		i := max(slices.IndexFunc(serving[from], func(e *slicing.Endpoint) bool { return *e.Zone == to }), 0)
		serving[to] = append(serving[to], serving[from][i])
		serving[from] = slices.Delete(serving[from], i, i+1)
	}
	for zone, endpoints := range serving {
		hints := &discoveryv1.EndpointHints{ForZones: []discoveryv1.ForZone{{Name: zone}}}
		for _, e := range endpoints {
			e.Hints = hints
		}
	}
}
