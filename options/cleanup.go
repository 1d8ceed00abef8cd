package options

import (
	"math"
	"time"
)

// NamespaceSettle lets every API server learn that a namespace is going, and stop admitting content, before it is emptied.
const NamespaceSettle = 5 * time.Second

func (f *Flags) cleanupRows() []row {
	f.loops.Namespace.Settle = NamespaceSettle
	threshold := between[int32](math.MinInt32, math.MaxInt32)
	return []row{
		{"terminated-pod-gc-threshold", "12500", threshold.into(&f.loops.PodGC.TerminatedThreshold), "Finished pods to keep; 0 or less keeps all"},
		{"deletion-brake", "off", oneOf("off", "hold").into(&f.loops.DeletionBrake),
			"With hold, the garbage collector and the namespace loop keep a PVC whose volume would be destroyed with it"},
		{"namespace-sync-period", "5m", delay.into(&f.loops.Namespace.SyncPeriod).of(namespaceLoop),
			"Longest time between rechecks of a namespace that is being deleted, up to 15s"},
		{"resource-quota-sync-period", "5m", delay.into(&f.loops.Quota.SyncPeriod).of(quotaLoop),
			"Time between full recounts of each quota; 0s for none"},
	}
}
