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

func newVolume(name, size string, edits ...func(*pv)) *pv {
	v := &pv{ObjectMeta: metav1.ObjectMeta{Name: name}}
	v.Spec.Capacity, v.Spec.AccessModes = storage(size), []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	v.Status.Phase = corev1.VolumeAvailable
	for _, edit := range edits {
		edit(v)
	}
	return v
}

func newClaim(name, size string) *pvc {
	c := &pvc{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name)}}
	c.Spec.Resources.Requests, c.Spec.AccessModes = storage(size), []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	c.Status.Phase = corev1.ClaimPending
	return c
}

func promise(name string, uid types.UID) func(*pv) {
	return func(v *pv) { v.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "ns", Name: name, UID: uid} }
}

func nameOf(v *pv) string {
	if v == nil {
		return ""
	}
	return v.Name
}

func TestBestFree(t *testing.T) {
	versatile := func(v *pv) { v.Spec.AccessModes = append(v.Spec.AccessModes, corev1.ReadWriteMany) }
	for name, row := range map[string]struct {
		size    string
		volumes []*pv
		want    string
	}{
		"the smallest":       {"2Gi", []*pv{newVolume("a", "9Gi"), newVolume("b", "1Gi"), newVolume("c", "3Gi")}, "c"},
		"fewer modes first":  {"1Gi", []*pv{newVolume("a", "1Gi", versatile), newVolume("b", "9Gi")}, "b"},
		"just created":       {"1Gi", []*pv{newVolume("a", "1Gi", func(v *pv) { v.Status.Phase = corev1.VolumePending })}, "a"},
		"a tie":              {"1Gi", []*pv{newVolume("b", "1024Mi"), newVolume("a", "1Gi")}, "a"},
		"beyond 64 bits":     {"1e30", []*pv{newVolume("a", "7Ei"), newVolume("b", "1e40"), newVolume("c", "1e31")}, "c"},
		"less than one byte": {"2m", []*pv{newVolume("a", "1m"), newVolume("b", "3m")}, "b"},
	} {
		if got := nameOf(bestFree(newClaim("c", row.size), row.volumes)); got != row.want {
			t.Errorf("%s: got %q, want %q", name, got, row.want)
		}
	}
	for name, spoil := range map[string]func(*pv){
		"being deleted":    func(v *pv) { v.DeletionTimestamp = &metav1.Time{} },
		"released":         func(v *pv) { v.Status.Phase = corev1.VolumeReleased },
		"promised":         promise("other", ""),
		"class":            func(v *pv) { v.Spec.StorageClassName = "other" },
		"class annotation": func(v *pv) { v.Annotations = map[string]string{corev1.BetaStorageClassAnnotation: "other"} },
		"attributes":       func(v *pv) { v.Spec.VolumeAttributesClassName = new("gold") },
		"block":            func(v *pv) { v.Spec.VolumeMode = new(corev1.PersistentVolumeBlock) },
		"access":           func(v *pv) { v.Spec.AccessModes[0] = corev1.ReadWriteOncePod },
	} {
		if bestFree(newClaim("c", "1Gi"), []*pv{newVolume("a", "1Gi", spoil)}) != nil {
			t.Errorf("%s: the volume was chosen", name)
		}
	}
}

func TestBestPromisedFinishesWhatWasBegun(t *testing.T) {
	volumes := []*pv{
		newVolume("reserved", "1Gi", promise("c", "")),
		newVolume("predecessor's", "1Gi", promise("c", "old")),
		newVolume("begun", "9Gi", promise("c", "c")),
	}
	for n, want := range map[int]string{3: "begun", 2: "reserved"} {
		if got := nameOf(bestPromised(newClaim("c", "1Gi"), volumes[:n])); got != want {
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
	claim, v := newClaim("c", "1Gi"), newVolume("v", "5Gi")
	v.Annotations = map[string]string{preResizeCapacity: "2Gi"}
	boundStatus(claim, v)
	boundStatus(claim, newVolume("v", "9Gi"))
	if got := claim.Status.Capacity.Storage().String(); got != "2Gi" {
		t.Errorf("got %s, want the size before the expansion", got)
	}
}
