package namespace

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/loop"
)

// content is what a namespace holds of one kind.
type content struct {
	offer      loop.Offer
	unlistable bool
	total      int
	staying    int // not yet being deleted
	finalizers map[string]int
	objects    []loop.Ref // only in a rehearsal
	err        error
}

// leftovers is all that keeps a namespace from going.
type leftovers struct {
	content         []content
	failures        []error
	postponed       error        // a request that was not sent, which says nothing about the content
	unfinished      []loop.Offer // the kinds with content, a failure or a postponed request
	unavailable     []schema.GroupVersion
	discoveryErr    error
	podsJustDeleted bool
}

func (l *leftovers) add(c content) {
	switch {
	case loop.Postponed(c.err):
		l.postponed = c.err
	case c.err != nil:
		l.failures = append(l.failures, c.err)
	}
	if c.err != nil || c.total > 0 {
		l.unfinished = append(l.unfinished, c.offer)
	}
	if c.total > 0 {
		l.content = append(l.content, c)
	}
}

func (l *leftovers) err() error {
	return errors.Join(errors.Join(l.failures...), l.discoveryErr, l.postponed)
}

// conclusive reports whether the conditions can be set. A request that was not sent must not clear a failure, nor count as one.
func (l *leftovers) conclusive() bool {
	return (l.postponed == nil || len(l.failures) > 0) && !loop.Postponed(l.discoveryErr)
}

func (l *leftovers) nothing() bool { return len(l.content)+len(l.unavailable) == 0 && l.err() == nil }

// findings says the same as describe, and leads on to the objects.
func (l *leftovers) findings() (findings []loop.Finding) {
	for _, api := range l.unavailable {
		findings = append(findings, loop.Finding{
			Text: fmt.Sprintf("it is being deleted, and the API %s does not answer, so it may still have content there", api), Stuck: true,
			Advice: fmt.Sprintf("bring that API's server back or, if it is gone for good: kubectl delete apiservice %s.%s", api.Version, api.Group),
		})
	}
	for _, err := range l.failures {
		findings = append(findings, loop.Finding{Text: "it is being deleted, and this fails: " + err.Error(), Stuck: true})
	}
	for _, c := range l.content {
		findings = append(findings, loop.Finding{
			Text: fmt.Sprintf("it is being deleted, and still holds %s: %d", c.offer.GroupResource(), c.total), Stuck: true, Causes: c.objects,
		})
	}
	return findings
}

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
		if slices.Sort(c.problems); len(c.problems) > 0 {
			condition.Status, condition.Reason, condition.Message = corev1.ConditionTrue, c.reason, c.intro+": "+tenant.Summary(c.problems, ", ")
		}
		set(status, condition, now)
	}
	status.Phase = corev1.NamespaceTerminating
}

func set(status *corev1.NamespaceStatus, condition corev1.NamespaceCondition, now time.Time) {
	condition.LastTransitionTime = metav1.NewTime(now)
	i := slices.IndexFunc(status.Conditions, func(c corev1.NamespaceCondition) bool { return c.Type == condition.Type })
	if i < 0 {
		status.Conditions = append(status.Conditions, condition)
		return
	}
	known := &status.Conditions[i]
	if known.Status == condition.Status {
		if condition.LastTransitionTime = known.LastTransitionTime; condition.Status == corev1.ConditionFalse {
			return // only the wording could differ
		}
	}
	*known = condition
}
