package nodelifecycle

import "time"

type Config struct {
	MonitorPeriod, GracePeriod, StartupGracePeriod time.Duration
	EvictionRate, SecondaryEvictionRate            float32
	LargeClusterSize                               int32
	UnhealthyZoneThreshold                         float32
}
