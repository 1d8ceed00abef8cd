package nodelifecycle

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/node"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
)

// zoneOf spells a zone as upstream's metrics do.
func zoneOf(n *corev1.Node) string {
	region := cmp.Or(n.Labels[corev1.LabelFailureDomainBetaRegion], n.Labels[corev1.LabelTopologyRegion])
	zone := cmp.Or(n.Labels[corev1.LabelFailureDomainBetaZone], n.Labels[corev1.LabelTopologyZone])
	if region == "" && zone == "" {
		return ""
	}
	return region + ":\x00:" + zone
}

// counts reports whether a node's health says anything about its zone's.
func counts(n *corev1.Node) bool {
	_, excluded := n.Labels["node.kubernetes.io/exclude-disruption"]
	return !excluded
}

type zone struct {
	size, unhealthy int
	// unheard counts the nodes that say Ready, but have sent no heartbeat since this leader began.
	unheard    int
	candidates []*record // unhealthy nodes that wait for their turn
	// lastTainted is the latest timeAdded of its nodes' NoExecute taints, or zero.
	lastTainted time.Time
}

// cautiousRate is the lowest rate that the zone can turn out to have. A new leader gives every node a whole grace period,
// so it does not know yet which of the unheard nodes the last leader was about to find silent.
func (c Config) cautiousRate(z zone) float32 {
	rate := c.rate(z)
	if z.unheard == 0 {
		return rate
	}
	worst := z
	worst.unhealthy = min(z.unhealthy+z.unheard, z.size-1) // A zone that is wholly down is not slowed.
	return min(rate, c.rate(worst))
}

// noteTaints takes in the time at which a node was condemned.
func (z *zone) noteTaints(n *corev1.Node) {
	for _, taint := range n.Spec.Taints {
		if node.Condemning(taint) && taint.TimeAdded != nil && taint.TimeAdded.After(z.lastTainted) {
			z.lastTainted = taint.TimeAdded.Time
		}
	}
}

// rate returns how many of a zone's nodes may be condemned each second. A zone that is wholly
// down has really failed, as long as another works, so it is emptied at the usual rate.
func (c Config) rate(z zone) float32 {
	const tooFewToTell = 2
	switch {
	case z.unhealthy == z.size, z.unhealthy <= tooFewToTell, float32(z.unhealthy)/float32(z.size) < c.UnhealthyZoneThreshold:
		return c.EvictionRate
	case z.size > int(c.LargeClusterSize):
		return c.SecondaryEvictionRate
	default:
		return 0
	}
}

// survey groups the nodes by zone. It also reports whether any is healthy, and whether such a one has been heard of late.
//
// When all nodes are cut off at once, they lapse one by one over the period of a heartbeat. Asking for
// a recent heartbeat keeps the first of them from being condemned on the word of the last.
func (c *controller) survey(now time.Time) (zones map[string]*zone, anyHealthy, anyHeard bool) {
	zones = map[string]*zone{}
	for _, r := range c.records {
		n, exists := c.nodes.Get("", r.node.Name)
		if !exists {
			continue
		}
		name := zoneOf(n)
		if zones[name] == nil {
			zones[name] = &zone{}
		}
		z := zones[name]
		z.noteTaints(n)
		if condemned(n) {
			r.mayEvict = false
		} else if !node.Ready(n) && node.Readiness(n) != "" && !r.mayEvict {
			z.candidates = append(z.candidates, r)
		}
		if !counts(n) {
			continue
		}
		z.size++
		if silence := now.Sub(r.heardAt); !node.Ready(n) {
			z.unhealthy++
		} else {
			anyHealthy, anyHeard = true, anyHeard || r.everHeard && silence < c.GracePeriod/2
			if silence > c.GracePeriod { // it is about to be found silent
				z.unhealthy++
			} else if !r.everHeard {
				z.unheard++
			}
		}
	}
	return zones, anyHealthy, anyHeard
}

// judgeZones gives unhealthy nodes their turn to be condemned, and applies or releases the brake.
func (c *controller) judgeZones(p *loop.Pass, _ struct{}) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := p.Now()
	zones, anyHealthy, anyHeard := c.survey(now)
	c.metrics.publish(zones)
	maps.DeleteFunc(c.lastEviction, func(name string, _ time.Time) bool { return zones[name] == nil })

	if braking := !anyHealthy && len(zones) > 0; braking != c.braking {
		c.braking = braking
		p.Logger().Info("Evictions stop while no node is healthy", "stopped", braking)
		for name, r := range c.records {
			r.mayEvict = false
			c.queue.Add(name)
		}
	}
	if p.Rehearsal() {
		c.explainZones(p, zones)
		anyHeard = anyHealthy // there has been no time to hear any
		for _, z := range zones {
			z.unheard = 0
		}
	}
	for name, z := range zones {
		if z.unhealthy+len(z.candidates) > 0 {
			p.WakeAfter(c.MonitorPeriod)
		}
		if _, known := c.lastEviction[name]; !known && !z.lastTainted.IsZero() {
			// The ration goes on from the last leader's taints, whose times are cut to whole seconds.
			c.lastEviction[name] = timing.Earliest(z.lastTainted.Add(time.Second), now)
		}
		rate := c.cautiousRate(*z)
		if len(z.candidates) == 0 || rate <= 0 || !anyHeard {
			continue
		}
		interval := time.Duration(min(float64(time.Second)/float64(rate), float64(365*24*time.Hour)))
		if !now.Before(c.lastEviction[name].Add(interval)) {
			first := slices.MinFunc(z.candidates, func(a, b *record) int {
				return cmp.Or(unreadySince(a.node).Compare(unreadySince(b.node)), cmp.Compare(a.node.Name, b.node.Name))
			})
			first.mayEvict, c.lastEviction[name] = true, now
			c.queue.Add(first.node.Name)
		}
		p.WakeAt(c.lastEviction[name].Add(interval))
	}
	return nil
}

func unreadySince(n *corev1.Node) time.Time {
	return node.Condition(n, corev1.NodeReady).LastTransitionTime.Time
}
