package namespace

import "time"

type Config struct {
	// Settle is the wait for other API servers: 5 s in the command; it has no flag.
	Settle time.Duration
	// SyncPeriod is --namespace-sync-period.
	SyncPeriod time.Duration
}
