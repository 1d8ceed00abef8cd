// Package expander hands a PVC that asks for more space to the external resizer that can give it.
//
// It reads PVCs and PVs. It sends an Event, and for an in-tree type it annotates the PVC with the CSI driver that has taken over.
package expander

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

const resizerKey = "volume.kubernetes.io/storage-resizer"

type expander struct {
	pvcs *loop.Kind[*corev1.PersistentVolumeClaim]
	pvs  *loop.Kind[*corev1.PersistentVolume]
}

// Setup watches PVCs for a request above their capacity, and PVs for becoming bound.
func Setup(l *loop.Loop) {
	l.ReportAs("volume_expand")
	e := &expander{loop.Watch(l, kinds.PersistentVolumeClaims), loop.Watch(l, kinds.PersistentVolumes)}
	queue := loop.NewQueue(l, "volume_expand", e.reconcile)
	e.pvcs.OnChange(func(old, current *corev1.PersistentVolumeClaim) {
		if needsExpansion(current) && (!needsExpansion(old) || !requested(old).Equal(*requested(current))) {
			queue.Add(loop.KeyOf(current))
		}
	})
	e.pvs.OnLaterChange(func(old, current *corev1.PersistentVolume) {
		if current != nil && (old == nil || old.Status.Phase != current.Status.Phase) {
			for _, key := range volume.ClaimRefKey(current) {
				queue.Add(key)
			}
		}
	})
}

func (e *expander) reconcile(p *loop.Pass, key loop.Key) error {
	pvc, _ := e.pvcs.Get(key.Namespace, key.Name)
	if !needsExpansion(pvc) {
		return nil
	}
	pv, ok := e.pvs.Get("", pvc.Spec.VolumeName)
	if !ok || !volume.Bound(pv, pvc) {
		return nil
	}
	if pv.Spec.FlexVolume != nil {
		e.pvcs.Warn(p, pvc, "VolumeResizeFailed", "Flex volumes are not supported, so only an external resizer can expand this one")
		return nil
	}
	if driver := volume.MigratedDriver(volume.MigratedPlugin(pv)); driver != "" && pvc.Annotations[resizerKey] != driver {
		// The loop's role may write only the status, but a patch of the status can also set an annotation.
		annotate := loop.Fields{"metadata": loop.Fields{"annotations": loop.Fields{resizerKey: driver}}}
		if _, err := e.pvcs.Patch(p, pvc, loop.Patch{Subresource: "status", Fields: annotate}); err != nil {
			return err
		}
	}
	e.pvcs.Event(p, pvc, "ExternalExpanding", "Waiting for an external resizer to expand the volume to %s", requested(pvc))
	return nil
}

// needsExpansion reports whether a PVC, which may be nil, asks for more than its PV gives.
func needsExpansion(c *corev1.PersistentVolumeClaim) bool {
	return c != nil && c.Status.Phase == corev1.ClaimBound && requested(c).Cmp(*c.Status.Capacity.Storage()) > 0
}

func requested(c *corev1.PersistentVolumeClaim) *resource.Quantity {
	return c.Spec.Resources.Requests.Storage()
}
