package torture

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/scene"
	"github.com/minikcm/minikcm/test/torture/witness"
)

// A parting is a state in which the managers may differ in some fields. docs/compatibility.md lists each.
// Later actions could widen such a difference, so a user who meets one stops there, unless it is harmless.
type parting struct {
	why      string
	when     func(situation) bool
	fields   *regexp.Regexp
	harmless bool
}

// A situation is what a parting has to go by.
type situation struct {
	here, there view // minikcm's cluster and upstream's
	played      sequence
	refusing    string // the refusal that is in force, if it has struck in either
}

func situate(want, got *side, played sequence) situation {
	return situation{got.view(), want.view(), played, cmp.Or(want.webhook.refusing(want.name), got.webhook.refusing(got.name))}
}

// took reports whether the user has taken such an action.
func (s situation) took(such func(action) bool) bool { return slices.ContainsFunc(s.played, such) }

func always(situation) bool { return true }

var partings = []parting{
	{
		why: "upstream makes a revision again for a StatefulSet that is being deleted",
		when: func(s situation) bool {
			set := sole[*appsv1.StatefulSet](s.there)
			return set != nil && set.DeletionTimestamp != nil
		},
		fields: regexp.MustCompile(`^ControllerRevision `),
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
		fields: regexp.MustCompile(`^(Pod app|Job|Endpoint|PodDisruptionBudget|ResourceQuota)`),
	},
	{
		why: "upstream's Recreate Deployment reports its last rollout as complete until the old pods have gone",
		when: func(s situation) bool {
			d := sole[*appsv1.Deployment](s.there)
			return d != nil && d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType && len(pods(s.there, awaitsKubelet)) > 0
		},
		fields:   regexp.MustCompile(`^Deployment \S+ \.status\.conditions\[Progressing\]\.reason: (NewReplicaSetAvailable|ReplicaSetUpdated)$`),
		harmless: true,
	},
	{
		why: "upstream does not recount a quota when its scope selector is edited",
		when: func(s situation) bool {
			return s.took(func(a action) bool { return a.Set["spec.scopeSelector"] != "" })
		},
		fields: regexp.MustCompile(`^ResourceQuota scoped \.status\.used`),
	},
	{
		why: "minikcm's new Service adopts the slices that its namesake has orphaned",
		when: func(s situation) bool {
			return s.took(func(a action) bool { return a.To == service.name && a.Cascade == scene.Orphan })
		},
		fields:   regexp.MustCompile(`^EndpointSlice \S+ \.metadata\.ownerReferences`),
		harmless: true,
	},
	{
		why: "either manager undoes an edit of its own Endpoints only when something wakes their Service",
		when: func(s situation) bool {
			selecting := witness.All(s.here, func(svc *corev1.Service) bool { return svc.Name == "manual" && svc.Spec.Selector != nil })
			return len(selecting) > 0 && s.took(func(a action) bool { return a.To == "Endpoints" })
		},
		fields: regexp.MustCompile(`^Endpoints manual `),
	},
	{
		why:      "which step of a rollout its Progressing condition names depends on how the changes fell into passes",
		when:     always,
		fields:   regexp.MustCompile(`^Deployment \S+ \.status\.conditions\[Progressing\]\.reason: (NewReplicaSetCreated|FoundNewReplicaSet|ReplicaSetUpdated)$`),
		harmless: true,
	},
	{
		why: "upstream leaves a Job that ends as it is resumed marked as suspended",
		when: func(s situation) bool {
			job := sole[*batchv1.Job](s.there)
			return job != nil && !ptr.Deref(job.Spec.Suspend, false) && slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
				return c.Type == batchv1.JobFailureTarget || c.Type == batchv1.JobSuccessCriteriaMet
			})
		},
		fields:   regexp.MustCompile(`^Job \S+ \.status\.conditions\[Suspended\]`),
		harmless: true,
	},
	{
		why:      "upstream's slices miss a change that only adds or removes a label with an empty value",
		when:     always,
		fields:   regexp.MustCompile(`^EndpointSlice \S+ \.metadata\.labels\.Tier: $`),
		harmless: true,
	},
	{
		why:    "upstream creates none of a pod's later ephemeral PVCs while one is refused",
		when:   func(s situation) bool { return s.refusing == "create scratch claim" },
		fields: regexp.MustCompile(`^(PersistentVolumeClaim \S+-more |ResourceQuota)`),
	},
	{
		why: "minikcm finds that an owner is gone also if the reference names a version that is not served",
		when: func(s situation) bool {
			return len(witness.All(s.there, func(c *corev1.ConfigMap) bool {
				return len(c.OwnerReferences) > 0 && c.OwnerReferences[0].APIVersion == "apps/v9"
			})) > 0
		},
		fields: regexp.MustCompile(`^(ConfigMap dependent |ResourceQuota)`),
	},
	{
		why: "either manager may remove any of the pods that rank the same, and only one of them had a second address",
		when: func(s situation) bool {
			dualStack := func(p *corev1.Pod) bool { return len(p.Status.PodIPs) > 1 && living(p) }
			return s.took(func(a action) bool { return a.Do == giveIPv6 }) && len(pods(s.here, dualStack)) != len(pods(s.there, dualStack))
		},
		fields: regexp.MustCompile(`^(Pod \S+ \.status\.podIPs|Endpoint)`),
	},
	{
		why: "upstream's DaemonSet replaces no pod while the pod of one node is refused",
		when: func(s situation) bool {
			return strings.HasPrefix(s.refusing, "create pod") && sole[*appsv1.DaemonSet](s.here) != nil
		},
		fields: regexp.MustCompile(`^(Pod app|DaemonSet|Endpoint|PodDisruptionBudget|ResourceQuota)`),
	},
	{
		why: "a budget that cannot be worked out keeps the figures of the last moment at which it could",
		when: func(s situation) bool {
			return len(witness.All(s.here, func(b *policyv1.PodDisruptionBudget) bool {
				c := meta.FindStatusCondition(b.Status.Conditions, policyv1.DisruptionAllowedCondition)
				return c != nil && c.Reason == policyv1.SyncFailedReason
			})) > 0
		},
		fields: regexp.MustCompile(`^PodDisruptionBudget .*\.(observedGeneration|expectedPods|currentHealthy|desiredHealthy)\b`),
	},
	{
		why: "minikcm writes an HPA's observedGeneration also while its target cannot be read",
		when: func(s situation) bool {
			hpa := sole[*autoscalingv2.HorizontalPodAutoscaler](s.there)
			return hpa != nil && slices.ContainsFunc(hpa.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool { return c.Reason == "FailedGetScale" })
		},
		fields:   regexp.MustCompile(`^HorizontalPodAutoscaler \S+ \.status\.observedGeneration`),
		harmless: true,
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
			return set != nil && set.Spec.PodManagementPolicy == appsv1.ParallelPodManagement && slices.ContainsFunc(pods(s.here, squats), func(squatter *corev1.Pod) bool {
				return len(pods(s.here, func(p *corev1.Pod) bool { return p.Spec.Hostname > squatter.Name && !squats(p) })) > 0
			})
		},
		fields: regexp.MustCompile(`^(Pod app-\d|StatefulSet|PersistentVolume|VolumeAttachment|Node|Endpoint|PodDisruptionBudget|ResourceQuota)`),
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
		fields: regexp.MustCompile(`^(Pod|DaemonSet|ControllerRevision|Endpoint|PodDisruptionBudget|ResourceQuota)`),
	},
}

// squats reports whether a pod has left its StatefulSet, and still holds the name.
func squats(p *corev1.Pod) bool { return p.Spec.Hostname != "" && p.Labels["app"] == "stray" }

// excuse returns the partings that explain some of a difference, and whether they explain all of it.
func excuse(s situation, got, want witness.Portrait) (met []parting, explained bool) {
	for _, p := range partings {
		if !p.when(s) {
			continue
		}
		restHere, restThere := got.Without(p.fields), want.Without(p.fields)
		if len(restHere.Against(restThere)) < len(got.Against(want)) {
			met = append(met, p)
			got, want = restHere, restThere
		}
	}
	return met, got.Differs(want) == nil
}

// sole returns the object of a kind of which a user has at most one, or nil.
func sole[T witness.Object](v view) (found T) {
	for _, o := range witness.All[T](v) {
		found = o
	}
	return found
}
