// Package protection holds three loops, which keep a volume, a claim and an attributes class from going while it is in use.
//
// Each puts a finalizer on its kind, and takes it off an object that is being deleted once nothing uses that.
// Where the users are other objects, it asks the API server for them first. The loop for claims also keeps their condition Unused.
package protection

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// SetupVolumes is the loop for PersistentVolumes.
func SetupVolumes(l *loop.Loop) {
	volumes := guard[*corev1.PersistentVolume]{loop.Watch(l, kinds.PersistentVolumes), "kubernetes.io/pv-protection"}
	loop.Reconcile(volumes.Kind, "pvprotection", func(p *loop.Pass, v *corev1.PersistentVolume) error {
		if volumes.holding(v) && v.Status.Phase != corev1.VolumeBound {
			return volumes.release(p, v) // a conflict, if it has been bound since
		}
		return volumes.protect(p, v)
	})
}

// A guard is a kind with its finalizer.
type guard[T loop.Whole] struct {
	*loop.Kind[T]
	finalizer string
}

// holding reports whether the finalizer is delaying an object's deletion.
func (g guard[T]) holding(o T) bool {
	return loop.Terminating(o) && slices.Contains(o.GetFinalizers(), g.finalizer)
}

// exposed reports whether an object lacks the finalizer, and can still take it.
func (g guard[T]) exposed(o T) bool {
	return !loop.Terminating(o) && !slices.Contains(o.GetFinalizers(), g.finalizer)
}

func (g guard[T]) protect(p *loop.Pass, o T) error {
	if !g.exposed(o) {
		return nil
	}
	_, err := g.Update(p, o, func(o T) { o.SetFinalizers(append(o.GetFinalizers(), g.finalizer)) })
	return err
}

func (g guard[T]) release(p *loop.Pass, o T) error {
	_, err := g.Update(p, o, func(o T) { objects.DropFinalizer(o, g.finalizer) })
	return err
}
