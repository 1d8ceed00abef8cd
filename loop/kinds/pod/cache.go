package pod

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/minikcm/minikcm/loop"
)

// Kind is the pod cache with a loop's client.
type Kind = loop.Kind[*Pod]

// ByNode indexes pods by the node that they are bound to.
var ByNode = loop.SharedIndex(func(p *Pod) []string {
	if p.NodeName == "" {
		return nil
	}
	return []string{p.NodeName}
})

// LabelsByNamespace returns the pods' sets of labels. Replicas that share their metadata give one set.
func LabelsByNamespace(pods []*Pod) map[string][]labels.Set {
	sets, seen := map[string][]labels.Set{}, map[*Meta]bool{}
	for _, p := range pods {
		if !seen[p.Meta] {
			seen[p.Meta] = true
			sets[p.Namespace] = append(sets[p.Namespace], p.Labels)
		}
	}
	return sets
}

// ConditionPatch sets one condition of a pod. It names nothing else, so a pod that
// a whole update or an apply would refuse, such as one with duplicate ports, takes it.
func ConditionPatch(p *Pod, to Condition, message string, now time.Time) loop.Patch {
	status := loop.Fields{"conditions": ConditionFields(p, to, message, now)}
	return loop.Patch{Strategic: true, Subresource: "status", Fields: loop.Fields{"status": status}}
}

// ConditionFields is the list of conditions in a ConditionPatch.
func ConditionFields(p *Pod, to Condition, message string, now time.Time) []loop.Fields {
	condition := loop.Fields{"type": to.Type, "status": to.Status, "reason": to.Reason, "message": message, "observedGeneration": p.Generation}
	if p.Condition(to.Type).Status != to.Status {
		condition["lastTransitionTime"] = metav1.NewTime(now)
	}
	return []loop.Fields{condition}
}

// Disruption is the condition of a pod that is about to be deleted through no fault of its own.
func Disruption(reason string) Condition {
	return Condition{corev1.DisruptionTarget, corev1.ConditionTrue, reason}
}
