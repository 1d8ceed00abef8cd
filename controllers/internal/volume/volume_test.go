package volume

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

func TestAnEphemeralVolumeMountsOnlyAPVCThatItsPodOwns(t *testing.T) {
	web := &pod.Pod{Name: "web", UID: "web", Meta: &pod.Meta{Namespace: "shop"}, Spec: &pod.Spec{}}
	web.Claims = &pod.Claims{Volumes: []corev1.Volume{
		{Name: "a", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}},
		{Name: "b", VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}},
		{Name: "c", VolumeSource: corev1.VolumeSource{FC: &corev1.FCVolumeSource{}}},
	}}
	named, ephemeral := UsesOf(loop.Key{Namespace: "shop", Name: "data"})[0], UsesOf(loop.Key{Namespace: "shop", Name: "web-b"})[1]
	if got := Uses(web); !slices.Equal(got, []Use{named, ephemeral}) {
		t.Errorf("the pod uses %v", got)
	}
	pvc := &corev1.PersistentVolumeClaim{}
	pvc.Namespace = "shop"
	if !named.Allows(web, pvc) || ephemeral.Allows(web, pvc) {
		t.Error("a PVC without an owner is to serve the named volume alone")
	}
	pvc.OwnerReferences = OwnedBy(web)
	if !ephemeral.Allows(web, pvc) {
		t.Error("the pod may not mount its own PVC")
	}
}

func TestAPVIsBoundOnlyOnceBothSidesAgree(t *testing.T) {
	pv, pvc := &corev1.PersistentVolume{}, &corev1.PersistentVolumeClaim{}
	pv.Name, pvc.Name, pvc.UID = "disk", "data", "data"
	for i, step := range []func(){
		func() { pv.Spec.ClaimRef = &corev1.ObjectReference{Name: "data"} },
		func() { pvc.Spec.VolumeName = "disk" },
		func() { pvc.Status.Phase = corev1.ClaimBound },
		func() { pv.Spec.ClaimRef.UID = "data" },
	} {
		if Bound(pv, pvc) {
			t.Errorf("it is bound before step %d", i)
		}
		step()
	}
	if !Bound(pv, pvc) || !slices.Equal(ClaimRefKey(pv), []loop.Key{{Name: "data"}}) {
		t.Errorf("it is not bound, or is bound to %v", ClaimRefKey(pv))
	}
}

func TestTheBetaAnnotationOutranksTheClassEvenIfItIsEmpty(t *testing.T) {
	pv, pvc := &corev1.PersistentVolume{}, &corev1.PersistentVolumeClaim{}
	pv.Spec.StorageClassName, pvc.Spec.StorageClassName = "fast", new("fast")
	pvc.Annotations = map[string]string{corev1.BetaStorageClassAnnotation: ""}
	if Class(pv) != "fast" || ClaimClass(pvc) != "" {
		t.Errorf("the classes are %q and %q", Class(pv), ClaimClass(pvc))
	}
}

func TestAPVCUsesTheAttributesClassesThatItAsksForAndHas(t *testing.T) {
	pvc := &corev1.PersistentVolumeClaim{}
	pvc.Spec.VolumeAttributesClassName, pvc.Status.CurrentVolumeAttributesClassName = new("gold"), new("silver")
	if got := AttributesClasses(pvc); !slices.Equal(got, []string{"gold", "silver"}) {
		t.Errorf("got %q", got)
	}
}

func TestInTreeTypes(t *testing.T) {
	for _, c := range []struct {
		source       corev1.PersistentVolumeSource
		driver       string
		unattachable bool
	}{
		{corev1.PersistentVolumeSource{GCEPersistentDisk: &corev1.GCEPersistentDiskVolumeSource{}}, "pd.csi.storage.gke.io", false},
		{corev1.PersistentVolumeSource{FC: &corev1.FCVolumeSource{}}, "", false},
		{corev1.PersistentVolumeSource{FlexVolume: &corev1.FlexPersistentVolumeSource{}}, "", true},
		{corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{}}, "", false},
	} {
		pv := &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{PersistentVolumeSource: c.source}}
		if driver := MigratedDriver(MigratedPlugin(pv)); driver != c.driver || Unattachable(pv) != c.unattachable {
			t.Errorf("%v: the driver is %q, and unattachable is %v", c.source, driver, Unattachable(pv))
		}
	}
}
