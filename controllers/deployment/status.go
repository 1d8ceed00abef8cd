package deployment

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/conditions"
	"github.com/minikcm/minikcm/loop"
)

// The reasons of the Progressing condition.
const (
	reasonCreated     = "NewReplicaSetCreated"
	reasonCreateError = "ReplicaSetCreateError"
	reasonFound       = "FoundNewReplicaSet"
	reasonUpdated     = "ReplicaSetUpdated"
	reasonDone        = "NewReplicaSetAvailable"
	reasonTimedOut    = "ProgressDeadlineExceeded"
	reasonPaused      = "DeploymentPaused"
	reasonResumed     = "DeploymentResumed"
)

// status returns the Deployment's status, and the time at which the rollout will have stalled, if there is one.
func (r *rollout) status(now time.Time) (status appsv1.DeploymentStatus, deadline time.Time) {
	status = r.counts()
	status.CollisionCount = r.Status.CollisionCount
	if r.collided {
		status.CollisionCount = new(ptr.Deref(status.CollisionCount, 0) + 1)
	}
	c := &conditionList{slices.Clone(r.Status.Conditions), metav1.NewTime(now).Rfc3339Copy()}
	if minAvailable, _ := r.bounds(); int(status.AvailableReplicas) >= minAvailable {
		c.set(appsv1.DeploymentAvailable, corev1.ConditionTrue, "MinimumReplicasAvailable", "Deployment has minimum availability.")
	} else {
		c.set(appsv1.DeploymentAvailable, corev1.ConditionFalse, "MinimumReplicasUnavailable", "Deployment does not have minimum availability.")
	}
	if seconds := ptr.Deref(r.Spec.ProgressDeadlineSeconds, math.MaxInt32); seconds != math.MaxInt32 {
		deadline = r.setProgressing(c, &status, time.Duration(seconds)*time.Second)
	} else if !r.halted() { // As with upstream, a paused Deployment keeps the condition until it is resumed.
		c.remove(appsv1.DeploymentProgressing)
	}
	if failure := r.replicaFailure(); failure != nil {
		c.set(appsv1.DeploymentReplicaFailure, failure.Status, failure.Reason, failure.Message)
	} else {
		c.remove(appsv1.DeploymentReplicaFailure)
	}
	status.Conditions = c.list
	return status, deadline
}

func (r *rollout) counts() appsv1.DeploymentStatus {
	status := appsv1.DeploymentStatus{ObservedGeneration: r.Generation}
	if r.stuck { // kubectl rollout status must not take an edit for done that has not reached the ReplicaSets.
		status.ObservedGeneration = r.Status.ObservedGeneration
	}
	all := r.all()
	// An API server that lacks terminatingReplicas drops it, and the loop would then write it for ever.
	// So with no ReplicaSet to go by, it is sent only if the server has kept it, or along with another change.
	changes := r.Status.ObservedGeneration != status.ObservedGeneration
	if len(all) == 0 && r.countsTerminating && (r.Status.TerminatingReplicas != nil || changes) {
		status.TerminatingReplicas = new(int32(0))
	}
	for _, rs := range all {
		status.Replicas += rs.Status.Replicas
		status.ReadyReplicas += rs.Status.ReadyReplicas
		status.AvailableReplicas += rs.Status.AvailableReplicas
		if terminating := rs.Status.TerminatingReplicas; terminating != nil { // It is nil where the API server drops the field.
			status.TerminatingReplicas = new(ptr.Deref(status.TerminatingReplicas, 0) + *terminating)
		}
	}
	if r.current != nil {
		status.UpdatedReplicas = r.current.Status.Replicas
	}
	status.UnavailableReplicas = int32(min(max(totalSize(all)-int(status.AvailableReplicas), 0), math.MaxInt32))
	return status
}

// setProgressing sets the Progressing condition, whose lastUpdateTime is when the rollout last moved.
func (r *rollout) setProgressing(c *conditionList, status *appsv1.DeploymentStatus, allowed time.Duration) (deadline time.Time) {
	const progressing = appsv1.DeploymentProgressing
	subject := fmt.Sprintf("Deployment %q", r.Name)
	if r.current != nil {
		subject = fmt.Sprintf("ReplicaSet %q", r.current.Name)
	}
	was := c.get(progressing)
	switch {
	case r.Spec.Paused && !loop.Terminating(r.Deployment) && was.Reason != reasonTimedOut:
		c.set(progressing, corev1.ConditionUnknown, reasonPaused, "Deployment is paused")
		return time.Time{}
	case r.halted():
		return time.Time{}
	case r.refusal != "":
		c.set(progressing, corev1.ConditionFalse, reasonCreateError, r.refusal)
		return time.Time{}
	case was.Reason == reasonDone && r.current == nil && len(r.old) > 0: // Recreate has begun to wait for the old pods.
		c.renew(progressing, corev1.ConditionTrue, reasonUpdated, subject+" is progressing.")
	case was.Reason == reasonDone && status.Replicas == status.UpdatedReplicas && !r.created && !r.isOfEarlierRevision(was):
		return time.Time{} // Pods that become unready after a rollout do not reopen it.
	case r.current != nil && complete(r.Deployment, status):
		c.renew(progressing, corev1.ConditionTrue, reasonDone, subject+" has successfully progressed.")
	case r.created:
		c.renew(progressing, corev1.ConditionTrue, reasonCreated, fmt.Sprintf("Created new replica set %q", r.current.Name))
	case moved(&r.Status, status):
		c.renew(progressing, corev1.ConditionTrue, reasonUpdated, subject+" is progressing.")
	case was.Reason == reasonPaused:
		c.set(progressing, corev1.ConditionUnknown, reasonResumed, "Deployment is resumed")
	case r.isOfEarlierRevision(was) || r.current != nil && (was.Type == "" || was.Reason == reasonCreateError):
		c.renew(progressing, corev1.ConditionTrue, reasonFound, fmt.Sprintf("Found new replica set %q", r.current.Name))
	}
	is := c.get(progressing)
	if is.Type == "" || is.Reason == reasonDone || is.Reason == reasonTimedOut {
		return time.Time{}
	}
	// The stored time was rounded down, so a second more keeps the timeout from coming early.
	deadline = is.LastUpdateTime.Add(allowed + time.Second)
	if c.now.Time.Before(deadline) {
		return deadline
	}
	c.set(progressing, corev1.ConditionFalse, reasonTimedOut, subject+" has timed out progressing.")
	return time.Time{}
}

// isOfEarlierRevision reports whether the stored condition is about an earlier revision. That is so after a rollback,
// and if a manager has stopped between creating a ReplicaSet and saying so.
// The annotation alone proves nothing, since applying an exported manifest puts an old value back.
func (r *rollout) isOfEarlierRevision(was appsv1.DeploymentCondition) bool {
	if r.current == nil || strings.Contains(was.Message, strconv.Quote(r.current.Name)) {
		return false
	}
	reported, actual := r.Annotations[revisionKey], r.current.Annotations[revisionKey]
	return reported != "" && actual != "" && reported != actual
}

func complete(d *appsv1.Deployment, s *appsv1.DeploymentStatus) bool {
	want := ptr.Deref(d.Spec.Replicas, 1)
	return s.Replicas == want && s.UpdatedReplicas == want && s.AvailableReplicas == want
}

func moved(from, to *appsv1.DeploymentStatus) bool {
	return to.UpdatedReplicas > from.UpdatedReplicas || to.Replicas-to.UpdatedReplicas < from.Replicas-from.UpdatedReplicas ||
		to.ReadyReplicas > from.ReadyReplicas || to.AvailableReplicas > from.AvailableReplicas
}

// replicaFailure returns the ReplicaFailure condition of the current ReplicaSet, or else of the newest that has one, or nil.
func (r *rollout) replicaFailure() *appsv1.ReplicaSetCondition {
	for _, rs := range slices.Backward(r.all()) {
		if failure, ok := conditions.Find(rs.Status.Conditions, appsv1.ReplicaSetReplicaFailure); ok {
			return &failure
		}
	}
	return nil
}

// conditionList edits a Deployment's conditions at one moment. Unlike other kinds, they have a lastUpdateTime.
type conditionList struct {
	list []appsv1.DeploymentCondition
	now  metav1.Time
}

func (c *conditionList) get(kind appsv1.DeploymentConditionType) appsv1.DeploymentCondition {
	condition, _ := conditions.Find(c.list, kind)
	return condition
}

// set leaves a condition as it is unless its status or reason changes.
func (c *conditionList) set(kind appsv1.DeploymentConditionType, status corev1.ConditionStatus, reason, message string) {
	if was := c.get(kind); was.Status != status || was.Reason != reason {
		c.renew(kind, status, reason, message)
	}
}

// renew writes a condition with a new lastUpdateTime, and moves it to the end of the list.
func (c *conditionList) renew(kind appsv1.DeploymentConditionType, status corev1.ConditionStatus, reason, message string) {
	since := c.now
	if was := c.get(kind); was.Status == status {
		since = was.LastTransitionTime
	}
	c.remove(kind)
	c.list = append(c.list, appsv1.DeploymentCondition{
		Type: kind, Status: status, Reason: reason, Message: message, LastUpdateTime: c.now, LastTransitionTime: since,
	})
}

func (c *conditionList) remove(kind appsv1.DeploymentConditionType) {
	c.list = conditions.Remove(c.list, kind)
}

// interim reports whether a status only has other counts, in the midst of a rollout.
func interim(stored, next *appsv1.DeploymentStatus) bool {
	rolling := next.UpdatedReplicas < next.Replicas
	sameNews := func(a, b appsv1.DeploymentCondition) bool {
		return a.Type == b.Type && a.Status == b.Status && a.Reason == b.Reason && a.Message == b.Message
	}
	return rolling && next.ObservedGeneration == stored.ObservedGeneration && ptr.Equal(next.CollisionCount, stored.CollisionCount) &&
		slices.EqualFunc(next.Conditions, stored.Conditions, sameNews)
}
