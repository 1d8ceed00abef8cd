package job

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/conditions"
	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/controllers/internal/jobstatus"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// progress is how far a Job has come. Its outcome and its plan follow from this.
type progress struct {
	*observed
	counts
	// deadline is when activeDeadlineSeconds run out, or the zero time.
	deadline time.Time
}

// accounting is the result of [account].
type accounting struct {
	*progress
	// outcome is the condition SuccessCriteriaMet or FailureTarget, or nil while the outcome is open.
	outcome *batchv1.JobCondition
	// status is the status to store. It lacks only the pods that this pass goes on to create or delete.
	status batchv1.JobStatus
	// readyToRelease holds the pods that may lose their finalizer as soon as that status is stored.
	readyToRelease []*pod.Pod
}

// account works out a Job's next status from its stored one and its pods. Neither it nor any of its steps changes its arguments.
func account(o *observed) *accounting {
	// An outcome that has been stored is final.
	outcome := jobstatus.Holding(&o.Status, batchv1.JobSuccessCriteriaMet, batchv1.JobFailureTarget)

	status := withPodCounts(o.Status, o.pods)
	if outcome == nil && !o.suspended() {
		status = withStartTime(status, o.now)
	}
	j := &progress{observed: o, counts: countPods(o), deadline: deadlineOf(o, status)}
	if outcome == nil {
		outcome = decideOutcome(j)
	}

	status, stillFinalized := withReleasedPodsCounted(status, j)
	status, newlyRecorded := withFinishedPodsRecorded(status, j, outcome, family.MaxPerPass-len(stillFinalized))
	status = withIndexes(status, j)
	status = withOutcome(status, o, outcome)
	return &accounting{progress: j, outcome: outcome, status: status, readyToRelease: append(stillFinalized, newlyRecorded...)}
}

// withPodCounts sets active, ready and terminating.
func withPodCounts(status batchv1.JobStatus, pods []*pod.Pod) batchv1.JobStatus {
	var active, ready, terminating int32
	for _, p := range pods {
		switch {
		case p.Finished():
		case p.Terminating():
			terminating++
		case p.Ready():
			active++
			ready++
		default:
			active++
		}
	}
	status.Active, status.Ready, status.Terminating = active, &ready, &terminating
	return status
}

// withStartTime sets startTime for a Job that is new or has just been resumed.
func withStartTime(status batchv1.JobStatus, now time.Time) batchv1.JobStatus {
	resumed := conditions.IsTrue(status.Conditions, batchv1.JobSuspended)
	if resumed {
		status = withCondition(status, batchv1.JobSuspended, corev1.ConditionFalse, "JobResumed", "Job resumed", now)
	}
	if resumed || status.StartTime == nil {
		status.StartTime = new(metav1.NewTime(now).Rfc3339Copy())
	}
	return status
}

func deadlineOf(o *observed, status batchv1.JobStatus) time.Time {
	if o.Spec.ActiveDeadlineSeconds == nil || status.StartTime == nil || o.suspended() {
		return time.Time{}
	}
	// The API server may have kept the startTime from before a suspension, so a later resumption counts instead.
	began := status.StartTime.Time
	suspension, _ := conditions.Find(status.Conditions, batchv1.JobSuspended)
	resumed := suspension.LastTransitionTime.Rfc3339Copy().Time
	if suspension.Status == corev1.ConditionFalse && resumed.After(began) {
		began = resumed
	}
	return began.Add(timing.Seconds(*o.Spec.ActiveDeadlineSeconds))
}

// withReleasedPodsCounted moves the pods that have lost their finalizer from uncountedTerminatedPods into succeeded and failed.
// It also returns the pods that stay in the list, because they still have it.
func withReleasedPodsCounted(status batchv1.JobStatus, j *progress) (_ batchv1.JobStatus, stillFinalized []*pod.Pod) {
	stays := sets.New[types.UID]()
	for _, p := range j.pods {
		if tracked(p) && j.inUncounted.Has(p.UID) {
			stays.Insert(p.UID)
			stillFinalized = append(stillFinalized, p)
		}
	}
	released := func(uid types.UID) bool { return !stays.Has(uid) }
	before := ptr.Deref(status.UncountedTerminatedPods, batchv1.UncountedTerminatedPods{})
	after := &batchv1.UncountedTerminatedPods{
		Succeeded: slices.DeleteFunc(slices.Clone(before.Succeeded), released),
		Failed:    slices.DeleteFunc(slices.Clone(before.Failed), released),
	}
	status.Succeeded += int32(len(before.Succeeded) - len(after.Succeeded))
	status.Failed += int32(len(before.Failed) - len(after.Failed))
	status.UncountedTerminatedPods = after
	return status, stillFinalized
}

// withFinishedPodsRecorded adds newly finished pods to uncountedTerminatedPods. It returns up to limit pods that need their
// finalizer no longer, which include those that are not counted at all. The limit bounds the size of the status too.
func withFinishedPodsRecorded(status batchv1.JobStatus, j *progress, outcome *batchv1.JobCondition, limit int) (
	_ batchv1.JobStatus, recorded []*pod.Pod,
) {
	uncounted := status.UncountedTerminatedPods.DeepCopy()
	for _, p := range j.notYetInStatus {
		if len(recorded) >= limit {
			break
		}
		switch {
		case p.Phase == corev1.PodSucceeded && indexed(j.Job):
			// It is recorded in completedIndexes instead.
		case p.Phase == corev1.PodSucceeded:
			uncounted.Succeeded = append(uncounted.Succeeded, p.UID)
		case outcome == nil && (!j.hasFailed(p) || j.awaitsReplacement(p)):
			continue
		case (j.hasFailed(p) || isFailure(outcome)) && j.countsAsFailure(p):
			// When a Job fails, the pods that it stops count as failed too.
			uncounted.Failed = append(uncounted.Failed, p.UID)
		}
		recorded = append(recorded, p)
	}
	status.UncountedTerminatedPods = uncounted
	return status, recorded
}

// awaitsReplacement reports whether a failed pod has yet to pass its index's count of failures on to the next pod.
func (j *progress) awaitsReplacement(p *pod.Pod) bool {
	index, _ := j.indexOf(p)
	return j.lastFailedPod[index] == p && !j.finished(index) && !j.namespaceTerminating
}

// withIndexes sets completedIndexes and failedIndexes.
func withIndexes(status batchv1.JobStatus, j *progress) batchv1.JobStatus {
	if indexed(j.Job) {
		status.Succeeded = int32(j.succeeded) // It fits, because it is at most spec.completions.
		status.CompletedIndexes = j.completedIndexes.String()
	}
	if j.Spec.BackoffLimitPerIndex != nil {
		status.FailedIndexes = new(j.failedIndexes.String())
	}
	return status
}

// withOutcome sets the outcome's condition, and then Complete or Failed. Only a Job without an outcome is marked as Suspended.
func withOutcome(status batchv1.JobStatus, o *observed, outcome *batchv1.JobCondition) batchv1.JobStatus {
	if outcome == nil {
		if o.suspended() {
			return withCondition(status, batchv1.JobSuspended, corev1.ConditionTrue, "JobSuspended", "Job suspended", o.now)
		}
		return status
	}
	status = withCondition(status, outcome.Type, corev1.ConditionTrue, outcome.Reason, outcome.Message, o.now)

	// Whoever sees Complete or Failed may assume that all pods have stopped and that the counts are final.
	if slices.ContainsFunc(o.pods, func(p *pod.Pod) bool { return !p.Finished() || tracked(p) }) {
		return status
	}
	if isFailure(outcome) {
		return withCondition(status, batchv1.JobFailed, corev1.ConditionTrue, outcome.Reason, outcome.Message, o.now)
	}
	status.CompletionTime = new(metav1.NewTime(o.now))
	if status.CompletionTime.Before(status.StartTime) { // An earlier leader's clock was ahead, and the API server would refuse that.
		status.CompletionTime = status.StartTime
	}
	return withCondition(status, batchv1.JobComplete, corev1.ConditionTrue, outcome.Reason, outcome.Message, o.now)
}

// withCondition leaves a condition as it is if it has that value already, so that its lastProbeTime causes no write.
func withCondition(
	status batchv1.JobStatus, kind batchv1.JobConditionType, value corev1.ConditionStatus, reason, message string, now time.Time,
) batchv1.JobStatus {
	if stored, _ := conditions.Find(status.Conditions, kind); stored.Status == value {
		return status
	}
	condition := batchv1.JobCondition{Type: kind, Status: value, Reason: reason, Message: message, LastProbeTime: metav1.NewTime(now)}
	status.Conditions = conditions.Set(status.Conditions, condition, now)
	return status
}
