package options

import "time"

// sliceFlags are the settings of the EndpointSlice loop and of its mirroring twin.
type sliceFlags struct {
	maxEndpoints, maxMirrored         int
	batchPeriod, mirroringBatchPeriod time.Duration
}

func (f *Flags) endpointRows() []row {
	s := &f.slices
	size := between(1, 1000) // the API server's limit for one slice
	return []row{
		{"endpoint-updates-batch-period", "0s", delay.into(&f.loops.Endpoints.BatchPeriod), "How long pod changes are gathered into one write of Endpoints"},
		{"endpointslice-updates-batch-period", "0s", delay.into(&s.batchPeriod), "The same, for EndpointSlices"},
		{"mirroring-endpointslice-updates-batch-period", "0s", delay.into(&s.mirroringBatchPeriod), "The same, for slices that mirror Endpoints"},
		{"max-endpoints-per-slice", "100", size.into(&s.maxEndpoints), "Endpoints in one slice, up to 1000"},
		{"mirroring-max-endpoints-per-subset", "1000", size.into(&s.maxMirrored), "Addresses mirrored from one subset, up to 1000"},
	}
}
