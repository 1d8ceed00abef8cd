package options

import "time"

type quotaFlags struct{ syncPeriod time.Duration }

func (f *Flags) quotaRows() []row {
	return []row{
		{"resource-quota-sync-period", "5m", delay.into(&f.quota.syncPeriod), "Time between full recounts of each quota; 0s for none"},
	}
}
