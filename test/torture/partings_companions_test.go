package torture

import (
	"regexp"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/scene"
	"github.com/minikcm/minikcm/test/torture/witness"
)

// companionPartings are the deliberate differences of the loops that keep a workload's companions.
var companionPartings = []parting{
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
		why: "minikcm writes an HPA's observedGeneration also while its target cannot be read",
		when: func(s situation) bool {
			hpa := sole[*autoscalingv2.HorizontalPodAutoscaler](s.there)
			unread := func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool { return c.Reason == "FailedGetScale" }
			return hpa != nil && slices.ContainsFunc(hpa.Status.Conditions, unread)
		},
		fields:   regexp.MustCompile(`^HorizontalPodAutoscaler \S+ \.status\.observedGeneration`),
		harmless: true,
	},
	{
		why: "upstream's orphaned slices keep the empty label of a headless Service when its namesake is not headless",
		when: func(s situation) bool {
			addressed := witness.All(s.there, func(svc *corev1.Service) bool { return svc.Spec.ClusterIP != corev1.ClusterIPNone })
			return len(addressed) > 0 && s.took(func(a action) bool { return a.To == service.name && a.Cascade == scene.Orphan }) &&
				headlessSlices(s.here) < headlessSlices(s.there)
		},
		fields:   regexp.MustCompile(`^EndpointSlice \S+ \.metadata\.labels\.` + corev1.IsHeadlessService),
		harmless: true,
	},
	{
		why:    "upstream's recount of a quota may miss an object that is being created",
		when:   undercounts,
		fields: regexp.MustCompile(`^ResourceQuota \S+ \.status\.used\.(pods|count/pods|configmaps):`),
	},
}

func headlessSlices(v view) int {
	return len(witness.All(v, func(slice *discoveryv1.EndpointSlice) bool {
		return metav1.HasLabel(slice.ObjectMeta, corev1.IsHeadlessService)
	}))
}

// undercounts reports whether one of upstream's quotas counts fewer objects than there are, where minikcm's counts them all.
func undercounts(s situation) bool {
	unfinished := func(p *corev1.Pod) bool {
		return p.Status.Phase != corev1.PodSucceeded && p.Status.Phase != corev1.PodFailed
	}
	actual := map[corev1.ResourceName]int{
		"pods": len(pods(s.there, unfinished)), "count/pods": len(pods(s.there)), "configmaps": len(witness.All[*corev1.ConfigMap](s.there)),
	}
	for _, ours := range witness.All[*corev1.ResourceQuota](s.here) {
		for _, theirs := range witness.All(s.there, func(q *corev1.ResourceQuota) bool { return q.Name == ours.Name }) {
			for name, count := range actual {
				here, there := ours.Status.Used[name], theirs.Status.Used[name]
				unscoped := len(ours.Spec.Scopes) == 0 && ours.Spec.ScopeSelector == nil
				if unscoped && here.Value() == int64(count) && there.Value() < int64(count) {
					return true
				}
			}
		}
	}
	return false
}
