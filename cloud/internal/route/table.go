package route

import (
	"net/netip"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"
)

// A route is one that the cloud has.
type route struct {
	cloudprovider.Route
	// unlisted is set from a route's creation, or its node's deletion, until a list has shown it.
	unlisted bool
}

func (r route) equal(other route) bool {
	return r.Name == other.Name && r.TargetNode == other.TargetNode && r.Blackhole == other.Blackhole && r.unlisted == other.unlisted &&
		sameAddresses(r.TargetNodeAddresses, other.TargetNodeAddresses)
}

// A table is the cloud's routes by destination: the last list, and what the loop has changed since.
type table struct {
	mu      sync.Mutex
	routes  map[netip.Prefix][]route // It is nil before the first list.
	failing map[netip.Prefix]bool
	// departed holds the deleted node that has had a range, until its route is gone. The record needs that node's UID.
	departed map[netip.Prefix]*corev1.Node
	// version counts the loop's own changes, and changedAt holds the last one of each destination.
	// A list that began before such a change may not show it.
	version   int
	changedAt map[netip.Prefix]int
}

func newTable() *table {
	return &table{failing: map[netip.Prefix]bool{}, departed: map[netip.Prefix]*corev1.Node{}, changedAt: map[netip.Prefix]int{}}
}

// get returns a slice that is the caller's. Listed is false before the first list.
func (t *table) get(destination netip.Prefix) (routes []route, listed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.routes[destination]), t.routes != nil
}

// set notes a change that the loop has made.
func (t *table) set(destination netip.Prefix, routes []route) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.version++
	t.changedAt[destination] = t.version
	t.routes[destination] = slices.Clone(routes)
}

func (t *table) currentVersion() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.version
}

// replace takes in a list that began at a version, and returns the destinations about which it has news.
// A route whose destination is no range is ignored.
func (t *table) replace(version int, listed []cloudprovider.Route) (changed []netip.Prefix) {
	routes := map[netip.Prefix][]route{}
	for _, r := range listed {
		if destination, err := netip.ParsePrefix(r.DestinationCIDR); err == nil {
			routes[destination.Masked()] = append(routes[destination.Masked()], route{Route: r})
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for destination, changedAt := range t.changedAt {
		if changedAt > version {
			routes[destination] = t.routes[destination]
		} else {
			delete(t.changedAt, destination)
		}
	}
	for destination, now := range routes {
		if !sameRoutes(t.routes[destination], now) {
			changed = append(changed, destination)
		}
	}
	for destination, before := range t.routes {
		if _, still := routes[destination]; !still && len(before) > 0 {
			changed = append(changed, destination)
		}
	}
	t.routes = routes
	return changed
}

func sameRoutes(a, b []route) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(r route) bool { return !slices.ContainsFunc(b, r.equal) })
}

// noteDeparture remembers a deleted node, and has its routes listed before they are deleted. Some providers
// look a route's node up to delete it, unless they have listed it as a black hole.
func (t *table) noteDeparture(node *corev1.Node) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.routes == nil {
		return
	}
	t.version++
	for _, destination := range rangesOf(node) {
		t.departed[destination], t.changedAt[destination] = node, t.version
		for i := range t.routes[destination] {
			t.routes[destination][i].unlisted = true
		}
	}
}

// forgetDeparture is for a range that has no stale route.
func (t *table) forgetDeparture(destination netip.Prefix) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.departed, destination)
}

// departedFrom returns the deleted node that has had a range, or nil.
func (t *table) departedFrom(destination netip.Prefix) *corev1.Node {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.departed[destination]
}

// setFailing notes whether the last try to route a destination has failed.
func (t *table) setFailing(destination netip.Prefix, failing bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if failing {
		t.failing[destination] = true
	} else {
		delete(t.failing, destination)
	}
}

func (t *table) isFailing(destination netip.Prefix) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failing[destination]
}
