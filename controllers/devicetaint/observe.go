package devicetaint

import (
	"iter"
	"slices"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/controllers/internal/devices"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// threatsTo returns the threats to all of a pod's devices, the earliest first.
func (c *controller) threatsTo(target *pod.Pod) (threats []threat) {
	for r := range c.devicesOf(target) {
		threats = append(threats, threatsOf(r, c.taintsOf(devices.Of(r)))...)
	}
	slices.SortStableFunc(threats, byDue)
	return threats
}

// devicesOf yields the devices of the claims that a pod holds.
func (c *controller) devicesOf(target *pod.Pod) iter.Seq[result] {
	return func(yield func(result) bool) {
		for _, u := range usesOf(target) {
			held, exists := c.claims.Get(target.Namespace, u.claim)
			if !exists || !u.holds(target, held) {
				continue
			}
			for _, r := range devices.Results(held) {
				if !yield(r) {
					return
				}
			}
		}
	}
}

func (c *controller) taintsOf(d devices.ID) (taints []taint) {
	for _, s := range c.slicesByTainted.Get(d) {
		if s.Spec.Pool.Generation == c.generationOf(d.Pool) {
			taints = append(taints, taintsOfSlice(s, d)...)
		}
	}
	for _, r := range c.activeRules() {
		taints = append(taints, taintsOfRule(r, d)...)
	}
	return taints
}

// generationOf returns the highest generation among a pool's slices. Those of a lower one are out of date.
func (c *controller) generationOf(p devices.Pool) (highest int64) {
	for _, s := range c.slicesByPool.Get(p) {
		highest = max(highest, s.Spec.Pool.Generation)
	}
	return highest
}

func (c *controller) activeRules() []*rule {
	if c.Gates.Off(gates.DRADeviceTaintRules) {
		return nil
	}
	return c.rules.Newest().List("")
}

// claimsSelectedBy returns the claims that have a device which a rule selects.
func (c *controller) claimsSelectedBy(r *rule) []*claim {
	var candidates []*claim
	switch s := r.Spec.DeviceSelector; {
	case s == nil:
	case s.Driver != nil && s.Pool != nil:
		candidates = c.claimsByPool.Get(devices.Pool{Driver: *s.Driver, Name: *s.Pool})
	default:
		candidates = c.claims.List("")
	}
	return slices.DeleteFunc(candidates, func(candidate *claim) bool {
		return !slices.ContainsFunc(devices.Results(candidate), func(given result) bool { return devices.Selects(r, devices.Of(given)) })
	})
}

// victimsOf returns the living pods that a rule will evict, now or later.
func (c *controller) victimsOf(r *rule) map[loop.Key]*pod.Pod {
	victims := map[loop.Key]*pod.Pod{}
	for _, selected := range c.claimsSelectedBy(r) {
		for _, user := range c.podsByClaim.Get(loop.KeyOf(selected)) {
			for given := range c.devicesOf(user) {
				if user.Active() && len(threatsOf(given, taintsOfRule(r, devices.Of(given)))) > 0 {
					victims[loop.KeyOf(user)] = user
				}
			}
		}
	}
	return victims
}

// countDevices counts the published devices that a rule selects.
func (c *controller) countDevices(r *rule) (n int) {
	generations := map[devices.Pool]int64{}
	all := c.slices.List("")
	for _, s := range all {
		generations[devices.PoolOf(s)] = max(generations[devices.PoolOf(s)], s.Spec.Pool.Generation)
	}
	for _, s := range all {
		for _, listed := range s.Spec.Devices {
			if s.Spec.Pool.Generation == generations[devices.PoolOf(s)] && devices.Selects(r, devices.ID{Pool: devices.PoolOf(s), Name: listed.Name}) {
				n++
			}
		}
	}
	return n
}
