package endpointslice

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/slicing"
	"github.com/minikcm/minikcm/internal/base/telemetry"
	"github.com/minikcm/minikcm/loop"
)

// metrics are upstream's beta ones. Each gauge is a sum over the Services, of their figures in their last pass.
type metrics struct {
	added, removed                  prometheus.Observer
	endpoints, slices, fewestSlices prometheus.Gauge
	distributions                   *prometheus.GaugeVec
	services                        *loop.Kind[*corev1.Service]

	mu        sync.Mutex
	byService map[types.UID]figures
}

type figures struct {
	endpoints, slices, fewestSlices int
	distribution                    string
}

func newMetrics(reg prometheus.Registerer, services *loop.Kind[*corev1.Service]) *metrics {
	const prefix = "endpoint_slice_controller_"
	gauge := func(name, help string) prometheus.Gauge {
		return telemetry.Gauge(reg, prefix+name, help).WithLabelValues()
	}
	histogram := func(name, help string) prometheus.Observer {
		return telemetry.Histogram(reg, prefix+name, help, prometheus.ExponentialBuckets(2, 2, 15)).WithLabelValues()
	}
	m := &metrics{
		added:        histogram("endpoints_added_per_sync", "Endpoints that a pass over a Service had to add."),
		removed:      histogram("endpoints_removed_per_sync", "Endpoints that a pass over a Service had to remove."),
		endpoints:    gauge("endpoints_desired", "Endpoints that the Services should have."),
		slices:       gauge("num_endpoint_slices", "EndpointSlices that the Services have."),
		fewestSlices: gauge("desired_endpoint_slices", "EndpointSlices that would do if all were full."),
		distributions: telemetry.Gauge(reg, prefix+"services_count_by_traffic_distribution",
			"Services, by their trafficDistribution.", "traffic_distribution"),
		services: services, byService: map[types.UID]figures{},
	}
	services.OnLaterChange(func(old, current *corev1.Service) {
		if current == nil {
			m.forget(old)
		}
	})
	return m
}

func (m *metrics) record(s *corev1.Service, have []*slicing.Slice, want *slicing.Want, added int) {
	now := figures{slices: len(have), distribution: ptr.Deref(s.Spec.TrafficDistribution, "")}
	for _, group := range want.Groups {
		now.endpoints += len(group.Endpoints)
		now.fewestSlices += max(1, (len(group.Endpoints)+want.Size-1)/want.Size)
	}
	listed := 0
	for _, slice := range have {
		listed += len(slice.Endpoints)
	}
	m.added.Observe(float64(added))
	m.removed.Observe(float64(max(listed+added-now.endpoints, 0)))

	m.mu.Lock()
	defer m.mu.Unlock()
	// A pass can outlast its Service. Figures that were added after the removal would never be taken out.
	if cached, exists := m.services.Get(s.Namespace, s.Name); exists && cached.UID == s.UID {
		m.add(m.byService[s.UID], -1)
		m.add(now, +1)
		m.byService[s.UID] = now
	}
}

func (m *metrics) forget(s *corev1.Service) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.add(m.byService[s.UID], -1)
	delete(m.byService, s.UID)
}

func (m *metrics) add(f figures, sign float64) {
	m.endpoints.Add(sign * float64(f.endpoints))
	m.slices.Add(sign * float64(f.slices))
	m.fewestSlices.Add(sign * float64(f.fewestSlices))
	if f.distribution != "" {
		m.distributions.WithLabelValues(f.distribution).Add(sign)
	}
}
