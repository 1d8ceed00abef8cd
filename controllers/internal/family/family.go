// Package family is shared by the loops whose objects own others, as a ReplicaSet owns pods. It finds, adopts and
// releases an owner's children by selector and ownerReference, and it creates, ranks and deletes pods.
package family

import (
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/selectors"
	"github.com/minikcm/minikcm/loop"
)

// Family ties owners of the kind O to their children of the kind C.
type Family[O, C loop.Object] struct {
	Owners   *loop.Kind[O]
	Children *loop.Kind[C]
	// Selector gives an owner's selector.
	Selector func(O) *metav1.LabelSelector
	// Belongs, if it is set, is a condition on a child beyond the selector.
	Belongs func(O, C) bool
	// Adoptable, if it is set, tells which children are worth adopting or releasing.
	Adoptable func(C) bool
	// AllowsEmptySelector lets an owner whose selector is empty keep the children that it has created. It adopts none.
	AllowsEmptySelector bool
	// Finalizer, if it is set, is put on a child when that is adopted, and taken off when it is released.
	Finalizer string

	byOwner          loop.Index[C, types.UID]
	byLabel          loop.Labels[C]
	ownersBySelector *selectors.Follower[O]
	// hadMismatch holds the UIDs of the owners that have created a child which their selector does not match.
	hadMismatch *lru.Cache
}

// New makes a family. Call it in Setup, before the owners get their queue, as [selectors.Follow] asks.
func New[O, C loop.Object](owners *loop.Kind[O], children *loop.Kind[C], selector func(O) *metav1.LabelSelector) *Family[O, C] {
	ownersBySelector := selectors.Follow(owners, func(owner O) *metav1.LabelSelector {
		if s := selector(owner); !empty(s) {
			return s
		}
		return nil
	})
	return Beside(&Family[O, C]{Owners: owners, Selector: selector, ownersBySelector: ownersBySelector}, children)
}

// Beside makes a family of the same owners, with children of another kind. Call it in Setup.
func Beside[O, C, D loop.Object](f *Family[O, C], children *loop.Kind[D]) *Family[O, D] {
	const owners = 1 << 12
	return &Family[O, D]{
		Owners: f.Owners, Children: children, Selector: f.Selector,
		byOwner: loop.ByOwner(children), byLabel: loop.ByLabel(children), ownersBySelector: f.ownersBySelector, hadMismatch: lru.New(owners),
	}
}

// Wake calls wake with the owners that a child's change concerns: its controller before and after, and, for an orphan
// that is new or has new labels, those that would adopt it. If matters is not nil, updates for which it is false are ignored.
func (f *Family[O, C]) Wake(wake func(loop.Key), matters func(old, current C) bool) {
	var none loop.Object = *new(C)
	controllerKey := loop.ControllerKey[C](f.Owners.API())
	f.Children.OnLaterChange(func(old, current C) {
		hadOld, hasCurrent := loop.Object(old) != none, loop.Object(current) != none
		if hadOld && hasCurrent && matters != nil && !matters(old, current) {
			return
		}
		var keys []loop.Key
		if hadOld {
			keys = controllerKey(old)
		}
		if hasCurrent {
			keys = append(keys, controllerKey(current)...)
			sameOrphan := hadOld && loop.ControllerOf(old) == nil && labels.Equals(old.GetLabels(), current.GetLabels())
			if loop.ControllerOf(current) == nil && !sameOrphan {
				keys = append(keys, f.ownersBySelector.Selecting(current.GetNamespace(), current.GetLabels())...)
			}
		}
		for _, key := range slices.Compact(keys) {
			wake(key)
		}
	})
}

func empty(selector *metav1.LabelSelector) bool {
	return selector == nil || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0
}

// Compile turns an owner's selector into one that can be used. It refuses one that would select everything.
func Compile(selector *metav1.LabelSelector) (labels.Selector, error) {
	if empty(selector) {
		return nil, errors.New("the selector is empty")
	}
	return selectors.Compile(selector)
}

func (f *Family[O, C]) selectorOf(owner O) (labels.Selector, error) {
	if f.AllowsEmptySelector && empty(f.Selector(owner)) {
		return labels.Everything(), nil
	}
	return Compile(f.Selector(owner))
}

// Controlled returns the cached children that name owner as their controller, in no particular order.
func (f *Family[O, C]) Controlled(owner O) []C {
	return slices.DeleteFunc(f.byOwner.Get(owner.GetUID()), func(child C) bool { return !objects.Controls(owner, child) })
}

// Claim returns an owner's children, in no particular order. On the way it releases those that no longer match
// and adopts orphans that do, unless the owner is being deleted. After an error the result is not to be acted on.
func (f *Family[O, C]) Claim(p *loop.Pass, owner O) ([]C, error) {
	selector, err := f.selectorOf(owner)
	if err != nil {
		f.Owners.Warn(p, owner, "InvalidSelector", "No children can be found: %v", err)
		return nil, loop.BadInput(err)
	}
	found := f.classify(owner, selector)
	if err := f.checkNotOrphaned(p, found.foreign); err != nil {
		return nil, err
	}
	if err := loop.Parallel(found.toRelease, func(child C) error { return f.release(p, owner, child) }); err != nil {
		return nil, err
	}
	adopted, err := f.adopt(p, owner, found.toAdopt)
	return append(found.owned, adopted...), err
}

// Claimable returns what [Family.Claim] would, but sends no request. It reports false if the owner's selector is invalid.
func (f *Family[O, C]) Claimable(owner O) ([]C, bool) {
	selector, err := f.selectorOf(owner)
	if err != nil {
		return nil, false
	}
	found := f.classify(owner, selector)
	return append(found.owned, found.toAdopt...), true
}

// classified holds the cached objects that concern an owner.
type classified[C loop.Object] struct {
	owned     []C // They match, and the owner controls them.
	toRelease []C // The owner controls them, but they no longer match.
	toAdopt   []C // They match, and have no controller.
	foreign   []C // They match, but have another controller.
}

func (f *Family[O, C]) classify(owner O, selector labels.Selector) (found classified[C]) {
	matches := func(child C) bool {
		return selector.Matches(labels.Set(child.GetLabels())) && (f.Belongs == nil || f.Belongs(owner, child))
	}
	mayChangeHands := func(child C) bool { return !loop.Terminating(owner) && (f.Adoptable == nil || f.Adoptable(child)) }

	// Orphans are read first, so that a child which gets its controller between the two reads is not missed. Its adoption fails instead.
	var selected []C
	if !selector.Empty() {
		selected = f.byLabel.Select(owner.GetNamespace(), selector)
	}
	for _, child := range selected {
		switch {
		case objects.Controls(owner, child) || loop.Terminating(child) || !mayChangeHands(child) || !matches(child):
		case loop.ControllerOf(child) == nil:
			found.toAdopt = append(found.toAdopt, child)
		default:
			found.foreign = append(found.foreign, child)
		}
	}
	for _, child := range f.Controlled(owner) {
		if matches(child) {
			found.owned = append(found.owned, child)
		} else if mayChangeHands(child) {
			found.toRelease = append(found.toRelease, child)
		}
	}
	return found
}

// checkNotOrphaned fails, with a routine error, if children have been orphaned and the cache still shows their old controller.
// Their new owner would create duplicates instead of adopting them. The garbage collector orphans all children
// before it lets an owner go, so one live read answers for all.
func (f *Family[O, C]) checkNotOrphaned(p *loop.Pass, children []C) error {
	for _, child := range children {
		ref := loop.ControllerOf(child)
		if ref == nil || ref.Kind != f.Owners.API().Kind {
			continue
		}
		if former, ok := f.Owners.Get(child.GetNamespace(), ref.Name); ok && former.GetUID() == ref.UID {
			continue
		}
		live, found, err := f.Children.LiveByList(p, loop.KeyOf(child))
		if !found {
			return err
		}
		if now := loop.ControllerOf(live); now == nil || now.UID != ref.UID {
			return apierrors.NewConflict(f.Children.API().GroupResource(), child.GetName(), errors.New("it has just lost its owner"))
		}
		break
	}
	return nil
}

// Reference returns the owner reference that makes owner a child's controller.
func (f *Family[O, C]) Reference(owner O) metav1.OwnerReference {
	return objects.ControllerRef(f.Owners.API(), owner)
}

// Confirm asks the API server whether an owner still exists and is not being deleted. If not, the error is routine.
func (f *Family[O, C]) Confirm(p *loop.Pass, owner O) error {
	live, found, err := f.Owners.Live(p, loop.KeyOf(owner))
	if err != nil {
		return fmt.Errorf("checking that the %s is still there: %w", f.Owners.API().Kind, err)
	}
	if !found || live.GetUID() != owner.GetUID() || loop.Terminating(live) {
		return apierrors.NewConflict(f.Owners.API().GroupResource(), owner.GetName(), errors.New("it has just been deleted"))
	}
	return nil
}

// adopt asks the server first, because an owner that is being deleted with its children orphaned
// would otherwise take them back from a stale cache, and the garbage collector would delete them.
func (f *Family[O, C]) adopt(p *loop.Pass, owner O, orphans []C) ([]C, error) {
	if len(orphans) == 0 {
		return nil, nil
	}
	if err := f.Confirm(p, owner); err != nil {
		return nil, err
	}
	for i, orphan := range orphans {
		meta := loop.Fields{"ownerReferences": []metav1.OwnerReference{f.Reference(owner)}}
		if f.Finalizer != "" {
			meta["finalizers"] = []string{f.Finalizer}
		}
		adopted, err := f.Children.Patch(p, orphan, loop.Patch{Strategic: true, IfUnchanged: true, Fields: loop.Fields{"metadata": meta}})
		if err != nil {
			return nil, fmt.Errorf("adopting %s: %w", orphan.GetName(), err)
		}
		orphans[i] = adopted
	}
	return orphans, nil
}

func (f *Family[O, C]) release(p *loop.Pass, owner O, child C) error {
	meta := loop.Fields{"ownerReferences": []loop.Fields{{"$patch": "delete", "uid": owner.GetUID()}}}
	if f.Finalizer != "" {
		meta["$deleteFromPrimitiveList/finalizers"] = []string{f.Finalizer}
		p = p.Because("Released", f.Owners.Cause(owner), "its owner's selector no longer matches it")
	}
	_, err := f.Children.Patch(p, child, loop.Patch{Strategic: true, Fields: loop.Fields{"metadata": meta}})
	// Not every 404 will do, because a webhook can refuse with one. A child that is invalid can never be patched, and must not stop its owner.
	if err != nil && !loop.Absent(err) && !apierrors.IsInvalid(err) {
		return fmt.Errorf("releasing %s: %w", child.GetName(), err)
	}
	return nil
}
