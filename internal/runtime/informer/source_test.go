package informer

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/loop/meta"
)

func projection(fields ...string) Source {
	return Projected(configMaps.API(), reflect.TypeFor[*corev1.ConfigMap](), func(o runtime.Object) meta.Object { return o.(meta.Object) }, fields)
}

func TestWhichCachesAreShared(t *testing.T) {
	api := configMaps.API()
	projected := projection()
	for name, c := range map[string]struct {
		first, second Source
		shared        bool
	}{
		"two whole ones":          {configMaps, Typed(api, reflect.TypeFor[*corev1.ConfigMap]()), true},
		"the same projection":     {projected.Where("a", ""), projected.Where("a", ""), true},
		"the same fields dropped": {configMaps.Without("data"), configMaps.Without("data"), true},
		"projected and whole":     {projected, configMaps, false},
		"two projections":         {projected, projection(), false},
		"other fields dropped":    {configMaps.Without("data"), configMaps.Without("binaryData"), false},
		"packed and whole":        {configMaps.Packed(nil), configMaps, false},
		"two packed ones":         {configMaps.Packed(nil), configMaps.Packed(nil), true},
		"optional and required":   {configMaps.Optional(), configMaps, false},
	} {
		if shared := c.first.sourceID == c.second.sourceID; shared != c.shared {
			t.Errorf("%s: shared is %v", name, shared)
		}
	}
}

func TestWhichCachesServeTheCollector(t *testing.T) {
	api := configMaps.API()
	for name, c := range map[string]struct {
		source Source
		serves bool
	}{
		"whole":                    {configMaps, true},
		"packed":                   {configMaps.Packed(nil), true},
		"metadata":                 {Metadata(api), true},
		"without data":             {configMaps.Without("data"), true},
		"a projection's promise":   {projection("immutable").KeepsMetadata(), true},
		"a projection":             {projection(), false},
		"without owners":           {configMaps.Without("metadata.ownerReferences"), false},
		"without a part of owners": {configMaps.Without("metadata.ownerReferences.uid"), false},
		"without finalizers":       {configMaps.Without("metadata.finalizers"), false},
		"one namespace":            {configMaps.Where("a", ""), false},
		"not a built-in type":      {Typed(api, reflect.TypeFor[*unstructured.Unstructured]()), false},
	} {
		if serves := c.source.holdsAllMetadata(); serves != c.serves {
			t.Errorf("%s: serves is %v", name, serves)
		}
	}
}

func TestJSONIsTrimmedAsProtobufIs(t *testing.T) {
	whole := &corev1.ConfigMap{Data: map[string]string{"a": "b"}, BinaryData: map[string][]byte{"c": {1}}}
	whole.Name, whole.Labels = "web", map[string]string{"app": "web"}
	asJSON, _ := json.Marshal(whole)
	asProtobuf, _ := whole.Marshal()
	for name, source := range map[string]Source{"projected": projection("data"), "without a field": configMaps.Without("binaryData")} {
		got, jsonErr := new(Factory).Decode(&source, kube.Raw{Data: asJSON})
		want, protobufErr := new(Factory).Decode(&source, kube.Raw{Data: asProtobuf, Protobuf: true})
		if jsonErr != nil || protobufErr != nil || !reflect.DeepEqual(got, want) || got.(*corev1.ConfigMap).BinaryData != nil {
			t.Errorf("%s: JSON gives %v (%v), and protobuf %v (%v)", name, got, jsonErr, want, protobufErr)
		}
	}
}

func TestAPackedCacheDropsManagedFieldsAndNoticesUnknownOnes(t *testing.T) {
	source := configMaps.Packed(func(protobuf []byte) (meta.Object, error) {
		m := &corev1.ConfigMap{}
		return m, m.Unmarshal(protobuf)
	})
	stored := &corev1.ConfigMap{Data: map[string]string{"key": "value"}}
	stored.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubectl"}}
	known, _ := stored.Marshal()
	newer := protowire.AppendVarint(protowire.AppendTag(slices.Clone(known), 99, protowire.VarintType), 1)
	for lacksFields, encoded := range map[bool][]byte{false: known, true: newer} {
		f := &Factory{}
		o, err := f.Decode(&source, kube.Raw{Protobuf: true, Data: encoded})
		if err != nil {
			t.Fatal(err)
		}
		if m := o.(*corev1.ConfigMap); m.ManagedFields != nil || m.Data["key"] != "value" || f.MayLackFields(source.API()) != lacksFields {
			t.Errorf("got %v, and MayLackFields is not %v", m, lacksFields)
		}
	}
}
