package intern

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// The tables hold only immutable values, so managers in one process share them safely.
var (
	containers Table[corev1.Container]
	volumes    Table[corev1.Volume]
)

// PodTemplate stores the bulk of equal pod templates once: a Deployment's and its ReplicaSet's, or those of a CronJob's Jobs.
// That also makes them quick to compare, since slices at one address are equal. The object's value does not change.
func PodTemplate(o runtime.Object) {
	var spec *corev1.PodSpec
	switch o := o.(type) {
	case *appsv1.Deployment:
		spec = &o.Spec.Template.Spec
	case *appsv1.ReplicaSet:
		spec = &o.Spec.Template.Spec
	case *batchv1.Job:
		spec = &o.Spec.Template.Spec
	default:
		return
	}
	spec.Containers = share(&containers, spec.Containers, &corev1.PodSpec{Containers: spec.Containers})
	spec.Volumes = share(&volumes, spec.Volumes, &corev1.PodSpec{Volumes: spec.Volumes})
}

func share[T any](table *Table[T], items []T, holder *corev1.PodSpec) []T {
	encoding, err := holder.Marshal()
	if err != nil {
		return items
	}
	return table.Slice(encoding, items)
}
