package namespace

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/conditions"
	"github.com/minikcm/minikcm/controllers/internal/tenant"
)

// maxFailureText keeps a webhook's answer from making the namespace too large to store.
const maxFailureText = 1024

// describe sets upstream's five conditions, with its reasons.
func (l *leftovers) describe(status *corev1.NamespaceStatus, now time.Time) {
	var undiscovered, failures, remaining, held []string
	for _, api := range l.unavailable {
		undiscovered = append(undiscovered, api.String()+" does not answer")
	}
	if l.discoveryErr != nil {
		undiscovered = append(undiscovered, l.discoveryErr.Error())
	}
	for _, err := range l.failures {
		first, _, _ := strings.Cut(err.Error(), "\n")
		failures = append(failures, fmt.Sprintf("%.*s", maxFailureText, first))
	}
	finalizers := map[string]int{}
	for _, c := range l.content {
		remaining = append(remaining, fmt.Sprintf("%s.%s has %d resource instances", c.offer.Resource, c.offer.Group, c.total))
		for finalizer, n := range c.finalizers {
			finalizers[finalizer] += n
		}
	}
	for finalizer, n := range finalizers {
		held = append(held, fmt.Sprintf("%s in %d resource instances", finalizer, n))
	}

	for _, c := range []struct {
		kind               corev1.NamespaceConditionType
		problems           []string
		reason, intro      string
		fineReason, isFine string
	}{
		{corev1.NamespaceDeletionDiscoveryFailure, undiscovered, "DiscoveryFailed", "Some kinds are unknown", "ResourcesDiscovered", "Every kind is known"},
		{corev1.NamespaceDeletionGVParsingFailure, nil, "", "", "ParsedGroupVersions", "Every API version is understood"},
		{corev1.NamespaceDeletionContentFailure, failures, "ContentDeletionFailed", "Some content cannot be deleted", "ContentDeleted", "No deletion has failed"},
		{corev1.NamespaceContentRemaining, remaining, "SomeResourcesRemain", "Some content remains", "ContentRemoved", "No content was found"},
		{corev1.NamespaceFinalizersRemaining, held, "SomeFinalizersRemain", "Finalizers hold some content", "ContentHasNoFinalizers", "No finalizer holds content"},
	} {
		condition := corev1.NamespaceCondition{Type: c.kind, Status: corev1.ConditionFalse, Reason: c.fineReason, Message: c.isFine}
		if len(c.problems) > 0 {
			slices.Sort(c.problems)
			condition.Status, condition.Reason = corev1.ConditionTrue, c.reason
			condition.Message = c.intro + ": " + tenant.Summary(c.problems, ", ")
		}
		// A condition that stays False is left as it is, since only its wording could differ from upstream's.
		known, _ := conditions.Find(status.Conditions, c.kind)
		if known.Status != corev1.ConditionFalse || condition.Status != corev1.ConditionFalse {
			status.Conditions = conditions.Set(status.Conditions, condition, now)
		}
	}
	status.Phase = corev1.NamespaceTerminating
}
