package torture

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/torture/witness"
)

// followers matches the kinds that reflect the pods of a workload.
const followers = `Endpoint|PodDisruptionBudget|ResourceQuota`

const progressReason = `^Deployment \S+ \.status\.conditions\[Progressing\]\.reason: `

// workloadPartings are the deliberate differences of the loops that make pods and Jobs.
var workloadPartings = []parting{
	{
		why: "upstream makes a revision again for a StatefulSet that is being deleted",
		when: func(s situation) bool {
			set := sole[*appsv1.StatefulSet](s.there)
			return set != nil && set.DeletionTimestamp != nil
		},
		fields: regexp.MustCompile(`^(ControllerRevision |StatefulSet \S+ \.status\.current(Revision|Replicas))`),
	},
	{
		why: "minikcm does not change the owners of a PVC that is being deleted",
		when: func(s situation) bool {
			return len(witness.All(s.here, func(c *corev1.PersistentVolumeClaim) bool { return c.DeletionTimestamp != nil })) > 0
		},
		fields:   regexp.MustCompile(`^PersistentVolumeClaim (data|logs)-app\S* \.metadata\.ownerReferences`),
		harmless: true,
	},
	{
		why:    "upstream's Indexed Job may not create the pods of higher indexes while one is refused",
		when:   func(s situation) bool { return s.refusing == "create pod 1" && sole[*batchv1.Job](s.here) != nil },
		fields: regexp.MustCompile(`^(Pod app|Job|` + followers + `)`),
	},
	{
		why: "upstream's Recreate Deployment reports its last rollout as complete until the old pods have gone",
		when: func(s situation) bool {
			d := sole[*appsv1.Deployment](s.there)
			return d != nil && d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType && len(pods(s.there, awaitsKubelet)) > 0
		},
		fields:   regexp.MustCompile(progressReason + `(NewReplicaSetAvailable|ReplicaSetUpdated)$`),
		harmless: true,
	},
	{
		why: "upstream leaves a Job that ends as it is resumed marked as suspended",
		when: func(s situation) bool {
			job := sole[*batchv1.Job](s.there)
			return job != nil && !ptr.Deref(job.Spec.Suspend, false) && hasOutcome(job)
		},
		fields:   regexp.MustCompile(`^Job \S+ \.status\.conditions\[Suspended\]`),
		harmless: true,
	},
	{
		why: "upstream's DaemonSet replaces no pod while the pod of one node is refused",
		when: func(s situation) bool {
			return strings.HasPrefix(s.refusing, "create pod") && sole[*appsv1.DaemonSet](s.here) != nil
		},
		fields: regexp.MustCompile(`^(Pod app|DaemonSet|` + followers + `)`),
	},
	{
		why:    "upstream keeps creating a StatefulSet's pod whose name is taken, and each try is charged to the quota",
		when:   func(s situation) bool { return len(pods(s.here, squats)) > 0 },
		fields: regexp.MustCompile(`^ResourceQuota .*\.used\.(count/)?pods:`),
	},
	{
		why: "minikcm applies the retention policy to the claims of a halted StatefulSet",
		when: func(s situation) bool {
			return len(witness.All(s.here, func(set *appsv1.StatefulSet) bool {
				return set.Status.AvailableReplicas != *set.Spec.Replicas || set.Status.Replicas != *set.Spec.Replicas
			})) > 0
		},
		fields: regexp.MustCompile(`^PersistentVolumeClaim (data|logs)-app\S*-\d+ \.metadata\.ownerReferences`),
	},
	{
		why: "upstream gives up a Parallel StatefulSet's later pods at a name that is taken",
		when: func(s situation) bool {
			set := sole[*appsv1.StatefulSet](s.here)
			isPassed := func(squatter *corev1.Pod) bool {
				return len(pods(s.here, func(p *corev1.Pod) bool { return p.Spec.Hostname > squatter.Name && !squats(p) })) > 0
			}
			return set != nil && set.Spec.PodManagementPolicy == appsv1.ParallelPodManagement &&
				slices.ContainsFunc(pods(s.here, squats), isPassed)
		},
		fields: regexp.MustCompile(`^(Pod app-\d|StatefulSet|PersistentVolume|VolumeAttachment|Node|` + followers + `)`),
	},
	{
		why: "upstream takes an earlier DaemonSet's pods for up to date if their template generation is the same",
		when: func(s situation) bool {
			set, revisions := sole[*appsv1.DaemonSet](s.there), witness.All[*appsv1.ControllerRevision](s.there)
			if set == nil || len(revisions) == 0 {
				return false
			}
			const hash = appsv1.DefaultDaemonSetUniqueLabelKey
			newest := slices.MaxFunc(revisions, func(a, b *appsv1.ControllerRevision) int { return cmp.Compare(a.Revision, b.Revision) })
			return len(pods(s.there, func(p *corev1.Pod) bool {
				return p.CreationTimestamp.Before(&set.CreationTimestamp) && p.Labels[hash] != newest.Labels[hash] &&
					p.Labels["pod-template-generation"] == set.Annotations[appsv1.DeprecatedTemplateGeneration]
			})) > 0
		},
		fields: regexp.MustCompile(`^(Pod|DaemonSet|ControllerRevision|` + followers + `)`),
	},
	{
		why: "upstream writes no status for a Deployment while the update of one of its ReplicaSets is refused",
		when: func(s situation) bool {
			return s.refusing == "update ReplicaSet of v1" && sole[*appsv1.Deployment](s.here) != nil
		},
		fields: regexp.MustCompile(`^Deployment \S+ \.status\.(conditions|\w*[rR]eplicas)`),
	},
	{
		why:      "upstream's Deployment reports only the refusal while its new ReplicaSet is refused",
		when:     func(s situation) bool { return s.refusing == "create ReplicaSet of v2" },
		fields:   regexp.MustCompile(`^Deployment \S+ \.status\.(conditions\[(Available|ReplicaFailure)|\w*[rR]eplicas)`),
		harmless: true,
	},
	{
		why: "upstream scales a Recreate Deployment's old ReplicaSet up before it scales it to zero",
		when: func(s situation) bool {
			d := sole[*appsv1.Deployment](s.there)
			if d == nil || d.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType {
				return false
			}
			_, rescaled := s.played[len(s.played)-1].Set["spec.replicas"]
			return rescaled && len(pods(s.there, living)) == len(pods(s.here, living)) && len(pods(s.there)) > len(pods(s.here))
		},
		fields: regexp.MustCompile(`^(Pod app|ResourceQuota|(Deployment|ReplicaSet) \S+ \.status\.terminatingReplicas)`),
	},
	{
		why: "upstream stops trimming a history at a revision whose deletion is refused",
		when: func(s situation) bool {
			history := func(v view) int {
				return len(witness.All[*appsv1.ReplicaSet](v)) + len(witness.All[*appsv1.ControllerRevision](v))
			}
			return (s.refusing == "delete revision of v1" || s.refusing == "delete ReplicaSet of v1") && history(s.here) < history(s.there)
		},
		fields: regexp.MustCompile(`^((ControllerRevision|ReplicaSet) \S+\((v2|v3|lab/never-ready)\) |ResourceQuota .*count/replicasets)`),
	},
	{
		why: "upstream gives up a Parallel StatefulSet's later pods at one that is refused",
		when: func(s situation) bool {
			set := sole[*appsv1.StatefulSet](s.here)
			return set != nil && set.Spec.PodManagementPolicy == appsv1.ParallelPodManagement &&
				(s.refusing == "create pod 1" || s.refusing == "create claim 1") && len(pods(s.here, living)) > len(pods(s.there, living))
		},
		fields: regexp.MustCompile(`^((Pod |PersistentVolumeClaim \w+-)app\S*-[2-9] |StatefulSet \S+ \.status|` + followers + `)`),
	},
	{
		why:      "upstream's Job does not count a pod as ready whose deletion is refused",
		when:     func(s situation) bool { return s.refusing == "delete pod 1" },
		fields:   regexp.MustCompile(`^Job \S+ \.status\.ready:`),
		harmless: true,
	},
	{
		why: "upstream does not apply the retention policy to the PVCs behind one whose update is refused",
		when: func(s situation) bool {
			owners := map[int]bool{} // minikcm must have treated all the others alike.
			isOther := func(p *corev1.Pod) bool { return p.Spec.Hostname == p.Name && !strings.HasSuffix(p.Name, "-1") }
			for _, p := range pods(s.here, isOther) {
				for _, c := range witness.All(s.here, func(c *corev1.PersistentVolumeClaim) bool { return c.Name == "data-"+p.Name }) {
					owners[len(c.OwnerReferences)] = true
				}
			}
			return s.refusing == "update claim 1" && len(owners) == 1
		},
		fields: regexp.MustCompile(`^PersistentVolumeClaim (data|logs)-app\S*-[2-9] \.metadata\.ownerReferences`),
	},
	{
		why: "upstream gives a Job no outcome while the deletion of one of its pods is refused",
		when: func(s situation) bool {
			here, there := sole[*batchv1.Job](s.here), sole[*batchv1.Job](s.there)
			return s.refusing == "delete pod 1" && here != nil && there != nil && hasOutcome(here) && !hasOutcome(there)
		},
		fields: regexp.MustCompile(`^(Job \S+ \.status|Pod app\S+ \.metadata\.finalizers)`),
	},
	{
		why: "upstream writes no status for a paused Deployment while the trimming of its history is refused",
		when: func(s situation) bool {
			d := sole[*appsv1.Deployment](s.there)
			return s.refusing == "delete ReplicaSet of v1" && d != nil && d.Spec.Paused
		},
		fields: regexp.MustCompile(`^Deployment \S+ \.status`),
	},
	{
		why: "upstream's DaemonSet updates no node while the deletion of a finished or misplaced pod is refused",
		when: func(s situation) bool {
			here, there := sole[*appsv1.DaemonSet](s.here), sole[*appsv1.DaemonSet](s.there)
			if s.refusing != "delete pod on node a" || here == nil || there == nil {
				return false
			}
			finished := len(pods(s.there, daemonOnA, func(p *corev1.Pod) bool { return !witness.Running(p) })) > 0
			isAhead := here.Status.UpdatedNumberScheduled > there.Status.UpdatedNumberScheduled ||
				len(pods(s.here, living)) != len(pods(s.there, living))
			return isAhead && (finished || there.Status.NumberMisscheduled > 0 || here.Status.NumberMisscheduled > 0)
		},
		fields: regexp.MustCompile(`^(Pod app|DaemonSet \S+ \.status|ControllerRevision |` + followers + `)`),
	},
	{
		why: "upstream deletes none of a StatefulSet's lower pods while the deletion of one is refused",
		when: func(s situation) bool {
			set := sole[*appsv1.StatefulSet](s.here)
			if s.refusing != "delete pod 1" || set == nil {
				return false
			}
			rule := ptr.Deref(set.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
			updatesSeveral := rule.MaxUnavailable != nil && rule.MaxUnavailable.String() != "1"
			dropsFirst := *set.Spec.Replicas == 0 || set.Spec.Ordinals != nil && set.Spec.Ordinals.Start > 0
			firstIsDown := len(pods(s.there, func(p *corev1.Pod) bool { return p.Name == set.Name+"-0" && !lab.PodReady(p) })) > 0
			return updatesSeveral || (dropsFirst || firstIsDown) && set.Spec.PodManagementPolicy == appsv1.ParallelPodManagement
		},
		fields: regexp.MustCompile(`^((Pod |PersistentVolumeClaim \w+-)app\S*-0 |StatefulSet \S+ \.status|` + followers + `)`),
	},
	{
		why: "minikcm records no more progress for a Job that is being deleted",
		when: func(s situation) bool {
			here, there := sole[*batchv1.Job](s.here), sole[*batchv1.Job](s.there)
			if here == nil || there == nil || here.DeletionTimestamp == nil {
				return false
			}
			return !hasOutcome(here) && hasOutcome(there) || here.Status.StartTime == nil && there.Status.StartTime != nil ||
				finishedPods(here) < finishedPods(there)
		},
		fields: regexp.MustCompile(`^Job \S+ \.status`),
	},
	{
		why: "upstream cannot name the revision of a DaemonSet whose own name is the longest",
		when: func(s situation) bool {
			set := sole[*appsv1.DaemonSet](s.there)
			return set != nil && len(set.Name) == validation.DNS1123SubdomainMaxLength && set.Status.ObservedGeneration == 0
		},
		fields: regexp.MustCompile(`^(Pod |DaemonSet \S+ \.status|ControllerRevision |` + followers + `)`),
	},
	{
		why: "upstream's StatefulSet halts at an adopted pod that lacks one of its volumes",
		when: func(s situation) bool {
			set := sole[*appsv1.StatefulSet](s.there)
			lacksVolume := func(p *corev1.Pod) bool {
				return metav1.IsControlledBy(p, set) && len(witness.Claims(p)) < len(set.Spec.VolumeClaimTemplates)
			}
			return set != nil && len(pods(s.there, lacksVolume)) > 0
		},
		fields: regexp.MustCompile(`^(Pod app|PersistentVolumeClaim \w+-app|StatefulSet \S+ \.status|ControllerRevision |` + followers + `)`),
	},
	{
		why: "upstream writes no status for a StatefulSet whose orphan deletion is held up",
		when: func(s situation) bool {
			set := sole[*appsv1.StatefulSet](s.there)
			return set != nil && s.refusing != "" && slices.Contains(set.Finalizers, metav1.FinalizerOrphanDependents)
		},
		fields: regexp.MustCompile(`^StatefulSet \S+ \.status\.\w*[rR]eplicas`),
	},
	{
		why: "upstream creates the PVCs of a StatefulSet's pod whose name is still taken",
		when: func(s situation) bool {
			set := sole[*appsv1.StatefulSet](s.here)
			holdsName := func(p *corev1.Pod) bool { return p.Spec.Hostname == p.Name && !metav1.IsControlledBy(p, set) }
			claims := func(v view) int { return len(witness.All[*corev1.PersistentVolumeClaim](v)) }
			return set != nil && len(pods(s.here, holdsName)) > 0 && claims(s.here) < claims(s.there)
		},
		fields: regexp.MustCompile(`^(PersistentVolumeClaim \w+-app|ResourceQuota)`),
	},
	{
		why: "upstream cannot finish a Job that fails while it is suspended, for want of a startTime",
		when: func(s situation) bool {
			job := sole[*batchv1.Job](s.there)
			if job == nil || !ptr.Deref(job.Spec.Suspend, false) || job.Status.StartTime != nil || !hasOutcome(job) {
				return false
			}
			ours := sole[*batchv1.Job](s.here)
			hasExpired := ours == nil && ptr.Deref(job.Spec.TTLSecondsAfterFinished, 1) == 0
			return ptr.Deref(job.Spec.Completions, 1) > 0 && (hasExpired || ours != nil && ours.Status.StartTime != nil)
		},
		fields: regexp.MustCompile(`^(Job |Pod app|` + followers + `)`),
	},
	{
		why:    "upstream may not find the missed run of a schedule whose gaps are uneven",
		when:   missesUnevenRun,
		fields: regexp.MustCompile(`^(CronJob \S+ \.status|Job |Pod app|` + followers + `)`),
	},
}

// missesUnevenRun reports whether only minikcm has started the latest run that is due,
// and that run is longer ago than the gap between the first two that were missed.
func missesUnevenRun(s situation) bool {
	here, there := sole[*batchv1.CronJob](s.here), sole[*batchv1.CronJob](s.there)
	if here == nil || there == nil || !there.Status.LastScheduleTime.Before(here.Status.LastScheduleTime) {
		return false
	}
	schedule, err := cron.ParseStandard("TZ=" + ptr.Deref(there.Spec.TimeZone, "Local") + " " + there.Spec.Schedule)
	if err != nil {
		return false
	}
	now, since, started := time.Now(), there.Status.LastScheduleTime.Time, here.Status.LastScheduleTime.Time
	if deadline := there.Spec.StartingDeadlineSeconds; deadline != nil && now.Unix()-since.Unix() > *deadline {
		since = time.Unix(now.Unix()-*deadline, 0)
	}
	first := schedule.Next(since)
	isLatest := schedule.Next(started.Add(-time.Second)).Equal(started) && schedule.Next(started).After(now)
	return isLatest && started.After(first) && now.Sub(started) > schedule.Next(first).Sub(first)
}

func daemonOnA(p *corev1.Pod) bool {
	return strings.HasSuffix(p.Spec.NodeName, "-a") && p.Labels["pod-template-generation"] != ""
}

func finishedPods(job *batchv1.Job) int {
	uncounted := ptr.Deref(job.Status.UncountedTerminatedPods, batchv1.UncountedTerminatedPods{})
	return int(job.Status.Succeeded+job.Status.Failed) + len(uncounted.Succeeded) + len(uncounted.Failed)
}

func hasOutcome(job *batchv1.Job) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == batchv1.JobFailureTarget || c.Type == batchv1.JobSuccessCriteriaMet
	})
}

// squats reports whether a pod has left its StatefulSet, and still holds the name.
func squats(p *corev1.Pod) bool { return p.Spec.Hostname != "" && p.Labels["app"] == "stray" }
