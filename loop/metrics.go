package loop

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/minikcm/minikcm/internal/base/telemetry"
	"github.com/minikcm/minikcm/internal/runtime/queue"
)

// metrics keeps upstream's names wherever upstream has the series.
type metrics struct {
	adds, retries, passes, panics *prometheus.CounterVec
	destructive                   *prometheus.CounterVec
	depth, running                *prometheus.GaugeVec
	waited, worked                *prometheus.HistogramVec
	loads                         *loadCollector
}

func newMetrics(r prometheus.Registerer) *metrics {
	buckets := prometheus.ExponentialBuckets(1e-8, 10, 10)
	return &metrics{
		adds:    telemetry.Counter(r, "workqueue_adds_total", "Keys that were queued.", "name"),
		retries: telemetry.Counter(r, "workqueue_retries_total", "Passes that failed and will be tried again.", "name"),
		depth:   telemetry.Gauge(r, "workqueue_depth", "Keys that are waiting for a pass.", "name"),
		waited:  telemetry.Histogram(r, "workqueue_queue_duration_seconds", "How long keys waited for a worker.", buckets, "name"),
		worked:  telemetry.Histogram(r, "workqueue_work_duration_seconds", "How long passes took.", buckets, "name"),
		running: telemetry.Gauge(r, "running_managed_controllers", "1 for each loop that is at work.", "manager", "name"),
		passes:  telemetry.Counter(r, "minikcm_loop_passes_total", "Passes, by loop and result.", "loop", "result"),
		panics:  telemetry.Counter(r, "minikcm_loop_panics_total", "Passes that panicked.", "loop"),
		destructive: telemetry.Counter(r, "minikcm_destructive_writes_total",
			"Deletes and other destructive writes that were carried out.", "loop", "action", "kind", "reason"),
		loads: telemetry.Register(r, &loadCollector{
			unfinished: prometheus.NewDesc("workqueue_unfinished_work_seconds", "The summed age of the passes that are running.", []string{"name"}, nil),
			depth:      prometheus.NewDesc("minikcm_loop_queue_depth", "Keys that are waiting for a pass, over all of a loop's queues.", []string{"loop"}, nil),
			failing:    prometheus.NewDesc("minikcm_loop_failing_keys", "Keys whose last pass failed or was refused.", []string{"loop", "result"}, nil),
			lastPass:   prometheus.NewDesc("minikcm_loop_last_pass_timestamp_seconds", "When a loop last ended a pass; 0 for never.", []string{"loop"}, nil),
			longest:    prometheus.NewDesc("workqueue_longest_running_processor_seconds", "The age of the oldest running pass.", []string{"name"}, nil),
		}),
	}
}

// declare starts a loop's counters of trouble at 0, or an alert would miss their first rise.
func (m *metrics) declare(loop string) {
	m.passes.WithLabelValues(loop, "error")
	m.panics.WithLabelValues(loop)
}

func (m *metrics) forQueue(name string) *queue.Metrics {
	return &queue.Metrics{
		Name: name, Adds: m.adds.WithLabelValues(name), Retries: m.retries.WithLabelValues(name), Depth: m.depth.WithLabelValues(name),
		Waited: m.waited.WithLabelValues(name), Worked: m.worked.WithLabelValues(name),
	}
}

// loadCollector works its series out when they are scraped, where upstream runs a ticker for each queue.
type loadCollector struct {
	source                                        atomic.Pointer[manager]
	unfinished, longest, depth, lastPass, failing *prometheus.Desc
}

func (c *loadCollector) Describe(to chan<- *prometheus.Desc) {
	to <- c.unfinished
	to <- c.longest
	to <- c.depth
	to <- c.lastPass
	to <- c.failing
}

func (c *loadCollector) Collect(to chan<- prometheus.Metric) {
	m := c.source.Load()
	if m == nil {
		return
	}
	byName := map[string]queue.Load{} // Queues may share a name.
	for _, l := range m.loops {
		waiting, failing, refused := 0, 0, 0
		for _, load := range l.pool.Loads() {
			waiting, failing, refused = waiting+load.Waiting, failing+load.Failing, refused+load.Refused
			sum := byName[load.Name]
			byName[load.Name] = queue.Load{Unfinished: sum.Unfinished + load.Unfinished, Longest: max(sum.Longest, load.Longest)}
		}
		to <- prometheus.MustNewConstMetric(c.failing, prometheus.GaugeValue, float64(failing), l.spec.Name, resultLabels[queue.Failed])
		to <- prometheus.MustNewConstMetric(c.failing, prometheus.GaugeValue, float64(refused), l.spec.Name, resultLabels[queue.Refused])
		to <- prometheus.MustNewConstMetric(c.depth, prometheus.GaugeValue, float64(waiting), l.spec.Name)
		to <- prometheus.MustNewConstMetric(c.lastPass, prometheus.GaugeValue, float64(l.lastPass.Load()), l.spec.Name)
	}
	for name, load := range byName {
		to <- prometheus.MustNewConstMetric(c.unfinished, prometheus.GaugeValue, load.Unfinished.Seconds(), name)
		to <- prometheus.MustNewConstMetric(c.longest, prometheus.GaugeValue, load.Longest.Seconds(), name)
	}
}
