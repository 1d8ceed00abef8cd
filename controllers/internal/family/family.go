// Package family holds what the loops that own other objects share: finding, adopting and
// releasing children, and making, ranking and removing pods.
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
	// Finalizer, if it is set, is put on a child when that is adopted, and taken off when it is released.
	Finalizer string

	byOwner loop.Index[C, types.UID]
	byLabel loop.Labels[C]
	suitors *selectors.Follower[O]
	// strayed holds the UIDs of the owners that have had a stray.
	strayed *lru.Cache
}

// New makes a family. Call it in Setup, before the owners get their queue, as [selectors.Follow] asks.
func New[O, C loop.Object](owners *loop.Kind[O], children *loop.Kind[C], selector func(O) *metav1.LabelSelector) *Family[O, C] {
	suitors := selectors.Follow(owners, func(owner O) *metav1.LabelSelector {
		if s := selector(owner); !empty(s) {
			return s
		}
		return nil
	})
	return Beside(&Family[O, C]{Owners: owners, Selector: selector, suitors: suitors}, children)
}

// Beside makes a family of the same owners, with children of another kind. Call it in Setup.
func Beside[O, C, D loop.Object](f *Family[O, C], children *loop.Kind[D]) *Family[O, D] {
	const owners = 1 << 12
	return &Family[O, D]{
		Owners: f.Owners, Children: children, Selector: f.Selector,
		byOwner: loop.ByOwner(children), byLabel: loop.ByLabel(children), suitors: f.suitors, strayed: lru.New(owners),
	}
}

// Wake calls wake with the owners that a child's change concerns: its controller before and after, and, for an orphan
// that is new or has new labels, those that would adopt it. Changes that matters rejects are passed over; it may be nil.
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
			if loop.ControllerOf(current) == nil && (!hadOld || loop.ControllerOf(old) != nil || !labels.Equals(old.GetLabels(), current.GetLabels())) {
				keys = append(keys, f.suitors.Selecting(current.GetNamespace(), current.GetLabels())...)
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

// Controlled returns the cached children that name owner as their controller, in no particular order.
func (f *Family[O, C]) Controlled(owner O) []C {
	return slices.DeleteFunc(f.byOwner.Get(owner.GetUID()), func(child C) bool { return !objects.Controls(owner, child) })
}

// Claim returns an owner's children, in no particular order. On the way it releases those that no longer match
// and adopts orphans that do, unless the owner is being deleted. After an error the result is not to be acted on.
func (f *Family[O, C]) Claim(p *loop.Pass, owner O) ([]C, error) {
	selector, err := Compile(f.Selector(owner))
	if err != nil {
		f.Owners.Warn(p, owner, "InvalidSelector", "No children can be found: %v", err)
		return nil, loop.BadInput(err)
	}
	belongs := func(child C) bool {
		return selector.Matches(labels.Set(child.GetLabels())) && (f.Belongs == nil || f.Belongs(owner, child))
	}
	movable := func(child C) bool { return !loop.Terminating(owner) && (f.Adoptable == nil || f.Adoptable(child)) }

	// Orphans are read first: one that gets its controller between the two reads then fails its adoption, and is never missed.
	others := slices.DeleteFunc(f.byLabel.Select(owner.GetNamespace(), selector), func(child C) bool {
		return objects.Controls(owner, child) || loop.Terminating(child) || !movable(child) || !belongs(child)
	})
	if err := f.checkBereaved(p, others); err != nil {
		return nil, err
	}
	orphans := slices.DeleteFunc(others, func(child C) bool { return loop.ControllerOf(child) != nil })
	var children, strays []C
	for _, child := range f.Controlled(owner) {
		if belongs(child) {
			children = append(children, child)
		} else if movable(child) {
			strays = append(strays, child)
		}
	}
	if err := loop.Parallel(strays, func(child C) error { return f.release(p, owner, child) }); err != nil {
		return nil, err
	}
	adopted, err := f.adopt(p, owner, orphans)
	return append(children, adopted...), err
}

// checkBereaved fails, with a routine error, if children whose controller is gone were orphaned and the cache does not show it yet.
// Their new owner would make twins of them. An owner goes only once all are orphaned, so one tells for the rest.
func (f *Family[O, C]) checkBereaved(p *loop.Pass, children []C) error {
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
		var err error
		if orphans[i], err = f.Children.Patch(p, orphan, loop.Patch{Strategic: true, IfUnchanged: true, Fields: loop.Fields{"metadata": meta}}); err != nil {
			return nil, fmt.Errorf("adopting %s: %w", orphan.GetName(), err)
		}
	}
	return orphans, nil
}

func (f *Family[O, C]) release(p *loop.Pass, owner O, child C) error {
	meta := loop.Fields{"ownerReferences": []loop.Fields{{"$patch": "delete", "uid": owner.GetUID()}}}
	if f.Finalizer != "" {
		meta["$deleteFromPrimitiveList/finalizers"] = []string{f.Finalizer}
	}
	_, err := f.Children.Patch(p, child, loop.Patch{Strategic: true, Fields: loop.Fields{"metadata": meta}})
	if err != nil && !loop.Absent(err) { // a webhook may refuse with a 404 too
		return fmt.Errorf("releasing %s: %w", child.GetName(), err)
	}
	return nil
}
