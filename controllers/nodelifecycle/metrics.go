package nodelifecycle

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/minikcm/minikcm/internal/base/telemetry"
)

type metrics struct {
	evictions               *prometheus.CounterVec
	health, size, unhealthy *prometheus.GaugeVec
	published               map[string]bool
}

func newMetrics(r prometheus.Registerer) metrics {
	return metrics{
		evictions: telemetry.Counter(r, "node_collector_evictions_total", "Nodes that were tainted for eviction.", "zone"),
		health:    telemetry.Gauge(r, "node_collector_zone_health", "The percentage of a zone's nodes that are healthy.", "zone"),
		size:      telemetry.Gauge(r, "node_collector_zone_size", "The nodes in a zone.", "zone"),
		unhealthy: telemetry.Gauge(r, "node_collector_unhealthy_nodes_in_zone", "The nodes in a zone that are not ready.", "zone"),
		published: map[string]bool{},
	}
}

func (m metrics) publish(zones map[string]zone) {
	for name := range m.published {
		if _, exists := zones[name]; !exists {
			for _, gauge := range []*prometheus.GaugeVec{m.health, m.size, m.unhealthy} {
				gauge.DeleteLabelValues(name)
			}
			m.evictions.DeleteLabelValues(name)
			delete(m.published, name)
		}
	}
	for name, z := range zones {
		m.published[name] = true
		m.evictions.WithLabelValues(name) // The series starts at 0, so that the first eviction shows as a rise.
		m.size.WithLabelValues(name).Set(float64(z.size))
		m.unhealthy.WithLabelValues(name).Set(float64(z.unhealthy))
		m.health.WithLabelValues(name).Set(100 - 100*float64(z.unhealthy)/float64(max(z.size, 1)))
	}
}
