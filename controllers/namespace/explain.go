package namespace

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/minikcm/minikcm/controllers/internal/apiservice"
	"github.com/minikcm/minikcm/controllers/internal/brake"
	"github.com/minikcm/minikcm/controllers/internal/conditions"
	"github.com/minikcm/minikcm/loop"
)

func (c *controller) explain(e *loop.Explanation, ns *corev1.Namespace) error {
	if !awaitsEmptying(ns) {
		return nil
	}
	if !slices.Contains(ns.Spec.Finalizers, corev1.FinalizerKubernetes) {
		e.Add(loop.Finding{
			Text: fmt.Sprintf("it is being deleted, and its spec.finalizers %q hold it", ns.Spec.Finalizers), Stuck: true,
			Advice: "check the controllers that those belong to",
		})
	}
	// A dry run sends no delete, so only the manager's own report tells that one is refused.
	if failure, _ := conditions.Find(ns.Status.Conditions, corev1.NamespaceDeletionContentFailure); failure.Status == corev1.ConditionTrue {
		e.Add(loop.Finding{
			Text: "it is being deleted, and the manager reports: " + failure.Message, Stuck: true,
			Advice: "if a webhook or a policy refuses the deletion, mend or remove it",
		})
	}
	if empty, err := c.explainKind(e, ns, pods); !empty {
		return err // No other kind is deleted until the pods have gone.
	}
	catalog := c.discovery.Catalog()
	for _, api := range catalog.Unavailable {
		e.Add(loop.Finding{
			Text: fmt.Sprintf("it is being deleted, and the API %s does not answer, so it may still have content there", api), Stuck: true,
			Causes: []loop.Ref{apiservice.Ref(api)},
		})
	}
	return loop.Parallel(afterPods(catalog), func(offer loop.Offer) error {
		_, err := c.explainKind(e, ns, offer)
		return err
	})
}

// explainKind returns an error only if the reader may not list the kind, which says nothing about the manager.
func (c *controller) explainKind(e *loop.Explanation, ns *corev1.Namespace, offer loop.Offer) (empty bool, denied error) {
	var objects []loop.Ref
	found := c.list(e.Pass, ns.Name, offer, func(name string) {
		objects = append(objects, loop.Ref{API: offer.API, Namespace: ns.Name, Name: name})
	})
	if apierrors.IsForbidden(found.err) {
		return false, found.err
	}
	if found.err != nil {
		e.Add(loop.Finding{Text: "it is being deleted, and this fails: " + found.err.Error(), Stuck: true})
	}
	if found.total > 0 {
		text := fmt.Sprintf("it is being deleted, and still holds %s: %d", offer.GroupResource(), found.total)
		if offer.GroupResource() == brake.Claims {
			text += c.explainHeld(e, ns, objects)
		}
		e.Add(loop.Finding{Text: text, Stuck: true, Causes: objects})
	}
	return found.err == nil && found.total == 0, nil
}

// explainHeld tells of the PVCs that the deletion brake would hold, once the loop has had the time to delete them.
// It returns what the namespace's own finding is to say of them.
func (c *controller) explainHeld(e *loop.Explanation, ns *corev1.Namespace, claims []loop.Ref) string {
	const patience = 10 * time.Second
	if !c.Brake && e.Now().Before(ns.DeletionTimestamp.Add(c.Settle+patience)) {
		return ""
	}
	count := 0
	for _, claim := range claims {
		held, err := c.brake.Explain(e, loop.Key{Namespace: claim.Namespace, Name: claim.Name}, "its namespace is being deleted")
		if err != nil {
			e.AddAbout(claim, loop.Finding{Text: "cannot tell whether the deletion brake holds it: " + err.Error()})
		}
		if held {
			count++
		}
	}
	switch {
	case count == 0:
		return ""
	case c.Brake:
		return fmt.Sprintf(", of which the deletion brake holds %d", count)
	default:
		return fmt.Sprintf(", of which a manager with --deletion-brake=hold holds %d", count)
	}
}
