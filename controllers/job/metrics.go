package job

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/jobstatus"
	"github.com/minikcm/minikcm/internal/base/telemetry"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// action is what a pass did, as the metrics call it.
type action string

const (
	actionTracking action = "tracking"
	actionCreated  action = "pods_created"
	actionDeleted  action = "pods_deleted"
)

// metrics are upstream's stable and beta ones.
type metrics struct {
	duration          *prometheus.HistogramVec
	syncs, jobs, pods *prometheus.CounterVec
	handled, tracking *prometheus.CounterVec
}

func newMetrics(reg prometheus.Registerer) metrics {
	const prefix, mode, result = "job_controller_", "completion_mode", "result"
	return metrics{
		duration: telemetry.Histogram(reg, prefix+"job_sync_duration_seconds", "Seconds that a pass over a Job took.",
			prometheus.ExponentialBuckets(0.004, 2, 15), mode, result, "action"),
		syncs: telemetry.Counter(reg, prefix+"job_syncs_total", "Passes over Jobs.", mode, result, "action"),
		jobs:  telemetry.Counter(reg, prefix+"jobs_finished_total", "Jobs that have finished.", mode, result, "reason"),
		pods:  telemetry.Counter(reg, prefix+"job_pods_finished_total", "Finished pods that have been counted.", mode, result),
		handled: telemetry.Counter(reg, prefix+"pod_failures_handled_by_failure_policy_total",
			"Failed pods that have matched a rule of a pod failure policy.", "action"),
		tracking: telemetry.Counter(reg, prefix+"terminated_pods_tracking_finalizer_total",
			"Finished pods that were seen with the tracking finalizer (add), and that have lost it (delete).", "event"),
	}
}

func modeOf(job *batchv1.Job) string {
	return string(ptr.Deref(job.Spec.CompletionMode, batchv1.NonIndexedCompletion))
}

func (m metrics) synced(job *batchv1.Job, did action, err error, took time.Duration) {
	if loop.Postponed(err) && loop.Routine(err) { // That is neither a success nor an error.
		return
	}
	result := "success"
	if err != nil {
		result = "error"
	}
	m.duration.WithLabelValues(modeOf(job), result, string(did)).Observe(took.Seconds())
	m.syncs.WithLabelValues(modeOf(job), result, string(did)).Inc()
}

// counted takes in the step from a Job's old status to the one that has been stored.
func (m metrics) counted(job *batchv1.Job, stored *batchv1.JobStatus) {
	m.pods.WithLabelValues(modeOf(job), "succeeded").Add(float64(max(stored.Succeeded-job.Status.Succeeded, 0)))
	m.pods.WithLabelValues(modeOf(job), "failed").Add(float64(max(stored.Failed-job.Status.Failed, 0)))
	if complete := jobstatus.Holding(stored, batchv1.JobComplete); complete != nil {
		m.jobs.WithLabelValues(modeOf(job), "succeeded", complete.Reason).Inc()
	} else if failed := jobstatus.Holding(stored, batchv1.JobFailed); failed != nil {
		m.jobs.WithLabelValues(modeOf(job), "failed", failed.Reason).Inc()
	}
}

// countTracking follows the pod watch, which shows each change once, however many passes it takes to make.
func (c *controller) countTracking(old, current *pod.Pod) {
	awaitsCount := func(p *pod.Pod) bool { return p != nil && p.Finished() && tracked(p) }
	switch {
	case !awaitsCount(old) && awaitsCount(current):
		c.metrics.tracking.WithLabelValues("add").Inc()
	case awaitsCount(old) && !awaitsCount(current):
		c.metrics.tracking.WithLabelValues("delete").Inc()
		c.countHandledFailure(old)
	}
}

func (c *controller) countHandledFailure(released *pod.Pod) {
	for _, t := range trackerOf(released) {
		job, exists := c.jobs.Get(t.Namespace, t.Name)
		if !exists || job.UID != t.uid {
			continue
		}
		if action, why := (&observed{Job: job}).ruleFor(released); why != "" {
			c.metrics.handled.WithLabelValues(string(action)).Inc()
		}
	}
}
