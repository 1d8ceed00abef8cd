package job

import (
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// observed is a Job and its pods as one pass finds them. Nothing changes it afterwards.
type observed struct {
	*batchv1.Job
	pods []*pod.Pod
	// active holds the pods that have neither finished nor begun to terminate.
	active []*pod.Pod
	// namespaceTerminating means that no pod can be created any more, and that the Job is deleted only once its pods are gone.
	namespaceTerminating bool
	now                  time.Time
}

func observe(job *batchv1.Job, pods []*pod.Pod, namespaceTerminating bool, now time.Time) *observed {
	return &observed{Job: job, pods: pods, active: family.Active(pods), namespaceTerminating: namespaceTerminating, now: now}
}

func (o *observed) suspended() bool { return ptr.Deref(o.Spec.Suspend, false) }

func (o *observed) completions() int { return int(ptr.Deref(o.Spec.Completions, 0)) }

func indexed(job *batchv1.Job) bool {
	return ptr.Deref(job.Spec.CompletionMode, batchv1.NonIndexedCompletion) == batchv1.IndexedCompletion
}

// awaitsTermination reports whether a pod that is being deleted keeps its place until it has stopped.
func (o *observed) awaitsTermination() bool {
	return o.Spec.PodFailurePolicy != nil || ptr.Deref(o.Spec.PodReplacementPolicy, "") == batchv1.Failed
}

// hasFailed is also true of a terminating pod, unless the Job waits to see how that ends.
func (o *observed) hasFailed(p *pod.Pod) bool {
	return p.Phase == corev1.PodFailed || p.Terminating() && !p.Finished() && !o.awaitsTermination()
}

// indexOf returns a pod's completion index, and false if it has none that the Job knows.
func (o *observed) indexOf(p *pod.Pod) (int, bool) {
	index := number(p.Annotations[indexKey])
	return index, index >= 0 && index < o.completions()
}

// number reads an annotation's value. It is negative for one that is missing or malformed.
func number(text string) int {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return -1
	}
	return int(n)
}

// tracked reports whether a pod still has the tracking finalizer.
func tracked(p *pod.Pod) bool { return slices.Contains(p.Finalizers, batchv1.JobTrackingFinalizer) }

// countsAsFailure reports whether a pod's failure adds to status.failed.
func (o *observed) countsAsFailure(p *pod.Pod) bool {
	_, hasIndex := o.indexOf(p)
	if indexed(o.Job) && !hasIndex {
		return false
	}
	action, _ := o.ruleFor(p)
	return action != batchv1.PodFailurePolicyActionIgnore
}

// failsIndex reports whether, under backoffLimitPerIndex, a failed pod was the last that its index may have.
func (o *observed) failsIndex(p *pod.Pod) bool {
	action, _ := o.ruleFor(p)
	counted, _ := earlierFailures(p)
	return action == batchv1.PodFailurePolicyActionFailIndex ||
		action != batchv1.PodFailurePolicyActionIgnore && counted >= int(*o.Spec.BackoffLimitPerIndex)
}
