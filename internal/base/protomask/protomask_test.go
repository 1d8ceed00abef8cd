package protomask

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func sample() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "web", Annotations: map[string]string{"long": string(make([]byte, 20_000))}},
		Spec: corev1.PodSpec{
			NodeName:   "node",
			Containers: []corev1.Container{{Name: "a", Image: "x"}, {Name: "b", Image: "y"}},
			Volumes:    []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
		},
	}
}

func TestMask(t *testing.T) {
	for _, c := range []struct {
		name       string
		keep, drop []string
		want       func(*corev1.Pod)
	}{
		{name: "nothing named", want: func(*corev1.Pod) {}},
		{name: "a long field dropped", drop: []string{"metadata.annotations"}, want: func(p *corev1.Pod) { p.Annotations = nil }},
		{name: "a field of an inlined struct", drop: []string{"spec.volumes.emptyDir"}, want: func(p *corev1.Pod) { p.Spec.Volumes[0].EmptyDir = nil }},
		{name: "kept through a list", keep: []string{"spec.containers.name"}, want: func(p *corev1.Pod) {
			*p = corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a"}, {Name: "b"}}}}
		}},
		{name: "dropped within what is kept", keep: []string{"metadata"}, drop: []string{"metadata.annotations"}, want: func(p *corev1.Pod) {
			*p = corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
		}},
		{name: "dropped within what is not kept", keep: []string{"metadata.name"}, drop: []string{"spec.nodeName"}, want: func(p *corev1.Pod) {
			*p = corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			whole, _ := sample().Marshal()
			mask, err := New(reflect.TypeFor[corev1.Pod](), c.keep, c.drop)
			if err != nil {
				t.Fatal(err)
			}
			masked, err := mask.Append(nil, whole)
			got, want := &corev1.Pod{}, sample()
			if err == nil {
				err = got.Unmarshal(masked)
			}
			c.want(want)
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("error %v, difference:\n%s", err, diff)
			}
		})
	}
}

func TestAWrongPathIsAnError(t *testing.T) {
	for path, want := range map[string]string{
		"spec.nodename":       `the path "spec.nodename" is wrong: PodSpec has no field "nodename"`,
		"metadata.labels.app": `the path "metadata.labels.app" is wrong: map[string]string has no field "app"`,
		"":                    `the path "" is wrong: Pod has no field ""`,
		"spec.":               `the path "spec." is wrong: PodSpec has no field ""`,
	} {
		_, keepErr := New(reflect.TypeFor[corev1.Pod](), []string{path}, nil)
		_, dropErr := New(reflect.TypeFor[corev1.Pod](), nil, []string{path})
		if fmt.Sprint(keepErr) != want || fmt.Sprint(dropErr) != want {
			t.Errorf("got %v and %v, want %s", keepErr, dropErr, want)
		}
	}
}

func FuzzMask(f *testing.F) {
	mask, err := New(reflect.TypeFor[corev1.Pod](), []string{"metadata", "spec.containers.name"}, []string{"metadata.annotations"})
	if err != nil {
		f.Fatal(err)
	}
	whole, _ := sample().Marshal()
	f.Add(whole)
	f.Add(whole[:40])
	f.Fuzz(func(t *testing.T, message []byte) {
		once, err := mask.Append(nil, message)
		if err != nil {
			return
		}
		if twice, err := mask.Append(nil, once); err != nil || len(once) > len(message) || !cmp.Equal(once, twice) {
			t.Errorf("%x became %x and then %x (%v)", message, once, twice, err)
		}
	})
}
