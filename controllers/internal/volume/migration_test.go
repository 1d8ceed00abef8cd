package volume

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAVSphereVolumeKeepsItsStoragePolicyInlineAsInAPersistentVolume(t *testing.T) {
	source := &corev1.VsphereVirtualDiskVolumeSource{VolumePath: "[store] a.vmdk", StoragePolicyName: "gold"}
	inline, err := InlineAsCSI(&corev1.Volume{VolumeSource: corev1.VolumeSource{VsphereVolume: source}}, "ns")
	if err != nil {
		t.Fatal(err)
	}
	v := &corev1.PersistentVolume{}
	v.Spec.VsphereVolume = source
	persistent, err := AsCSI(v)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := inline.Spec.CSI.String(), persistent.Spec.CSI.String(); got != want || !strings.Contains(got, "gold") {
		t.Errorf("the inline volume became %s, and the PersistentVolume %s", got, want)
	}
}

func TestAPanicInTheTranslationIsAnError(t *testing.T) {
	translated, err := translate(func() (*corev1.PersistentVolume, error) { panic("no such field") })
	if translated != nil || err == nil || !strings.Contains(err.Error(), "no such field") {
		t.Errorf("got %v, with the error %v", translated, err)
	}
}
