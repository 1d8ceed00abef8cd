package options

func (f *Flags) quotaRows() []row {
	return []row{
		{"resource-quota-sync-period", "5m", delay.into(&f.loops.Quota.SyncPeriod), "Time between full recounts of each quota; 0s for none"},
	}
}
