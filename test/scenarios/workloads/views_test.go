package workloads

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

// A view reads one aspect of the cluster, in a form that is compared as text.
type view func() any

func (s space) podNames(app string) view { return func() any { return names(s.pods(app)) } }

func (s space) podIdentities(app string) view { return func() any { return identities(s.pods(app)) } }

func (s space) podCount(app string) view { return func() any { return len(s.pods(app)) } }

func (s space) jobNames(app string) view { return func() any { return names(s.jobs(app)) } }

func (s space) claimNames() any { return names(s.claims()) }

func (s space) activeRuns(cronJob string) view {
	return func() any {
		return words(s.cronJob(cronJob).Status.Active, func(r corev1.ObjectReference) string { return r.Name })
	}
}

// podImages is "name=image" for each ready pod.
func (s space) podImages(app string) view {
	return func() any {
		return words(where(s.pods(app), isServing), func(p corev1.Pod) string { return p.Name + "=" + imageOf(p) })
	}
}

// images has the image of each pod, ready or not.
func (s space) images(app string) view { return func() any { return words(s.pods(app), imageOf) } }

func (s space) nodes(app string) view { return func() any { return words(s.pods(app), nodeOf) } }

func (s space) indexes(app string) view {
	return func() any { return words(where(s.pods(app), isActive), indexOf) }
}

// sizes is "image=replicas" for each ReplicaSet.
func (s space) sizes(app string) view {
	return func() any {
		return words(s.replicaSets(app), func(rs appsv1.ReplicaSet) string {
			return fmt.Sprint(rs.Spec.Template.Spec.Containers[0].Image, "=", *rs.Spec.Replicas)
		})
	}
}

// history is "revision=image" for each ReplicaSet and ControllerRevision.
func (s space) history(app string) view {
	return func() any {
		return words(s.replicaSets(app), func(rs appsv1.ReplicaSet) string {
			return rs.Annotations[revisionAnnotation] + "=" + rs.Spec.Template.Spec.Containers[0].Image
		}) + words(s.revisions(app), func(r appsv1.ControllerRevision) string {
			var patch appsv1.DaemonSet
			lab.Must(s.T, json.Unmarshal(r.Data.Raw, &patch))
			return fmt.Sprint(r.Revision, "=", patch.Spec.Template.Spec.Containers[0].Image)
		})
	}
}

func (s space) deploymentCondition(name, condition string) view {
	return func() any { return conditions(s.deployment(name).Status.Conditions)[condition] }
}

func (s space) deploymentCounts(name string) view {
	return func() any {
		st := s.deployment(name).Status
		return fmt.Sprintf("replicas=%d updated=%d ready=%d available=%d unavailable=%d", st.Replicas, st.UpdatedReplicas, st.ReadyReplicas, st.AvailableReplicas, st.UnavailableReplicas)
	}
}

func (s space) statefulSetCounts(name string) view {
	return func() any {
		st := s.statefulSet(name).Status
		return fmt.Sprintf("replicas=%d current=%d updated=%d ready=%d available=%d", st.Replicas, st.CurrentReplicas, st.UpdatedReplicas, st.ReadyReplicas, st.AvailableReplicas)
	}
}

func (s space) daemonSetCounts(name string) view {
	return func() any {
		st := s.daemonSet(name).Status
		return fmt.Sprintf("desired=%d current=%d updated=%d ready=%d available=%d unavailable=%d misscheduled=%d", st.DesiredNumberScheduled,
			st.CurrentNumberScheduled, st.UpdatedNumberScheduled, st.NumberReady, st.NumberAvailable, st.NumberUnavailable, st.NumberMisscheduled)
	}
}

// jobState is the counts that are not zero, and "Type/Reason" for each true condition.
func (s space) jobState(name string) view {
	return func() any {
		st := s.job(name).Status
		counts := map[string]int32{"active": st.Active, "succeeded": st.Succeeded, "failed": st.Failed, "terminating": ptr.Deref(st.Terminating, 0)}
		maps.DeleteFunc(counts, func(_ string, n int32) bool { return n == 0 })
		return strings.TrimSpace(words(slices.Collect(maps.Keys(counts)), func(k string) string { return fmt.Sprint(k, "=", counts[k]) }) + " " +
			words(where(st.Conditions, func(c batchv1.JobCondition) bool { return c.Status == corev1.ConditionTrue }),
				func(c batchv1.JobCondition) string { return string(c.Type) + "/" + c.Reason }))
	}
}

func complete(succeeded int) string {
	return fmt.Sprintf("succeeded=%d Complete/CompletionsReached SuccessCriteriaMet/CompletionsReached", succeeded)
}

// tracked names the pods that carry the Job tracking finalizer.
func (s space) tracked() any {
	return words(where(s.pods(""), func(p corev1.Pod) bool { return slices.Contains(p.Finalizers, batchv1.JobTrackingFinalizer) }),
		func(p corev1.Pod) string { return p.Name })
}
