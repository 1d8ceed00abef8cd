// Package protection holds four loops, which keep a PV, a PVC, a VolumeAttributesClass or a PodGroup from being deleted while it is in use.
//
// Each has a finalizer on its kind, and takes it off an object that is being deleted once nothing uses that.
// Where the users are other objects, it asks the API server for them first. The loop for PVCs also keeps their condition Unused.
package protection

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// SetupVolumes watches PVs, and keeps one from being deleted while it is bound.
func SetupVolumes(l *loop.Loop) {
	pvs := guard[*corev1.PersistentVolume]{loop.Watch(l, kinds.PersistentVolumes), "kubernetes.io/pv-protection"}
	loop.Reconcile(pvs.Kind, "pvprotection", func(p *loop.Pass, pv *corev1.PersistentVolume) error {
		if pvs.blocksDeletion(pv) && pv.Status.Phase != corev1.VolumeBound {
			return pvs.release(p, pv) // This fails with a conflict if the PV has been bound since it was read.
		}
		return pvs.protect(p, pv)
	})
}

// A guard is a kind with its finalizer.
type guard[T loop.Whole] struct {
	*loop.Kind[T]
	finalizer string
}

// blocksDeletion reports whether the finalizer is delaying an object's deletion.
func (g guard[T]) blocksDeletion(o T) bool {
	return loop.Terminating(o) && loop.HasFinalizer(o, g.finalizer)
}

// needsFinalizer reports whether an object lacks the finalizer, and can still take it.
func (g guard[T]) needsFinalizer(o T) bool {
	return !loop.Terminating(o) && !loop.HasFinalizer(o, g.finalizer)
}

func (g guard[T]) protect(p *loop.Pass, o T) error {
	if !g.needsFinalizer(o) {
		return nil
	}
	_, err := g.AddFinalizer(p, o, g.finalizer)
	return err
}

func (g guard[T]) release(p *loop.Pass, o T) error {
	_, err := g.RemoveFinalizer(p.Because("Unused", loop.Itself, "nothing uses it"), o, g.finalizer)
	return err
}
