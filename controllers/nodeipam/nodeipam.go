// Package nodeipam gives each Node a range of pod addresses of each family.
//
// The Nodes are the only record of what is taken. One key chooses the ranges of them all, so no two passes compete
// for a range. Each Node's own key then writes them, so a write that hangs or is refused delays no other Node.
package nodeipam

import (
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	netutils "k8s.io/utils/net"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// Config holds the loop's settings.
type Config struct {
	// Ranges has one range for each family, the primary first.
	Ranges []Range
	// Services are ranges that no Node gets.
	Services []netip.Prefix
}

// A Range is cut into one part of NodeBits for each Node.
type Range struct {
	Cluster  netip.Prefix
	NodeBits int
}

type allocator struct {
	Config
	nodes       *loop.Kind[*corev1.Node]
	assignments *loop.Queue[string]

	// reserved keeps a Node's ranges for it until it shows some, or goes, because a patch that seemed to fail may still arrive.
	reserved *loop.Memory[[]string]
	// lastWarning holds the reason of each Node's last warning.
	lastWarning *loop.Memory[string]

	// Only choose uses the rest. Its queue has a single key, so they need no lock.
	pools []*pool
	// resumed is set once the pools have taken over the previous leader's position.
	resumed bool
}

// Setup watches Nodes, and chooses ranges whenever one is added, is removed or shows other ranges.
func (cfg Config) Setup(l *loop.Loop) {
	l.ReportAs("cidrAllocator")
	a := &allocator{Config: cfg, nodes: loop.Watch(l, kinds.Nodes)}
	a.reserved = loop.NewMemory[[]string](a.nodes)
	a.lastWarning = loop.NewMemory[string](a.nodes)
	for _, r := range cfg.Ranges {
		a.pools = append(a.pools, &pool{Range: r})
	}
	a.assignments = loop.NewQueue(l, "cidrallocator_node", a.assign)
	queue := loop.NewQueue(l, "cidrallocator_ranges", a.choose)
	a.nodes.OnChange(func(old, current *corev1.Node) {
		if old == nil || current == nil || !slices.Equal(old.Spec.PodCIDRs, current.Spec.PodCIDRs) {
			queue.Add(struct{}{})
		}
	})
}

// choose reserves ranges for the Nodes that have none, the oldest first. It writes no Node.
func (a *allocator) choose(p *loop.Pass, _ struct{}) error {
	if !a.resumed {
		a.resumed = true
		latest := latestRanges(a.nodes.List(""))
		for _, pool := range a.pools {
			pool.resumeAt(latest)
		}
	}
	for _, n := range a.markTakenRanges(p) {
		ranges, err := takeEach(a.pools)
		if err != nil {
			a.warnOnce(p, n, "CIDRNotAvailable", err.Error())
			continue
		}
		a.reserved.Set(n, ranges)
		a.assignments.Reset(n.Name) // An earlier Node of that name may have left a back-off.
	}
	return nil
}

// assign writes the ranges that are reserved for a Node.
func (a *allocator) assign(p *loop.Pass, name string) error {
	n, exists := a.nodes.Get("", name)
	if !exists || len(n.Spec.PodCIDRs) > 0 || loop.Terminating(n) {
		return nil
	}
	ranges, chosen := a.reserved.Get(n)
	if !chosen {
		return nil
	}
	_, err := a.nodes.Patch(p, n, loop.Patch{Fields: loop.Fields{"spec": loop.Fields{"podCIDR": ranges[0], "podCIDRs": ranges}}})
	if tenant.DeservesWarning(err) {
		a.nodes.Warn(p, n, "CIDRAssignmentFailed", "Cannot give the Node the pod ranges %v: %v", ranges, err)
	}
	return err
}

// latestRanges returns the ranges of the newest Nodes that have any, which is where the last leader had got to.
// Starting from the beginning instead would at once give out the range of a deleted Node, whose machine may still use it.
func latestRanges(nodes []*corev1.Node) (ranges []netip.Prefix) {
	nodes = slices.DeleteFunc(nodes, func(n *corev1.Node) bool { return len(n.Spec.PodCIDRs) == 0 })
	if len(nodes) == 0 {
		return nil
	}
	newest := slices.MaxFunc(nodes, objects.ByAge).CreationTimestamp
	for _, n := range nodes {
		for _, text := range n.Spec.PodCIDRs {
			if prefix, ok := parseRange(text); ok && n.CreationTimestamp.Equal(&newest) {
				ranges = append(ranges, prefix)
			}
		}
	}
	return ranges
}

// markTakenRanges rebuilds the pools from the Nodes. It returns those that have no ranges and none reserved, the oldest first.
func (a *allocator) markTakenRanges(p *loop.Pass) (waiting []*corev1.Node) {
	for _, pool := range a.pools {
		pool.reset(a.Services)
	}
	for _, n := range a.nodes.List("") {
		held := n.Spec.PodCIDRs
		if len(held) > 0 {
			a.reserved.Forget(n)
		} else {
			held, _ = a.reserved.Get(n)
		}
		if len(held) == 0 && !loop.Terminating(n) {
			waiting = append(waiting, n)
		}
		for _, text := range held {
			if !a.occupy(text) {
				a.warnOnce(p, n, "CIDROutsideClusterRange", fmt.Sprintf("The Node keeps %s, which is outside --cluster-cidr", text))
			}
		}
	}
	slices.SortFunc(waiting, objects.ByAge)
	return waiting
}

// occupy marks a range as taken, and reports whether any pool has part of it.
func (a *allocator) occupy(text string) (inside bool) {
	prefix, ok := parseRange(text)
	return ok && slices.ContainsFunc(a.pools, func(pool *pool) bool { return pool.occupy(prefix) })
}

func parseRange(text string) (netip.Prefix, bool) {
	_, network, err := netutils.ParseCIDRSloppy(text) // The ranges of old Nodes may have leading zeros.
	if err != nil {
		return netip.Prefix{}, false
	}
	prefix, err := netip.ParsePrefix(network.String())
	return prefix, err == nil
}

func (a *allocator) warnOnce(p *loop.Pass, n *corev1.Node, reason, message string) {
	if last, _ := a.lastWarning.Get(n); last != reason {
		a.lastWarning.Set(n, reason)
		a.nodes.Warn(p, n, reason, "%s", message)
		p.Logger().Info(message, "node", n.Name)
	}
}
