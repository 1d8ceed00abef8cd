package nodelifecycle

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/node"
	"github.com/minikcm/minikcm/internal/base/timing"
)

// An observedNode is a Node together with what the loop remembers about it.
type observedNode struct {
	*corev1.Node
	heartbeat heartbeat
	hasTurn   bool
}

// An evictionPlan says which nodes may have a NoExecute taint.
type evictionPlan struct {
	zones map[string]zone
	// braking means that no node may get or keep the taint.
	braking bool
	// giveTurn has at most one node of each zone. endTurn has the nodes that have used their turn.
	giveTurn, endTurn []*corev1.Node
	// lastTurn is the input of the next plan.
	lastTurn map[string]time.Time
	// wakeAt is when to plan again if nothing changes. It is zero while all nodes are healthy.
	wakeAt time.Time
}

// planEvictions decides on the brake and applies each zone's rate limit. lastTurn says when each zone last gave a node its turn.
func (c Config) planEvictions(nodes []observedNode, lastTurn map[string]time.Time, now time.Time) evictionPlan {
	plan := evictionPlan{zones: c.summarizeZones(nodes, now), braking: shouldBrake(nodes), lastTurn: map[string]time.Time{}}
	for _, n := range nodes {
		if n.hasTurn && hasNoExecuteTaint(n.Node) {
			plan.endTurn = append(plan.endTurn, n.Node)
		}
	}
	mayEvict := c.anyRecentHeartbeat(nodes, now)
	for name, z := range plan.zones {
		if z.unhealthy > 0 || len(z.waiting) > 0 {
			plan.wakeAt = timing.Earliest(plan.wakeAt, now.Add(c.MonitorPeriod))
		}
		last := lastTurn[name]
		if last.IsZero() && !z.lastTainted.IsZero() {
			// A new leader continues from the taints of the previous one. Their times are rounded down to whole seconds.
			last = timing.Earliest(z.lastTainted.Add(time.Second), now)
		}
		if rate := c.cautiousRate(z); mayEvict && rate > 0 && len(z.waiting) > 0 {
			interval := intervalOf(rate)
			if !now.Before(last.Add(interval)) {
				plan.giveTurn = append(plan.giveTurn, slices.MinFunc(z.waiting, longestUnreadyFirst))
				last = now
			}
			plan.wakeAt = timing.Earliest(plan.wakeAt, last.Add(interval))
		}
		plan.lastTurn[name] = last
	}
	return plan
}

// shouldBrake reports whether the cluster has nodes, and none of those that count is Ready.
func shouldBrake(nodes []observedNode) bool {
	return len(nodes) > 0 && len(readyWitnesses(nodes)) == 0
}

// anyRecentHeartbeat reports whether a Ready node has sent a heartbeat within half the grace period. In a network
// partition nodes time out one by one, so some still look Ready. The first must not be evicted before the brake comes on.
func (c Config) anyRecentHeartbeat(nodes []observedNode, now time.Time) bool {
	return slices.ContainsFunc(readyWitnesses(nodes), func(n observedNode) bool {
		return n.heartbeat.received && now.Sub(n.heartbeat.at) < c.GracePeriod/2
	})
}

// readyWitnesses returns the Ready nodes whose health speaks for the cluster's. If every node is excluded from that, all count.
func readyWitnesses(nodes []observedNode) (ready []observedNode) {
	allExcluded := !slices.ContainsFunc(nodes, func(n observedNode) bool { return countsForZone(n.Node) })
	for _, n := range nodes {
		if node.Ready(n.Node) && (allExcluded || countsForZone(n.Node)) {
			ready = append(ready, n)
		}
	}
	return ready
}

// A zone sums up the nodes of one failure zone.
type zone struct {
	size, unhealthy int
	// unheard counts the nodes that say Ready, but have sent no heartbeat since this leader began.
	unheard int
	// waiting holds the unhealthy nodes that have neither a NoExecute taint nor the turn to get one.
	waiting []*corev1.Node
	// lastTainted is the latest timeAdded of its nodes' NoExecute taints, or zero.
	lastTainted time.Time
}

func (c Config) summarizeZones(nodes []observedNode, now time.Time) map[string]zone {
	zones := map[string]zone{}
	for _, n := range nodes {
		name := zoneOf(n.Node)
		z := zones[name]
		for _, taint := range n.Spec.Taints {
			if node.IsUnhealthyNoExecute(taint) && taint.TimeAdded != nil && taint.TimeAdded.After(z.lastTainted) {
				z.lastTainted = taint.TimeAdded.Time
			}
		}
		if unhealthy(n.Node) && !hasNoExecuteTaint(n.Node) && !n.hasTurn {
			z.waiting = append(z.waiting, n.Node)
		}
		if countsForZone(n.Node) {
			z.size++
			aboutToBeMarkedUnknown := now.Sub(n.heartbeat.at) > c.GracePeriod
			switch {
			case !node.Ready(n.Node), aboutToBeMarkedUnknown:
				z.unhealthy++
			case !n.heartbeat.received:
				z.unheard++
			}
		}
		zones[name] = z
	}
	return zones
}

// A zoneState says how much of a zone is unhealthy. The names are upstream's.
type zoneState string

const (
	zoneNormal        zoneState = "Normal"
	partialDisruption zoneState = "PartialDisruption"
	fullDisruption    zoneState = "FullDisruption"
)

func (c Config) stateOf(z zone) zoneState {
	const tooFewToTell = 2
	switch {
	case z.unhealthy == z.size && z.size > 0:
		return fullDisruption
	case z.unhealthy <= tooFewToTell, float32(z.unhealthy)/float32(z.size) < c.UnhealthyZoneThreshold:
		return zoneNormal
	default:
		return partialDisruption
	}
}

// rate returns how many of a zone's nodes may get a NoExecute taint each second. A zone that is
// wholly down has really failed, as long as another works, so it is emptied at the usual rate.
func (c Config) rate(z zone) float32 {
	switch {
	case c.stateOf(z) != partialDisruption:
		return c.EvictionRate
	case z.size > int(c.LargeClusterSize):
		return c.SecondaryEvictionRate
	default:
		return 0
	}
}

// cautiousRate is the lowest rate that the zone can turn out to have. A new leader gives every node a whole grace period,
// so it does not know yet which of the unheard nodes the previous leader was about to find silent.
func (c Config) cautiousRate(z zone) float32 {
	rate := c.rate(z)
	if z.unheard == 0 {
		return rate
	}
	worst := z
	worst.unhealthy = min(z.unhealthy+z.unheard, z.size-1) // A zone that is wholly down is not slowed.
	return min(rate, c.rate(worst))
}

// intervalOf returns the time between two turns. It is capped at a year, because a tiny rate would overflow a Duration.
func intervalOf(rate float32) time.Duration {
	return time.Duration(min(float64(time.Second)/float64(rate), float64(365*24*time.Hour)))
}

func longestUnreadyFirst(a, b *corev1.Node) int {
	since := func(n *corev1.Node) time.Time { return node.Condition(n, corev1.NodeReady).LastTransitionTime.Time }
	return cmp.Or(since(a).Compare(since(b)), cmp.Compare(a.Name, b.Name))
}

// affectsZones reports whether an update of a node can change the plan.
func affectsZones(old, current *corev1.Node) bool {
	return node.Readiness(old) != node.Readiness(current) || zoneOf(old) != zoneOf(current) ||
		countsForZone(old) != countsForZone(current) || hasNoExecuteTaint(old) != hasNoExecuteTaint(current)
}

// zoneSeparator stands between the region and the zone, as it does in the labels of upstream's metrics.
const zoneSeparator = ":\x00:"

func zoneOf(n *corev1.Node) string {
	region := cmp.Or(n.Labels[corev1.LabelFailureDomainBetaRegion], n.Labels[corev1.LabelTopologyRegion])
	zone := cmp.Or(n.Labels[corev1.LabelFailureDomainBetaZone], n.Labels[corev1.LabelTopologyZone])
	if region == "" && zone == "" {
		return ""
	}
	return region + zoneSeparator + zone
}

// countsForZone reports whether a node's health says anything about its zone's. An operator can exclude a node with a label.
func countsForZone(n *corev1.Node) bool {
	_, excluded := n.Labels["node.kubernetes.io/exclude-disruption"]
	return !excluded
}
