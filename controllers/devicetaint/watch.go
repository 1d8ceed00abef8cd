package devicetaint

import (
	"cmp"
	"slices"
	"time"

	"github.com/minikcm/minikcm/controllers/internal/devices"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// ruleBatch is how long changes of pods and claims are gathered before the rules' statuses are worked out again.
const ruleBatch = time.Second

type indexes struct {
	podsByClaim     loop.Index[*pod.Pod, loop.Key]
	claimsByPool    loop.Index[*claim, devices.Pool]
	slicesByPool    loop.Index[*slice, devices.Pool]
	slicesByTainted loop.Index[*slice, devices.ID]
	// taintedByPool holds only the slices that have a NoExecute taint.
	taintedByPool loop.Index[*slice, devices.Pool]
}

func (c *controller) watch() {
	c.podsByClaim = loop.NewIndex(c.pods, "claim", claimKeys)
	c.claimsByPool = loop.NewIndex(c.claims, "pool", poolsOfClaim)
	c.slicesByPool = loop.NewIndex(c.slices, "pool", func(s *slice) []devices.Pool { return []devices.Pool{devices.PoolOf(s)} })
	c.slicesByTainted = loop.NewIndex(c.slices, "tainted device", taintedDevices)
	c.taintedByPool = loop.NewIndex(c.slices, "tainted pool", func(s *slice) []devices.Pool {
		if len(taintedDevices(s)) == 0 {
			return nil
		}
		return []devices.Pool{devices.PoolOf(s)}
	})

	c.pods.OnChange(func(old, current *pod.Pod) {
		if changed := cmp.Or(current, old); len(usesOf(changed)) > 0 {
			c.podQueue.Add(loop.KeyOf(changed))
			c.wakeRules()
		}
	})
	c.claims.OnLaterChange(func(old, current *claim) {
		c.wakeUsers(cmp.Or(current, old))
		c.wakeRules()
	})
	// A slice without taints can still lift or expose those of another, by changing the pool's highest generation.
	c.slices.OnLaterChange(func(old, current *slice) {
		changed := devices.PoolOf(cmp.Or(current, old))
		if c.taintedByPool.Count(changed) > 0 || old != nil && len(taintedDevices(old)) > 0 {
			c.wakeUsers(c.claimsByPool.Get(changed)...)
		}
	})
	c.rules.OnChange(func(old, current *rule) {
		if old != nil && current != nil && old.Generation == current.Generation {
			return
		}
		for _, r := range []*rule{old, current} {
			if r != nil && evicts(r.Spec.Taint) {
				c.wakeUsers(c.claimsSelectedBy(r)...)
			}
		}
	})
}

func (c *controller) wakeUsers(claims ...*claim) {
	for _, changed := range claims {
		for _, user := range c.podsByClaim.Get(loop.KeyOf(changed)) {
			c.podQueue.Add(loop.KeyOf(user))
		}
	}
}

// wakeRules leaves going through the rules to a pass, since the pod cache waits for its handlers.
func (c *controller) wakeRules() { c.allRules.AddAfter(struct{}{}, ruleBatch) }

func (c *controller) wakeEachRule(*loop.Pass, struct{}) error {
	for _, r := range c.activeRules() {
		if evicts(r.Spec.Taint) {
			c.ruleQueue.Add(loop.KeyOf(r))
		}
	}
	return nil
}

func claimKeys(p *pod.Pod) (keys []loop.Key) {
	for _, u := range usesOf(p) {
		keys = append(keys, loop.Key{Namespace: p.Namespace, Name: u.claim})
	}
	return keys
}

func poolsOfClaim(c *claim) (pools []devices.Pool) {
	for _, r := range devices.Results(c) {
		pools = append(pools, devices.Of(r).Pool)
	}
	return pools
}

func taintedDevices(s *slice) (tainted []devices.ID) {
	for _, listed := range s.Spec.Devices {
		if slices.ContainsFunc(listed.Taints, evicts) {
			tainted = append(tainted, devices.ID{Pool: devices.PoolOf(s), Name: listed.Name})
		}
	}
	return tainted
}
