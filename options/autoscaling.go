package options

import "time"

type autoscalingFlags struct {
	syncPeriod, downscaleStabilization       time.Duration
	cpuInitialization, initialReadinessDelay time.Duration
	tolerance                                float64
}

func (f *Flags) autoscalingRows() []row {
	const stem = "horizontal-pod-autoscaler-"
	a := &f.autoscaling
	return []row{
		{stem + "sync-period", "15s", period.into(&a.syncPeriod), "Time between readings of each autoscaler's metrics"},
		{stem + "tolerance", "0.1", nonNegative[float64]().into(&a.tolerance), "Relative distance from the target that causes no scaling"},
		{stem + "downscale-stabilization", "5m", delay.into(&a.downscaleStabilization), "How long a higher recommendation holds off scaling down"},
		{stem + "cpu-initialization-period", "5m", delay.into(&a.cpuInitialization), "How long a new pod's CPU use counts only once it is ready"},
		{stem + "initial-readiness-delay", "30s", delay.into(&a.initialReadinessDelay), "A pod that turns unready this soon after its start was never ready"},
	}
}
