package route

import (
	"fmt"

	"github.com/minikcm/minikcm/loop"
)

// quietPeriods bounds the time between lists, which doubles while nothing changes.
// Only a route that somebody else has changed waits for that.
const quietPeriods = 30

// allRoutes is the one key of the queue of lists.
type allRoutes struct{}

func (allRoutes) String() string { return "all routes" }

// listSoon has the routes listed as often as the period allows, until all is quiet again.
func (c *controller) listSoon() {
	c.nodesChanged.Store(true)
	c.lists.Add(allRoutes{})
}

// list reads the cloud's routes, and wakes each range whose routes are not what was known.
func (c *controller) list(p *loop.Pass, _ allRoutes) error {
	if c.Provider.Routes == nil {
		return nil
	}
	if earliest := c.listedAt.Add(c.Period); p.Now().Before(earliest) {
		p.WakeAt(earliest)
		return nil
	}
	version := c.table.currentVersion()
	routes, err := c.Provider.Routes.List(p)
	c.listErr = err
	if err != nil {
		p.BackOff(c.Period, quietPeriods*c.Period)
		return fmt.Errorf("listing the routes: %w", err)
	}
	changed := c.table.replace(version, routes)
	if nodesChanged := c.nodesChanged.Swap(false); nodesChanged || len(changed) > 0 {
		c.interval = 0
	}
	if c.listedAt.IsZero() {
		for _, node := range c.nodes.List("") {
			changed = append(changed, rangesOf(node)...)
		}
	}
	for _, destination := range changed {
		c.ranges.Add(destination)
	}
	c.listedAt = p.Now()
	c.interval = min(max(2*c.interval, c.Period), quietPeriods*c.Period)
	p.WakeAfter(c.interval)
	return nil
}
