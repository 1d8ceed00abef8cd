// Package expander hands a claim that asks for more space to the external resizer that can give it.
//
// It reads claims and volumes. It writes an event and, for an in-tree type, the name of the CSI driver that has taken over.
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
	claims  *loop.Kind[*corev1.PersistentVolumeClaim]
	volumes *loop.Kind[*corev1.PersistentVolume]
}

// Setup is the loop.
func Setup(l *loop.Loop) {
	l.ReportAs("volume_expand")
	e := &expander{loop.Watch(l, kinds.PersistentVolumeClaims), loop.Watch(l, kinds.PersistentVolumes)}
	queue := loop.NewQueue(l, "volume_expand", e.sync)
	e.claims.OnChange(func(old, current *corev1.PersistentVolumeClaim) {
		if outgrown(current) && (!outgrown(old) || !requested(old).Equal(*requested(current))) {
			queue.Add(loop.KeyOf(current))
		}
	})
	e.volumes.OnLaterChange(func(old, current *corev1.PersistentVolume) {
		if current != nil && (old == nil || old.Status.Phase != current.Status.Phase) {
			for _, key := range volume.Holder(current) {
				queue.Add(key)
			}
		}
	})
}

func (e *expander) sync(p *loop.Pass, key loop.Key) error {
	claim, _ := e.claims.Get(key.Namespace, key.Name)
	if !outgrown(claim) {
		return nil
	}
	v, ok := e.volumes.Get("", claim.Spec.VolumeName)
	if !ok || !volume.Bound(v, claim) {
		return nil
	}
	if v.Spec.FlexVolume != nil {
		e.claims.Warn(p, claim, "VolumeResizeFailed", "Flex volumes are not supported, so only an external resizer can expand this one")
		return nil
	}
	if driver := volume.Successor(volume.MigratedPlugin(v)); driver != "" && claim.Annotations[resizerKey] != driver {
		// The loop's role may write only the status, through which an annotation passes too.
		annotate := loop.Fields{"metadata": loop.Fields{"annotations": loop.Fields{resizerKey: driver}}}
		if _, err := e.claims.Patch(p, claim, loop.Patch{Subresource: "status", Fields: annotate}); err != nil {
			return err
		}
	}
	e.claims.Event(p, claim, "ExternalExpanding", "Waiting for an external resizer to expand the volume to %s", requested(claim))
	return nil
}

// outgrown reports whether a claim, which may be nil, asks for more than its volume gives.
func outgrown(c *corev1.PersistentVolumeClaim) bool {
	return c != nil && c.Status.Phase == corev1.ClaimBound && requested(c).Cmp(*c.Status.Capacity.Storage()) > 0
}

func requested(c *corev1.PersistentVolumeClaim) *resource.Quantity {
	return c.Spec.Resources.Requests.Storage()
}
