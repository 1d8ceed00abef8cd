package garbagecollector

import (
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop"
)

// collect deletes an object that has no owner left, or takes the owners that are leaving off one that has.
func (c *collector) collect(p *loop.Pass, a address) error {
	o, ok := a.cached()
	if !ok || loop.Terminating(o) {
		return nil
	}
	o.kind.About(p, o.Object)
	owners := map[verdict][]types.UID{}
	var errs []error
	for _, ref := range o.GetOwnerReferences() {
		v, err := c.judge(p, o, ref)
		owners[v], errs = append(owners[v], ref.UID), append(errs, err)
	}
	doomed, drop := decide(owners)
	switch {
	case doomed:
		// The version is a precondition, since the object may have been orphaned or adopted after the cache saw it.
		policy := policyFor(o, len(owners[waiting]) > 0 && c.mayHaveDependents(o))
		return o.kind.Delete(p, o.Object, loop.IfUnchanged(), loop.Propagate(policy))
	case len(drop) > 0:
		errs = append(errs, disown(p, o.kind.Client, o.Object, drop, true))
	}
	return errors.Join(errs...)
}

// decide tells, from what has become of an object's owners, whether it goes, or else which references it loses.
func decide(owners map[verdict][]types.UID) (doomed bool, drop []types.UID) {
	switch {
	case len(owners[staying]) > 0:
		return false, slices.Concat(owners[waiting], owners[gone], owners[orphaned])
	case len(owners[orphaned]) > 0:
		return false, owners[orphaned]
	default:
		return len(owners[unknown]) == 0 && len(owners) > 0, nil
	}
}

// mayHaveDependents is true also if a kind has never been listed, since its objects could be anyone's.
func (c *collector) mayHaveDependents(o object) bool {
	return c.countDependents(o.GetUID()) > 0 || slices.ContainsFunc(c.kindsIn(o.GetNamespace()), func(k *kind) bool { return !k.Filled() })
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

// disown removes owner references. Custom resources take no strategic patch, so there the whole list is replaced.
func disown[T loop.Object](p *loop.Pass, client *loop.Client[T], o T, owners []types.UID, ifUnchanged bool) error {
	var removals []loop.Fields
	for _, uid := range owners {
		removals = append(removals, loop.Fields{"$patch": "delete", "uid": uid})
	}
	_, err := client.Patch(p, o, loop.Patch{Strategic: true, IfUnchanged: ifUnchanged, Fields: loop.Fields{"metadata": loop.Fields{"ownerReferences": removals}}})
	if apierrors.IsUnsupportedMediaType(err) {
		rest := slices.DeleteFunc(slices.Clone(o.GetOwnerReferences()), func(ref metav1.OwnerReference) bool { return slices.Contains(owners, ref.UID) })
		_, err = client.Patch(p, o, loop.Patch{IfUnchanged: true, Fields: loop.Fields{"metadata": loop.Fields{"ownerReferences": rest}}})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
