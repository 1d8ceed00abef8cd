package nodelifecycle

import "testing"

func TestANewLeaderEvictsNoFasterThanItsUnheardNodesCouldAllow(t *testing.T) {
	c := Config{EvictionRate: 0.1, SecondaryEvictionRate: 0.01, LargeClusterSize: 8, UnhealthyZoneThreshold: 0.55}
	for size := 1; size <= 12; size++ {
		for unhealthy := 1; unhealthy <= size; unhealthy++ {
			for unheard := range size - unhealthy + 1 {
				lowest := c.EvictionRate
				for silent := range unheard + 1 {
					lowest = min(lowest, c.rate(zone{size: size, unhealthy: unhealthy + silent}))
				}
				if got := c.cautiousRate(zone{size: size, unhealthy: unhealthy, unheard: unheard}); got != lowest {
					t.Errorf("%d nodes, %d unhealthy and %d unheard: the rate %v, not %v", size, unhealthy, unheard, got, lowest)
				}
			}
		}
	}
}
