package garbagecollector

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop"
)

// planCollection tells from the states of a dependent's owners whether it is garbage, or else which references it loses.
// An owner whose state is unknown keeps its dependent.
func planCollection(owners map[ownerState][]types.UID) (isGarbage bool, staleReferences []types.UID) {
	switch {
	case len(owners[staying]) > 0:
		return false, slices.Concat(owners[waiting], owners[gone], owners[orphaned])
	case len(owners[orphaned]) > 0:
		return false, owners[orphaned]
	default:
		return len(owners[unknown]) == 0 && len(owners) > 0, nil
	}
}

// policyFor passes a foreground deletion on, unless the object's own finalizer asks for its dependents to be kept.
func policyFor(o loop.Object, ownerWaits bool) metav1.DeletionPropagation {
	switch {
	case slices.Contains(o.GetFinalizers(), metav1.FinalizerOrphanDependents):
		return metav1.DeletePropagationOrphan
	case ownerWaits, slices.Contains(o.GetFinalizers(), metav1.FinalizerDeleteDependents):
		return metav1.DeletePropagationForeground
	default:
		return metav1.DeletePropagationBackground
	}
}

// A finalization says what becomes of some owners that have one of the collector's finalizers.
type finalization struct {
	// released holds the owners that lose the finalizer now.
	released []object
	// blocked holds the owners that are being deleted in the foreground, and still have a blocking dependent.
	blocked []object
	// held holds the owners that wait for a kind that cannot be listed.
	held []heldOwner
}

type heldOwner struct {
	object
	by unlisted
}

func planFinalization(owners []object, live *liveDependents, waits waits) (plan finalization) {
	for _, owner := range owners {
		kind, held := live.holding(owner)
		switch {
		case held:
			plan.held = append(plan.held, heldOwner{owner, kind})
		case stateOf(owner) == waiting && waits.blocked(owner, live.dependents[owner.GetUID()]):
			plan.blocked = append(plan.blocked, owner)
		default:
			plan.released = append(plan.released, owner)
		}
	}
	return plan
}

func (f finalization) waitingOwners() (owners []address) {
	for _, owner := range f.blocked {
		owners = append(owners, owner.address())
	}
	for _, owner := range f.held {
		owners = append(owners, owner.address())
	}
	return owners
}
