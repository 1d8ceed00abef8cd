package loop

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/minikcm/minikcm/internal/telemetry"
)

// metrics keeps upstream's names wherever upstream has the series.
type metrics struct {
	adds, retries, passes, panics *prometheus.CounterVec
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
		loads: telemetry.Register(r, &loadCollector{
			unfinished: prometheus.NewDesc("workqueue_unfinished_work_seconds", "The summed age of the passes that are running.", []string{"name"}, nil),
			depth:      prometheus.NewDesc("minikcm_loop_queue_depth", "Keys that are waiting for a pass, over all of a loop's queues.", []string{"loop"}, nil),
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

type queueMetrics struct {
	name           string
	adds, retries  prometheus.Counter
	depth          prometheus.Gauge
	waited, worked prometheus.Observer
}

func (m *metrics) forQueue(name string) queueMetrics {
	return queueMetrics{
		name: name, adds: m.adds.WithLabelValues(name), retries: m.retries.WithLabelValues(name), depth: m.depth.WithLabelValues(name),
		waited: m.waited.WithLabelValues(name), worked: m.worked.WithLabelValues(name),
	}
}

type queueLoad struct {
	name                string
	waiting             int
	unfinished, longest time.Duration // of running passes
	longestWait         time.Duration // for the caches
}

// loadCollector works its series out when they are scraped, where upstream runs a ticker for each queue.
type loadCollector struct {
	source                               atomic.Pointer[Manager]
	unfinished, longest, depth, lastPass *prometheus.Desc
}

func (c *loadCollector) Describe(to chan<- *prometheus.Desc) {
	to <- c.unfinished
	to <- c.longest
	to <- c.depth
	to <- c.lastPass
}

func (c *loadCollector) Collect(to chan<- prometheus.Metric) {
	m := c.source.Load()
	if m == nil {
		return
	}
	byName := map[string]queueLoad{} // queues may share a name
	for _, l := range m.loops {
		waiting := 0
		for _, q := range l.queues {
			load := q.load()
			waiting += load.waiting
			sum := byName[load.name]
			byName[load.name] = queueLoad{unfinished: sum.unfinished + load.unfinished, longest: max(sum.longest, load.longest)}
		}
		to <- prometheus.MustNewConstMetric(c.depth, prometheus.GaugeValue, float64(waiting), l.spec.Name)
		to <- prometheus.MustNewConstMetric(c.lastPass, prometheus.GaugeValue, float64(l.lastPass.Load()), l.spec.Name)
	}
	for name, load := range byName {
		to <- prometheus.MustNewConstMetric(c.unfinished, prometheus.GaugeValue, load.unfinished.Seconds(), name)
		to <- prometheus.MustNewConstMetric(c.longest, prometheus.GaugeValue, load.longest.Seconds(), name)
	}
}
