package options

func (f *Flags) autoscalingRows() []row {
	const stem = "horizontal-pod-autoscaler-"
	a := &f.loops.Autoscaler
	return rowsOf([]row{
		{stem + "sync-period", "15s", period.into(&a.SyncPeriod), "Time between readings of each autoscaler's metrics"},
		{stem + "tolerance", "0.1", nonNegative[float64]().into(&a.Tolerance), "Relative distance from the target that causes no scaling"},
		{stem + "downscale-stabilization", "5m", delay.into(&a.DownscaleStabilization), "How long a higher recommendation holds off scaling down"},
		{stem + "cpu-initialization-period", "5m", delay.into(&a.CPUInitialization), "How long a new pod's CPU use counts only once it is ready"},
		{stem + "initial-readiness-delay", "30s", delay.into(&a.InitialReadinessDelay), "A pod that turns unready this soon after its start was never ready"},
	}, autoscalerLoop)
}
