package looptest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/minikcm/minikcm/internal/memserver"
	"github.com/minikcm/minikcm/loop"
)

// YAML spells a typed object as [World.Add] takes it.
func YAML(o loop.Whole) string {
	o = o.DeepCopyObject().(loop.Whole)
	if o.GetObjectKind().GroupVersionKind().Kind == "" {
		o.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{Kind: reflect.TypeOf(o).Elem().Name()})
	}
	encoded, err := json.Marshal(o)
	if err != nil {
		panic(fmt.Sprintf("looptest: encoding %T: %v", o, err))
	}
	return string(encoded)
}

// Add stores objects just as they are written, with their status and their timestamps.
// Each string is one object. It may go on with patches in further YAML documents, which apply as in [World.Edit]: see [With].
func (w *World) Add(objects ...string) {
	w.tester.Helper()
	for _, text := range objects {
		documents := strings.Split(text, documentSeparator)
		t, o := w.parse(documents[0])
		for _, patch := range documents[1:] {
			o = w.patched(t, o, patch)
		}
		if t.Namespaced {
			o.SetNamespace(cmp.Or(o.GetNamespace(), metav1.NamespaceDefault))
		}
		if o.GetName() == "" || w.stored(t, loop.KeyOf(o)) {
			w.fatalf("cannot add the %s %q: it needs a name that is not taken", t.Kind, loop.KeyOf(o))
		}
		if uid := usualUID(o); o.GetUID() == "" && !w.usedUIDs[uid] {
			w.usedUIDs[uid] = true
			o.SetUID(uid)
		}
		w.server.Load(t, o)
	}
}

const documentSeparator = "\n---\n"

// With returns an object's YAML with changes, which apply as in [World.Edit]. It lets many rows vary one fixture.
func With(object string, patches ...string) string {
	return strings.Join(append([]string{object}, patches...), documentSeparator)
}

func usualUID(o memserver.Object) types.UID {
	uid := strings.ToLower(o.GetKind()) + "-" + o.GetName()
	if namespace := o.GetNamespace(); namespace != "" && namespace != metav1.NamespaceDefault {
		uid += "." + namespace
	}
	return types.UID(uid)
}

func (w *World) stored(t memserver.Type, key loop.Key) bool {
	_, err := w.server.Do(memserver.Request{Verb: "get", Resource: t.GroupResource(), Version: t.Version, Key: key})
	return err == nil
}

func (w *World) parse(text string) (memserver.Type, memserver.Object) {
	w.tester.Helper()
	data := w.toJSON(text)
	var header metav1.TypeMeta
	w.must(json.Unmarshal(data, &header))
	t := w.typeOf(header.Kind)
	w.checkFieldNames(t, data)
	o, err := t.Decode(data)
	w.must(err)
	return t, o
}

func (w *World) toJSON(text string) []byte {
	w.tester.Helper()
	data, err := yaml.YAMLToJSONStrict([]byte(text))
	if err != nil {
		w.fatalf("%v, in:\n%s", err, text)
	}
	return data
}

// checkFieldNames fails on a field that a built-in kind lacks, which the server would drop in silence.
// It lets pass what begins with $, since those are the directives of a strategic merge patch.
func (w *World) checkFieldNames(t memserver.Type, data []byte) {
	w.tester.Helper()
	if t.Go == nil {
		return
	}
	unknown, err := strictjson.UnmarshalStrict(data, reflect.New(t.Go).Interface(), strictjson.DisallowUnknownFields)
	unknown = slices.DeleteFunc(unknown, func(err error) bool { return strings.Contains(err.Error(), "$") })
	if err := errors.Join(append(unknown, err)...); err != nil {
		w.fatalf("this does not fit a %s: %v, in:\n%s", t.Kind, err, data)
	}
}

// Edit patches the objects that a reference names, status included. As with kubectl patch, lists of a built-in kind
// such as containers, conditions, owners and finalizers are merged, and null removes a field. A change of the spec raises the generation.
func (w *World) Edit(reference, patch string) {
	w.tester.Helper()
	t, objects := w.mustFind(reference)
	for _, o := range objects {
		w.server.Load(t, w.patched(t, o, patch))
	}
}

func (w *World) patched(t memserver.Type, o memserver.Object, patch string) memserver.Object {
	w.tester.Helper()
	data := w.toJSON(patch)
	w.checkFieldNames(t, data)
	patchType := types.StrategicMergePatchType
	if t.Go == nil {
		patchType = types.MergePatchType
	}
	o, err := t.Patch(o, patchType, data)
	w.must(err)
	return o
}

// Delete deletes objects as kubectl would, so finalizers and a pod's grace period hold them.
func (w *World) Delete(reference string) {
	w.tester.Helper()
	w.DeleteWith(reference, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
}

// DeleteWith is [World.Delete] with options. A grace period of 0 finishes a pod's deletion, as its kubelet would.
func (w *World) DeleteWith(reference string, options metav1.DeleteOptions) {
	w.tester.Helper()
	body, err := json.Marshal(options)
	w.must(err)
	t, objects := w.mustFind(reference)
	for _, o := range objects {
		_, err := w.server.Do(memserver.Request{Verb: "delete", Resource: t.GroupResource(), Version: t.Version, Key: loop.KeyOf(o), Body: body})
		w.must(err)
	}
}

// Remove makes objects vanish, whatever holds them.
func (w *World) Remove(reference string) {
	w.tester.Helper()
	t, objects := w.mustFind(reference)
	for _, o := range objects {
		w.server.Remove(t, loop.KeyOf(o))
	}
}

// Names returns the sorted names of the objects that a reference names.
func (w *World) Names(reference string) (names []string) {
	w.tester.Helper()
	_, objects := w.find(reference)
	for _, o := range objects {
		names = append(names, o.GetName())
	}
	return names
}

// Objects returns copies of the objects that a reference names, sorted by name. T is their struct, such as corev1.Pod.
func Objects[T any](w *World, reference string) (typed []*T) {
	w.tester.Helper()
	_, objects := w.find(reference)
	for _, o := range objects {
		converted := new(T)
		w.must(runtime.DefaultUnstructuredConverter.FromUnstructured(o.DeepCopy().Object, converted))
		typed = append(typed, converted)
	}
	return typed
}

// Object is [Objects] for a reference that must name exactly one.
func Object[T any](w *World, reference string) *T {
	w.tester.Helper()
	objects := Objects[T](w, reference)
	if len(objects) != 1 {
		w.fatalf("%s names %d objects, want 1", reference, len(objects))
	}
	return objects[0]
}

// ExpectObject checks that a reference names some objects, and that each has the given fields, as [Call.With] compares them.
func (w *World) ExpectObject(reference, fields string) {
	w.tester.Helper()
	_, objects := w.mustFind(reference)
	for _, o := range objects {
		if differences := w.compare(fields, o.Object); len(differences) > 0 {
			w.fatalf("%s differs:\n  %s", o.GetName(), strings.Join(differences, "\n  "))
		}
	}
}

// ExpectCount checks how many objects a reference names.
func (w *World) ExpectCount(reference string, want int) {
	w.tester.Helper()
	if names := w.Names(reference); len(names) != want {
		w.fatalf("%s names %q, want %d objects", reference, names, want)
	}
}

func (w *World) find(text string) (memserver.Type, []memserver.Object) {
	w.tester.Helper()
	r := parseReference(text)
	t := w.typeOf(r.kind)
	return t, slices.DeleteFunc(w.server.Objects(t.GroupResource()), func(o memserver.Object) bool {
		return !r.matches(objectName{r.kind, o.GetNamespace(), o.GetName()})
	})
}

func (w *World) mustFind(text string) (memserver.Type, []memserver.Object) {
	w.tester.Helper()
	t, objects := w.find(text)
	if len(objects) == 0 {
		w.fatalf("there is no %s", text)
	}
	return t, objects
}
