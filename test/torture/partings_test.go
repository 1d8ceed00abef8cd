package torture

import (
	"cmp"
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/minikcm/minikcm/test/torture/witness"
)

// A parting is a state in which the managers may differ in some fields. docs/compatibility.md lists each.
// Later actions could widen such a difference, so a user who meets one stops there.
type parting struct {
	why    string
	when   func(view) bool
	fields *regexp.Regexp
}

var partings = []parting{
	{
		"a budget that cannot be worked out keeps the figures of the last moment at which it could",
		func(v view) bool {
			return len(witness.All(v, func(b *policyv1.PodDisruptionBudget) bool {
				c := meta.FindStatusCondition(b.Status.Conditions, policyv1.DisruptionAllowedCondition)
				return c != nil && c.Reason == policyv1.SyncFailedReason
			})) > 0
		},
		regexp.MustCompile(`^PodDisruptionBudget .*\.(observedGeneration|expectedPods|currentHealthy|desiredHealthy)\b`),
	},
	{
		"upstream's budget does not notice that ReplicaSets have lost their Deployment",
		func(v view) bool {
			return len(witness.All(v, func(s *appsv1.ReplicaSet) bool {
				return s.Labels[appsv1.DefaultDeploymentUniqueLabelKey] != "" && len(s.OwnerReferences) == 0
			})) > 0
		},
		regexp.MustCompile(`^PodDisruptionBudget .*\.(expectedPods|desiredHealthy)\b`),
	},
	{
		"upstream keeps creating a StatefulSet's pod whose name is taken, and each try is charged to the quota",
		func(v view) bool { return len(pods(v, squats)) > 0 },
		regexp.MustCompile(`^ResourceQuota .*\.used\.(count/)?pods:`),
	},
	{
		"minikcm applies the retention policy to the claims of a halted StatefulSet",
		func(v view) bool {
			return len(witness.All(v, func(s *appsv1.StatefulSet) bool {
				return s.Status.ReadyReplicas != *s.Spec.Replicas || s.Status.Replicas != *s.Spec.Replicas
			})) > 0
		},
		regexp.MustCompile(`^PersistentVolumeClaim data-app-\d+ \.metadata\.ownerReferences`),
	},
	{
		"upstream gives up a Parallel StatefulSet's later pods at a name that is taken",
		func(v view) bool {
			set := witness.Find[*appsv1.StatefulSet](v, "app")
			return set != nil && set.Spec.PodManagementPolicy == appsv1.ParallelPodManagement && slices.ContainsFunc(pods(v, squats), func(squatter *corev1.Pod) bool {
				return len(pods(v, func(p *corev1.Pod) bool { return p.Spec.Hostname > squatter.Name && !squats(p) })) > 0
			})
		},
		regexp.MustCompile(`^(Pod app-\d|StatefulSet|PersistentVolume|VolumeAttachment|Node|Endpoint|PodDisruptionBudget|ResourceQuota)`),
	},
}

// recreatedDaemonSet is the one parting that shows only in upstream's cluster, since minikcm replaces the pods that would tell.
var recreatedDaemonSet = parting{
	"upstream takes an earlier DaemonSet's pods for up to date if their template generation is the same",
	func(upstream view) bool {
		set, revisions := witness.Find[*appsv1.DaemonSet](upstream, "app"), witness.All[*appsv1.ControllerRevision](upstream)
		if set == nil || len(revisions) == 0 {
			return false
		}
		const hash = appsv1.DefaultDaemonSetUniqueLabelKey
		newest := slices.MaxFunc(revisions, func(a, b *appsv1.ControllerRevision) int { return cmp.Compare(a.Revision, b.Revision) })
		return len(pods(upstream, func(p *corev1.Pod) bool {
			return p.CreationTimestamp.Before(&set.CreationTimestamp) && p.Labels[hash] != newest.Labels[hash] &&
				p.Labels["pod-template-generation"] == set.Annotations[appsv1.DeprecatedTemplateGeneration]
		})) > 0
	},
	regexp.MustCompile(`^(Pod|DaemonSet|ControllerRevision|Endpoint|PodDisruptionBudget|ResourceQuota)`),
}

// squats reports whether a pod has left its StatefulSet, and still holds the name.
func squats(p *corev1.Pod) bool { return p.Spec.Hostname != "" && p.Labels["app"] == "stray" }

// excuse returns the reasons that together explain all of a difference, or nil.
func excuse(v, upstream view, got, want witness.Portrait) (reasons []string) {
	met := slices.DeleteFunc(slices.Clone(partings), func(p parting) bool { return !p.when(v) })
	if recreatedDaemonSet.when(upstream) {
		met = slices.Insert(met, 0, recreatedDaemonSet)
	}
	for _, p := range met {
		only := func(all witness.Portrait) witness.Portrait {
			return slices.DeleteFunc(slices.Clone(all), func(line string) bool { return !p.fields.MatchString(line) })
		}
		if only(got).Differs(only(want)) != nil {
			reasons, got, want = append(reasons, p.why), got.Without(p.fields), want.Without(p.fields)
		}
	}
	if got.Differs(want) != nil {
		return nil
	}
	return reasons
}
