package binder

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func storage(size string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}
}

func newVolume(name, size string, edits ...func(*corev1.PersistentVolume)) *corev1.PersistentVolume {
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}}
	pv.Spec.Capacity, pv.Spec.AccessModes = storage(size), []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	pv.Status.Phase = corev1.VolumeAvailable
	for _, edit := range edits {
		edit(pv)
	}
	return pv
}

func newClaim(name, size string) *corev1.PersistentVolumeClaim {
	c := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name)}}
	c.Spec.Resources.Requests, c.Spec.AccessModes = storage(size), []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	c.Status.Phase = corev1.ClaimPending
	return c
}

func promise(name string, uid types.UID) func(*corev1.PersistentVolume) {
	return func(pv *corev1.PersistentVolume) {
		pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "ns", Name: name, UID: uid}
	}
}

func nameOf(pv *corev1.PersistentVolume) string {
	if pv == nil {
		return ""
	}
	return pv.Name
}

func TestBestFree(t *testing.T) {
	versatile := func(pv *corev1.PersistentVolume) {
		pv.Spec.AccessModes = append(pv.Spec.AccessModes, corev1.ReadWriteMany)
	}
	for name, row := range map[string]struct {
		size string
		pvs  []*corev1.PersistentVolume
		want string
	}{
		"the smallest":      {"2Gi", []*corev1.PersistentVolume{newVolume("a", "9Gi"), newVolume("b", "1Gi"), newVolume("c", "3Gi")}, "c"},
		"fewer modes first": {"1Gi", []*corev1.PersistentVolume{newVolume("a", "1Gi", versatile), newVolume("b", "9Gi")}, "b"},
		"just created": {"1Gi", []*corev1.PersistentVolume{
			newVolume("a", "1Gi", func(pv *corev1.PersistentVolume) { pv.Status.Phase = corev1.VolumePending }),
		}, "a"},
		"a tie":              {"1Gi", []*corev1.PersistentVolume{newVolume("b", "1024Mi"), newVolume("a", "1Gi")}, "a"},
		"beyond 64 bits":     {"1e30", []*corev1.PersistentVolume{newVolume("a", "7Ei"), newVolume("b", "1e40"), newVolume("c", "1e31")}, "c"},
		"less than one byte": {"2m", []*corev1.PersistentVolume{newVolume("a", "1m"), newVolume("b", "3m")}, "b"},
	} {
		if got := nameOf(bestFree(newClaim("c", row.size), row.pvs)); got != row.want {
			t.Errorf("%s: got %q, want %q", name, got, row.want)
		}
	}
	for name, spoil := range map[string]func(*corev1.PersistentVolume){
		"being deleted": func(pv *corev1.PersistentVolume) { pv.DeletionTimestamp = &metav1.Time{} },
		"released":      func(pv *corev1.PersistentVolume) { pv.Status.Phase = corev1.VolumeReleased },
		"promised":      promise("other", ""),
		"class":         func(pv *corev1.PersistentVolume) { pv.Spec.StorageClassName = "other" },
		"class annotation": func(pv *corev1.PersistentVolume) {
			pv.Annotations = map[string]string{corev1.BetaStorageClassAnnotation: "other"}
		},
		"attributes": func(pv *corev1.PersistentVolume) { pv.Spec.VolumeAttributesClassName = new("gold") },
		"block":      func(pv *corev1.PersistentVolume) { pv.Spec.VolumeMode = new(corev1.PersistentVolumeBlock) },
		"access":     func(pv *corev1.PersistentVolume) { pv.Spec.AccessModes[0] = corev1.ReadWriteOncePod },
	} {
		if bestFree(newClaim("c", "1Gi"), []*corev1.PersistentVolume{newVolume("a", "1Gi", spoil)}) != nil {
			t.Errorf("%s: the volume was chosen", name)
		}
	}
}

func TestBestPreboundFinishesWhatWasBegun(t *testing.T) {
	pvs := []*corev1.PersistentVolume{
		newVolume("reserved", "1Gi", promise("c", "")),
		newVolume("predecessor's", "1Gi", promise("c", "old")),
		newVolume("begun", "9Gi", promise("c", "c")),
	}
	for n, want := range map[int]string{3: "begun", 2: "reserved"} {
		if got := nameOf(bestPrebound(newClaim("c", "1Gi"), pvs[:n])); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestDefaultClassIsTheNewest(t *testing.T) {
	class := func(name string, created int64, isDefault string) *storagev1.StorageClass {
		return &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{
			Name: name, CreationTimestamp: metav1.NewTime(time.Unix(created, 0)),
			Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": isDefault},
		}}
	}
	classes := []*storagev1.StorageClass{class("a", 1, "true"), class("c", 2, "true"), class("b", 2, "true"), class("d", 3, "false")}
	if got := defaultClass(classes); got.Name != "b" {
		t.Errorf("got %s, want b", got.Name)
	}
}

func TestCapacityIsSetOnlyWhenAClaimBecomesBound(t *testing.T) {
	pvc, pv := newClaim("c", "1Gi"), newVolume("v", "5Gi")
	pv.Annotations = map[string]string{preResizeCapacity: "2Gi"}
	boundStatus(pvc, pv)
	boundStatus(pvc, newVolume("v", "9Gi"))
	if got := pvc.Status.Capacity.Storage().String(); got != "2Gi" {
		t.Errorf("got %s, want the size before the expansion", got)
	}
}
