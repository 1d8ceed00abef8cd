package options

import (
	"math"

	"github.com/minikcm/minikcm/controllers/nodelifecycle"
)

func (f *Flags) nodeRows() []row {
	n := &f.loops.NodeLifecycle
	rate := nonNegative[float32]()
	return rowsOf([]row{
		{"node-monitor-period", "5s", period.into(&n.MonitorPeriod).of(f.cloudLoops(cloudLifecycleLoop)...),
			"Time between checks of the zones while a node is unhealthy"},
		{"node-monitor-grace-period", "50s", period.into(&n.GracePeriod), "How long a node may be silent before it counts as unreachable"},
		{"node-startup-grace-period", "1m", delay.into(&n.StartupGracePeriod), "The same, for a node that has never reported"},
		{"pod-eviction-timeout", "", delay.into(&f.podEvictionTimeout), "How long pods stay on a failed node, in place of the default 300 s toleration"},
		{"node-eviction-rate", "0.1", rate.into(&n.EvictionRate), "Failed nodes emptied a second, in a healthy zone"},
		{"secondary-node-eviction-rate", "0.01", rate.into(&n.SecondaryEvictionRate), "The same, in a large unhealthy zone"},
		{"large-cluster-size-threshold", "50", between[int32](0, math.MaxInt32).into(&n.LargeClusterSize), "An unhealthy zone with no more nodes than this stops evicting"},
		{"unhealthy-zone-threshold", "0.55", rate.into(&n.UnhealthyZoneThreshold), "Share of failed nodes, three at least, that makes a zone unhealthy"},
	}, nodeLifecycleLoop, taintEvictionLoop)
}

// Simulate tells the node lifecycle loop that its nodes are simulated. Call it before [Flags.ConfigFor].
func (f *Flags) Simulate(nodes nodelifecycle.Simulated) { f.loops.NodeLifecycle.Simulated = &nodes }

func (f *Flags) resolveNodes(*Config) error {
	f.loops.TaintEviction.NodeGracePeriod = f.loops.NodeLifecycle.GracePeriod
	if f.given("pod-eviction-timeout") {
		f.loops.TaintEviction.DefaultToleration = new(f.podEvictionTimeout)
	}
	return nil
}
