package job

import (
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/controllers/internal/jobstatus"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// run is a Job with its pods at one moment, and what follows from them.
type run struct {
	*batchv1.Job
	pods, active []*pod.Pod
	now          time.Time
	// namespaceEnding means that no pod can be created any more, and that the Job is deleted only once its pods are gone.
	namespaceEnding bool
	// status is the status to be written.
	status *batchv1.JobStatus

	tally
	// verdict is the condition SuccessCriteriaMet or FailureTarget, once the Job's fate is known.
	verdict *batchv1.JobCondition
	// recorded are the pods that may lose their finalizer as soon as the status is stored.
	recorded []*pod.Pod
}

func newRun(job *batchv1.Job, pods []*pod.Pod, now time.Time) *run {
	r := &run{Job: job, pods: pods, active: family.Active(pods), now: now, status: job.Status.DeepCopy()}
	r.status.Active, r.status.Ready, r.status.Terminating = 0, new(int32), new(int32)
	for _, p := range pods {
		switch {
		case p.Finished():
		case p.Terminating():
			*r.status.Terminating++
		case p.Ready():
			*r.status.Ready++
			fallthrough
		default:
			r.status.Active++
		}
	}
	return r
}

// settle works out the whole status, bar the pods that the pass goes on to create or remove.
func (r *run) settle() {
	r.verdict = jobstatus.Holding(&r.Status, batchv1.JobSuccessCriteriaMet, batchv1.JobFailureTarget)
	if r.verdict == nil && !r.suspended() {
		r.startClock()
	}
	r.count()
	if r.verdict == nil {
		r.verdict = r.judge()
	}
	r.record()
	if r.verdict == nil {
		if r.suspended() { // only now, since a Job that ends in this pass is not suspended
			r.setCondition(batchv1.JobSuspended, corev1.ConditionTrue, "JobSuspended", "Job suspended")
		}
		return
	}
	r.setCondition(r.verdict.Type, corev1.ConditionTrue, r.verdict.Reason, r.verdict.Message)
	// Whoever sees the Job finished may take it that its pods have stopped and its counts are final.
	if slices.ContainsFunc(r.pods, func(p *pod.Pod) bool { return !p.Finished() || tracked(p) }) {
		return
	}
	if r.status.StartTime == nil {
		r.status.StartTime = new(metav1.NewTime(r.now))
	}
	if r.failing() {
		r.setCondition(batchv1.JobFailed, corev1.ConditionTrue, r.verdict.Reason, r.verdict.Message)
		return
	}
	r.setCondition(batchv1.JobComplete, corev1.ConditionTrue, r.verdict.Reason, r.verdict.Message)
	if r.status.CompletionTime = new(metav1.NewTime(r.now)); r.now.Before(r.status.StartTime.Time) { // the API server would refuse that
		r.status.CompletionTime = r.status.StartTime
	}
}

// startClock also restarts it on resumption, before the deadline is looked at.
func (r *run) startClock() {
	switch {
	case jobstatus.Holding(r.status, batchv1.JobSuspended) != nil:
		r.setCondition(batchv1.JobSuspended, corev1.ConditionFalse, "JobResumed", "Job resumed")
		fallthrough
	case r.status.StartTime == nil:
		r.status.StartTime = new(metav1.NewTime(r.now).Rfc3339Copy())
	}
}

func (r *run) setCondition(kind batchv1.JobConditionType, status corev1.ConditionStatus, reason, message string) {
	now := metav1.NewTime(r.now)
	to := batchv1.JobCondition{Type: kind, Status: status, Reason: reason, Message: message, LastProbeTime: now, LastTransitionTime: now}
	if i := slices.IndexFunc(r.status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == kind }); i < 0 {
		r.status.Conditions = append(r.status.Conditions, to)
	} else if r.status.Conditions[i].Status != status {
		r.status.Conditions[i] = to
	}
}

// deadline is when the Job will have run for too long, or zero.
func (r *run) deadline() time.Time {
	if r.Spec.ActiveDeadlineSeconds == nil || r.status.StartTime == nil || r.suspended() {
		return time.Time{}
	}
	began := r.status.StartTime.Time
	for _, c := range r.status.Conditions { // the API server may have kept the startTime from before a suspension
		if resumed := c.LastTransitionTime.Rfc3339Copy(); c.Type == batchv1.JobSuspended && c.Status == corev1.ConditionFalse && resumed.After(began) {
			began = resumed.Time
		}
	}
	return began.Add(timing.Seconds(*r.Spec.ActiveDeadlineSeconds))
}

func (r *run) failing() bool { return r.verdict != nil && r.verdict.Type == batchv1.JobFailureTarget }

func (r *run) suspended() bool { return ptr.Deref(r.Spec.Suspend, false) }

func (r *run) completions() int { return int(ptr.Deref(r.Spec.Completions, 0)) }

func indexed(job *batchv1.Job) bool {
	return ptr.Deref(job.Spec.CompletionMode, batchv1.NonIndexedCompletion) == batchv1.IndexedCompletion
}

// awaitsTermination reports whether a pod that is being deleted keeps its place until it has stopped.
func (r *run) awaitsTermination() bool {
	return r.Spec.PodFailurePolicy != nil || ptr.Deref(r.Spec.PodReplacementPolicy, "") == batchv1.Failed
}

func (r *run) hasFailed(p *pod.Pod) bool {
	return p.Phase == corev1.PodFailed || p.Terminating() && !p.Finished() && !r.awaitsTermination()
}

// indexOf returns a pod's completion index, and false if it has none that the Job knows.
func (r *run) indexOf(p *pod.Pod) (int, bool) {
	index := number(p.Annotations[indexKey])
	return index, index >= 0 && index < r.completions()
}

// number reads an annotation's value. It is negative for one that is missing or malformed.
func number(text string) int {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return -1
	}
	return int(n)
}

func tracked(p *pod.Pod) bool { return slices.Contains(p.Finalizers, batchv1.JobTrackingFinalizer) }
