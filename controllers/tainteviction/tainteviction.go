package tainteviction

import "time"

type Config struct {
	// DefaultToleration is --pod-eviction-timeout; nil when it is not given.
	DefaultToleration *time.Duration
	// NodeGracePeriod is --node-monitor-grace-period.
	NodeGracePeriod time.Duration
}
