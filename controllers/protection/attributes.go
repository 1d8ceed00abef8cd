package protection

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// SetupAttributesClasses watches VolumeAttributesClasses, and keeps one from being deleted while a PV or a PVC names it.
func SetupAttributesClasses(l *loop.Loop) {
	classes := guard[*storagev1.VolumeAttributesClass]{loop.Watch(l, kinds.VolumeAttributesClasses), "kubernetes.io/vac-protection"}
	pvs := watchUsers(l, kinds.PersistentVolumes, classesOfPV)
	pvcs := watchUsers(l, kinds.PersistentVolumeClaims, classesOfPVC)
	queue := loop.Reconcile(classes.Kind, "vacprotection", func(p *loop.Pass, class *storagev1.VolumeAttributesClass) error {
		if !classes.blocksDeletion(class) {
			return classes.protect(p, class)
		}
		key := loop.KeyOf(class)
		if pvs.byClass.Count(key)+pvcs.byClass.Count(key) > 0 {
			return nil
		}
		if unused, err := pvcs.confirmNoneNames(p, key); !unused {
			return err
		}
		if unused, err := pvs.confirmNoneNames(p, key); !unused {
			return err
		}
		return classes.release(p, class)
	})
	loop.Wake(pvs.Kind, queue, classesOfPV)
	loop.Wake(pvcs.Kind, queue, classesOfPVC)
}

// users is a kind that can name attributes classes.
type users[T loop.Object] struct {
	*loop.Kind[T]
	classes func(T) []loop.Key
	byClass loop.Index[T, loop.Key]
}

func watchUsers[T loop.Object](l *loop.Loop, r loop.Resource[T], classes func(T) []loop.Key) users[T] {
	kind := loop.Watch(l, r)
	return users[T]{kind, classes, loop.NewIndex(kind, "protection/attributes", classes)}
}

// confirmNoneNames asks the API server whether no object of the kind names a class.
func (u users[T]) confirmNoneNames(p *loop.Pass, class loop.Key) (bool, error) {
	return u.ConfirmNone(p, loop.Filter{}, func(o T) bool { return slices.Contains(u.classes(o), class) })
}

func classesOfPV(pv *corev1.PersistentVolume) []loop.Key {
	if name := pv.Spec.VolumeAttributesClassName; name != nil {
		return []loop.Key{{Name: *name}}
	}
	return nil
}

func classesOfPVC(c *corev1.PersistentVolumeClaim) (keys []loop.Key) {
	for _, name := range volume.AttributesClasses(c) {
		keys = append(keys, loop.Key{Name: name})
	}
	return keys
}
