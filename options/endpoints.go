package options

func (f *Flags) endpointRows() []row {
	sliced, mirrored := &f.loops.EndpointSlice, &f.loops.Mirroring
	size := between(1, 1000) // That is the API server's limit for one slice.
	return []row{
		{"endpoint-updates-batch-period", "0s", delay.into(&f.loops.Endpoints.BatchPeriod).of(endpointsLoop),
			"How long pod changes are gathered into one write of Endpoints"},
		{"endpointslice-updates-batch-period", "0s", delay.into(&sliced.BatchPeriod).of(sliceLoop),
			"The same, for EndpointSlices"},
		{"mirroring-endpointslice-updates-batch-period", "0s", delay.into(&mirrored.BatchPeriod).of(mirroringLoop),
			"The same, for slices that mirror Endpoints"},
		{"max-endpoints-per-slice", "100", size.into(&sliced.MaxEndpoints).of(sliceLoop),
			"Endpoints in one slice, up to 1000"},
		{"mirroring-max-endpoints-per-subset", "1000", size.into(&mirrored.MaxEndpoints).of(mirroringLoop),
			"Addresses mirrored from one subset, up to 1000"},
	}
}
