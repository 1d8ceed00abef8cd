package protection

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/internal/base/timing"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// SetupAttributesClasses is the loop for VolumeAttributesClasses.
func SetupAttributesClasses(l *loop.Loop) {
	classes := guard[*storagev1.VolumeAttributesClass]{loop.Watch(l, kinds.VolumeAttributesClasses), "kubernetes.io/vac-protection"}
	volumes := watchUsers(l, kinds.PersistentVolumes, classesOfVolume)
	claims := watchUsers(l, kinds.PersistentVolumeClaims, classesOfClaim)
	queue := loop.Reconcile(classes.Kind, "vacprotection", func(p *loop.Pass, class *storagev1.VolumeAttributesClass) error {
		if !classes.holding(class) {
			return classes.protect(p, class)
		}
		key := loop.KeyOf(class)
		if volumes.byClass.Count(key)+claims.byClass.Count(key) > 0 {
			return nil
		}
		for _, anyLive := range []func(*loop.Pass, loop.Key) (bool, error){claims.anyLive, volumes.anyLive} {
			if used, err := anyLive(p, key); used || err != nil {
				p.WakeAfter(timing.Recheck)
				return err
			}
		}
		return classes.release(p, class)
	})
	loop.Wake(volumes.Kind, queue, classesOfVolume)
	loop.Wake(claims.Kind, queue, classesOfClaim)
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

func (u users[T]) anyLive(p *loop.Pass, class loop.Key) (found bool, err error) {
	err = u.LiveEach(p, loop.Filter{}, func(o T) { found = found || slices.Contains(u.classes(o), class) })
	return found, err
}

func classesOfVolume(v *corev1.PersistentVolume) []loop.Key {
	if name := v.Spec.VolumeAttributesClassName; name != nil {
		return []loop.Key{{Name: *name}}
	}
	return nil
}

func classesOfClaim(c *pvc) (keys []loop.Key) {
	for _, name := range volume.AttributesClasses(c) {
		keys = append(keys, loop.Key{Name: name})
	}
	return keys
}
