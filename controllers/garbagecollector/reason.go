package garbagecollector

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop"
)

// whyCollect names one owner as the cause: one that is waiting for the dependent, or else its controller, or else the first.
// It calls the owner deleted only if the collector has seen that.
func (c *collector) whyCollect(p *loop.Pass, dependent object, owners map[ownerState][]types.UID) *loop.Pass {
	refs := dependent.GetOwnerReferences()
	ref := *cmp.Or(loop.ControllerOf(dependent), &refs[0])
	waiter := slices.IndexFunc(refs, func(r metav1.OwnerReference) bool { return slices.Contains(owners[waiting], r.UID) })
	if waiter >= 0 {
		ref = refs[waiter]
	}
	id, _, served := c.resolve(dependent, ref)
	if served {
		ref.Kind = id.kind.Kind
	} else {
		id.key.Namespace = dependent.GetNamespace()
	}

	code, detail := "OwnerDeleted", "its owner is gone"
	switch known := c.owners.evidenceOf(id); {
	case waiter >= 0:
		detail = "its owner is being deleted in the foreground"
	case known == nameTaken:
		code, detail = "OwnerMissing", "the object that has its owner's name has another UID, as after a restore from a backup"
	case known == notFound:
		code, detail = "OwnerMissing", "its owner was not found"
	}
	if len(refs) > 1 {
		detail += fmt.Sprintf(", and none of its %d owners is staying", len(refs))
	}
	return p.Because(code, loop.OwnerCause(id.key.Namespace, ref).Deleted(), "%s", detail)
}
