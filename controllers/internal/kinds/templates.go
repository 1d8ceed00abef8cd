package kinds

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/internal/intern"
	"github.com/minikcm/minikcm/loop"
)

// The tables hold only immutable values, so managers in one process share them safely.
var (
	containers intern.Table[corev1.Container]
	volumes    intern.Table[corev1.Volume]
)

// sharingTemplates stores the bulk of equal pod templates once: a Deployment's and its ReplicaSet's, or those
// of a CronJob's Jobs. That also makes them quick to compare, since slices at one address are equal.
func sharingTemplates[T loop.Whole](r loop.Resource[T], templateOf func(T) *corev1.PodTemplateSpec) loop.Resource[T] {
	return loop.Projected(r.API(), func(o T) T {
		spec := &templateOf(o).Spec
		spec.Containers = share(&containers, spec.Containers, &corev1.PodSpec{Containers: spec.Containers})
		spec.Volumes = share(&volumes, spec.Volumes, &corev1.PodSpec{Volumes: spec.Volumes})
		return o
	})
}

func share[T any](table *intern.Table[T], items []T, holder *corev1.PodSpec) []T {
	encoding, err := holder.Marshal()
	if err != nil {
		return items
	}
	return table.Slice(encoding, items)
}
