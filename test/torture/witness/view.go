package witness

import (
	"cmp"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A View holds a trial's objects at one moment, by etcd's key.
type View map[string]Object

// All returns, in the order of their names, the objects of a kind that pass every test.
func All[T Object](v View, tests ...func(T) bool) (all []T) {
	for _, o := range v {
		if typed, ok := o.(T); ok && !slices.ContainsFunc(tests, func(passes func(T) bool) bool { return !passes(typed) }) {
			all = append(all, typed)
		}
	}
	slices.SortFunc(all, func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return all
}

// Find returns the object of a kind and name, or nil.
func Find[T Object](v View, name string) (found T) {
	for _, o := range All(v, func(o T) bool { return o.GetName() == name }) {
		found = o
	}
	return found
}

func (v View) byUID(uid types.UID) Object {
	for _, o := range v {
		if o.GetUID() == uid {
			return o
		}
	}
	return nil
}

// Kind is the name of an object's kind.
func Kind(o Object) string { return reflect.TypeOf(o).Elem().Name() }

func describe(o Object) string { return Kind(o) + " " + o.GetName() }

// Terminating reports whether an object's deletion has begun.
func Terminating(o Object) bool { return o.GetDeletionTimestamp() != nil }

// Running reports whether a pod may have containers on a node.
func Running(p *corev1.Pod) bool {
	return p.Spec.NodeName != "" && p.Status.Phase != corev1.PodSucceeded && p.Status.Phase != corev1.PodFailed
}

// Claims returns the names of the claims that a pod mounts.
func Claims(p *corev1.Pod) (names []string) {
	for _, volume := range p.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			names = append(names, claim.ClaimName)
		}
	}
	return names
}

// UniqueName is what a node's status calls a CSI volume.
func UniqueName(pv *corev1.PersistentVolume) corev1.UniqueVolumeName {
	return corev1.UniqueVolumeName("kubernetes.io/csi/" + pv.Spec.CSI.Driver + "^" + pv.Spec.CSI.VolumeHandle)
}

// Object is the new object or, after a removal, the old.
func (c Change) Object() Object {
	if c.New != nil {
		return c.New
	}
	return c.Old
}

func (c Change) beginsDeletion() bool {
	return c.Old != nil && !Terminating(c.Old) && (c.New == nil || Terminating(c.New))
}
