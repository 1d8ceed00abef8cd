package torture

import (
	"regexp"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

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
}
