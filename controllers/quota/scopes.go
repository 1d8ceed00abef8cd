package quota

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

type scope = corev1.ScopedResourceSelectorRequirement

func scopesOf(q *corev1.ResourceQuota) (scopes []scope) {
	for _, name := range q.Spec.Scopes {
		scopes = append(scopes, scope{ScopeName: name, Operator: corev1.ScopeSelectorOpExists})
	}
	if q.Spec.ScopeSelector != nil {
		scopes = append(scopes, q.Spec.ScopeSelector.MatchExpressions...)
	}
	return scopes
}

// within keeps the objects that are in every scope.
func within[T any](scopes []scope, objects []T, in func(T, scope) bool) []T {
	return slices.DeleteFunc(objects, func(o T) bool {
		return slices.ContainsFunc(scopes, func(s scope) bool { return !in(o, s) })
	})
}

// unscoped is for a kind to which no scope applies.
func unscoped[T any](T, scope) bool { return false }

func podInScope(p *pod.Pod, s scope) bool {
	switch s.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return terminates(p)
	case corev1.ResourceQuotaScopeNotTerminating:
		return !terminates(p)
	case corev1.ResourceQuotaScopeBestEffort:
		return p.QOSClass == corev1.PodQOSBestEffort
	case corev1.ResourceQuotaScopeNotBestEffort:
		return p.QOSClass != corev1.PodQOSBestEffort
	case corev1.ResourceQuotaScopePriorityClass:
		return admits(s, p.PriorityClassName)
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return p.CrossNamespaceAffinity
	default:
		return false
	}
}

func terminates(p *pod.Pod) bool { return p.ActiveDeadlineSeconds != nil }

func pvcInScope(claim *corev1.PersistentVolumeClaim, s scope) bool {
	classes := volume.AttributesClasses(claim)
	if len(classes) == 0 {
		classes = []string{""}
	}
	return s.ScopeName == corev1.ResourceQuotaScopeVolumeAttributesClass && slices.ContainsFunc(classes, func(class string) bool { return admits(s, class) })
}

// admits applies a scope's operator to the name of a class, or to "" for none.
func admits(s scope, class string) bool {
	listed := class != "" && slices.Contains(s.Values, class)
	switch s.Operator {
	case corev1.ScopeSelectorOpIn:
		return listed
	case corev1.ScopeSelectorOpNotIn:
		return !listed
	case corev1.ScopeSelectorOpDoesNotExist:
		return class == ""
	default:
		return class != ""
	}
}
