package loop

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HasFinalizer reports whether an object has a finalizer.
func HasFinalizer(o Object, finalizer string) bool {
	return slices.Contains(o.GetFinalizers(), finalizer)
}

// AddFinalizer gives an object a finalizer, unless it has that already. It returns the object as it now is.
// It fails with a conflict if the object has changed since it was read.
func (c *Client[T]) AddFinalizer(p *Pass, o T, finalizer string) (T, error) {
	if HasFinalizer(o, finalizer) {
		return o, nil
	}
	return c.setFinalizers(p, o, append(slices.Clone(o.GetFinalizers()), finalizer))
}

// RemoveFinalizer takes a finalizer off an object, if it has that. It returns the object as it now is.
// It fails with a conflict if the object has changed since it was read.
func (c *Client[T]) RemoveFinalizer(p *Pass, o T, finalizer string) (T, error) {
	if !HasFinalizer(o, finalizer) {
		return o, nil
	}
	others := slices.DeleteFunc(slices.Clone(o.GetFinalizers()), func(f string) bool { return f == finalizer })
	return c.setFinalizers(p, o, others)
}

// setFinalizers prefers an update, since stock RBAC gives several loops no right to patch. An object that is only partly cached needs a patch.
func (c *Client[T]) setFinalizers(p *Pass, o T, finalizers []string) (T, error) {
	if c.source.Partial() {
		return c.Patch(p, o, Patch{IfUnchanged: true, Fields: Fields{"metadata": Fields{"finalizers": finalizers}}})
	}
	return c.Update(p, o, func(edited T) { Object(edited).(metav1.Object).SetFinalizers(finalizers) })
}
