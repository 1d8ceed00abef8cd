package legacytoken

import (
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/randfill"
)

func TestIdleSince(t *testing.T) {
	for _, c := range []struct {
		labels map[string]string
		want   string
	}{
		{nil, "2020-01-01"},
		{map[string]string{lastUsed: "2021-01-01"}, "2021-01-02"},
		{map[string]string{lastUsed: "2021-01-01", invalidSince: "2022-01-01"}, "2022-01-02"},
		{map[string]string{lastUsed: "2023-01-01", invalidSince: "2022-01-01"}, "2023-01-02"},
		{map[string]string{invalidSince: "soon"}, "2020-01-01"},
		{map[string]string{lastUsed: "lately"}, "unknown"},
	} {
		created, got := metav1.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC), "unknown"
		if since, known := idleSince(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: created, Labels: c.labels}}); known {
			got = since.Format(time.DateOnly)
		}
		if got != c.want {
			t.Errorf("%v: %s, not %s", c.labels, got, c.want)
		}
	}
}

// A sort of volume that the API gains fails this test if it can name a Secret.
func TestEverySortOfVolumeThatNamesASecretIsSeen(t *testing.T) {
	for field := range reflect.TypeFor[corev1.VolumeSource]().Fields() {
		names := field.Name == "Projected"
		for inner := range field.Type.Elem().Fields() {
			names = names || strings.Contains(inner.Name, "Secret")
		}
		source := reflect.New(field.Type.Elem())
		randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1).Fill(source.Interface())
		var volume corev1.Volume
		reflect.ValueOf(&volume.VolumeSource).Elem().FieldByIndex(field.Index).Set(source)
		used := map[string]bool{}
		noteSecrets(&corev1.PodSpec{Volumes: []corev1.Volume{volume}}, used)
		if names != (len(used) > 0) {
			t.Errorf("%s: found %v", field.Name, used)
		}
	}
}

func TestSecretsInTheEnvironmentAreSeen(t *testing.T) {
	ref := func(name string) corev1.LocalObjectReference { return corev1.LocalObjectReference{Name: name} }
	from := func(name string) []corev1.EnvFromSource {
		return []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: ref(name)}}}
	}
	key := &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: ref("key")}}
	used := map[string]bool{}
	noteSecrets(&corev1.PodSpec{
		ImagePullSecrets:    []corev1.LocalObjectReference{ref("pull")},
		InitContainers:      []corev1.Container{{EnvFrom: from("init")}},
		Containers:          []corev1.Container{{Env: []corev1.EnvVar{{}, {ValueFrom: key}}}},
		EphemeralContainers: []corev1.EphemeralContainer{{EphemeralContainerCommon: corev1.EphemeralContainerCommon{EnvFrom: from("debug")}}},
	}, used)
	if !maps.Equal(used, map[string]bool{"pull": true, "init": true, "key": true, "debug": true}) {
		t.Errorf("found %v", used)
	}
}
