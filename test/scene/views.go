package scene

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
)

// PodNames names an app's pods, bar those that are terminating.
func (s Scene) PodNames(app string) View { return func() any { return Names(s.Pods(app)) } }

// PodIdentities is PodNames with UIDs.
func (s Scene) PodIdentities(app string) View { return func() any { return Identities(s.Pods(app)) } }

// PodCount counts an app's pods, whatever their state.
func (s Scene) PodCount(app string) View { return func() any { return len(s.Pods(app)) } }

// JobNames names an app's Jobs.
func (s Scene) JobNames(app string) View { return func() any { return Names(s.Jobs(app)) } }

// PVCNames is a View of the names of the PVCs.
func (s Scene) PVCNames() any { return Names(s.PVCs()) }

// ActiveRuns names the Jobs in a CronJob's status.active.
func (s Scene) ActiveRuns(cronJob string) View {
	return func() any {
		return Words(s.CronJob(cronJob).Status.Active, func(r corev1.ObjectReference) string { return r.Name })
	}
}

// ReadyPodImages is "name=image" for each ready pod.
func (s Scene) ReadyPodImages(app string) View {
	return func() any {
		return Words(Where(s.Pods(app), IsServing), func(p corev1.Pod) string { return p.Name + "=" + ImageOf(p) })
	}
}

// PodImages has the image of each pod, ready or not.
func (s Scene) PodImages(app string) View { return func() any { return Words(s.Pods(app), ImageOf) } }

// PodNodes has the node of each of an app's pods.
func (s Scene) PodNodes(app string) View { return func() any { return Words(s.Pods(app), NodeOf) } }

// ActiveIndexes has the completion index of each of an app's active pods.
func (s Scene) ActiveIndexes(app string) View {
	return func() any { return Words(Where(s.Pods(app), IsActive), IndexOf) }
}

// ReplicaSetSizes is "image=replicas" for each ReplicaSet.
func (s Scene) ReplicaSetSizes(app string) View {
	return func() any {
		return Words(s.ReplicaSets(app), func(rs appsv1.ReplicaSet) string {
			return fmt.Sprint(rs.Spec.Template.Spec.Containers[0].Image, "=", *rs.Spec.Replicas)
		})
	}
}

// History is "revision=image" for each ReplicaSet and ControllerRevision.
func (s Scene) History(app string) View {
	return func() any {
		return Words(s.ReplicaSets(app), func(rs appsv1.ReplicaSet) string {
			return rs.Annotations[RevisionAnnotation] + "=" + rs.Spec.Template.Spec.Containers[0].Image
		}) + Words(s.Revisions(app), func(r appsv1.ControllerRevision) string {
			var patch appsv1.DaemonSet
			lab.Must(s.T, json.Unmarshal(r.Data.Raw, &patch))
			return fmt.Sprint(r.Revision, "=", patch.Spec.Template.Spec.Containers[0].Image)
		})
	}
}

// DeploymentCondition is "Status/Reason" for a condition of a Deployment.
func (s Scene) DeploymentCondition(name, condition string) View {
	return func() any { return Conditions(s.Deployment(name).Status.Conditions)[condition] }
}

// DeploymentCounts has the numbers in a Deployment's status.
func (s Scene) DeploymentCounts(name string) View {
	return func() any {
		st := s.Deployment(name).Status
		return fmt.Sprintf("replicas=%d updated=%d ready=%d available=%d unavailable=%d", st.Replicas, st.UpdatedReplicas,
			st.ReadyReplicas, st.AvailableReplicas, st.UnavailableReplicas)
	}
}

// StatefulSetCounts has the numbers in a StatefulSet's status.
func (s Scene) StatefulSetCounts(name string) View {
	return func() any {
		st := s.StatefulSet(name).Status
		return fmt.Sprintf("replicas=%d current=%d updated=%d ready=%d available=%d", st.Replicas, st.CurrentReplicas, st.UpdatedReplicas,
			st.ReadyReplicas, st.AvailableReplicas)
	}
}

// DaemonSetCounts has the numbers in a DaemonSet's status.
func (s Scene) DaemonSetCounts(name string) View {
	return func() any {
		st := s.DaemonSet(name).Status
		return fmt.Sprintf("desired=%d current=%d updated=%d ready=%d available=%d unavailable=%d misscheduled=%d", st.DesiredNumberScheduled,
			st.CurrentNumberScheduled, st.UpdatedNumberScheduled, st.NumberReady, st.NumberAvailable, st.NumberUnavailable, st.NumberMisscheduled)
	}
}

// JobState is the counts that are not zero, and "Type/Reason" for each true condition.
func (s Scene) JobState(name string) View {
	return func() any {
		st := s.Job(name).Status
		counts := map[string]int32{"active": st.Active, "succeeded": st.Succeeded, "failed": st.Failed,
			"terminating": ptr.Deref(st.Terminating, 0)}
		maps.DeleteFunc(counts, func(_ string, n int32) bool { return n == 0 })
		return strings.TrimSpace(Words(slices.Collect(maps.Keys(counts)), func(k string) string { return fmt.Sprint(k, "=", counts[k]) }) + " " +
			Words(Where(st.Conditions, func(c batchv1.JobCondition) bool { return c.Status == corev1.ConditionTrue }),
				func(c batchv1.JobCondition) string { return string(c.Type) + "/" + c.Reason }))
	}
}

// JobComplete is the JobState of a Job that has completed.
func JobComplete(succeeded int) string {
	return fmt.Sprintf("succeeded=%d Complete/CompletionsReached SuccessCriteriaMet/CompletionsReached", succeeded)
}

// TrackedPods names the pods that carry the Job tracking finalizer.
func (s Scene) TrackedPods() any {
	return Words(Where(s.Pods(""), func(p corev1.Pod) bool { return slices.Contains(p.Finalizers, batchv1.JobTrackingFinalizer) }),
		func(p corev1.Pod) string { return p.Name })
}

// HasPods is a check on the number of an app's pods, whatever their state.
func (s Scene) HasPods(app string, want int) func() error {
	return func() error {
		n := len(s.Pods(app))
		return lab.Want(n == want, "%d pods of %s", n, app)
	}
}
