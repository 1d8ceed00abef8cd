package autoscaler

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/minikcm/minikcm/internal/base/telemetry"
	"github.com/minikcm/minikcm/loop"
)

// series are the loop's own Prometheus metrics, which are upstream's beta ones.
type series struct {
	passes, readings                *prometheus.CounterVec
	passDurations, readingDurations *prometheus.HistogramVec
}

func newSeries(reg prometheus.Registerer) series {
	const prefix = "horizontal_pod_autoscaler_controller_"
	buckets := prometheus.ExponentialBuckets(0.001, 2, 15)
	ofPass, ofReading := []string{"action", "error"}, []string{"action", "error", "metric_type"}
	return series{
		passes:        telemetry.Counter(reg, prefix+"reconciliations_total", "Passes over HPAs.", ofPass...),
		passDurations: telemetry.Histogram(reg, prefix+"reconciliation_duration_seconds", "Seconds that a pass took.", buckets, ofPass...),
		readings:      telemetry.Counter(reg, prefix+"metric_computation_total", "Metrics that were turned into replicas.", ofReading...),
		readingDurations: telemetry.Histogram(reg, prefix+"metric_computation_duration_seconds",
			"Seconds that it took to turn a metric into replicas.", buckets, ofReading...),
	}
}

const noAction = "none"

// The values of the label error.
const noError, specError, internalError = "none", "spec", "internal"

// record leaves out a pass that was postponed, which is neither a success nor an error.
func (s series) record(seen observation, d *decision, writeErr error, took time.Duration) {
	if loop.Postponed(writeErr) {
		return
	}
	for _, r := range seen.readings {
		action, fault := actionOf(seen.scale.Spec.Replicas, r.replicas), noError
		if r.err != nil {
			action, fault = noAction, internalError
		}
		s.readings.WithLabelValues(action, fault, string(r.status.Type)).Inc()
		s.readingDurations.WithLabelValues(action, fault, string(r.status.Type)).Observe(r.took.Seconds())
	}

	action, fault := noAction, noError
	if d.rescale != nil {
		action = actionOf(d.rescale.from, d.rescale.to)
	}
	switch {
	case seen.selectorFault != nil:
		fault = specError
	case seen.scaleErr != nil, writeErr != nil, slices.ContainsFunc(seen.readings, func(r reading) bool { return r.err != nil }):
		fault = internalError
	}
	s.passes.WithLabelValues(action, fault).Inc()
	s.passDurations.WithLabelValues(action, fault).Observe(took.Seconds())
}

func actionOf(from, to int32) string {
	switch {
	case to > from:
		return "scale_up"
	case to < from:
		return "scale_down"
	default:
		return noAction
	}
}
