package memserver

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/minikcm/minikcm/loop/meta"
)

func (s *Server) create(t Type, r Request) (Result, error) {
	o, err := t.Decode(r.Body)
	if err != nil {
		return Result{}, err
	}
	if prefix := o.GetGenerateName(); o.GetName() == "" && prefix != "" {
		o.SetName(prefix[:min(len(prefix), meta.MaxGeneratedNamePrefix)] + rand.String(meta.GeneratedNameSuffix))
	}
	o.SetNamespace(r.Namespace)
	o.SetUID(uuid.NewUUID())
	o.SetCreationTimestamp(metav1.Now())
	o.SetDeletionTimestamp(nil)
	o.SetDeletionGracePeriodSeconds(nil)
	if t.Generations {
		o.SetGeneration(1)
	}
	resetStatus(t, o)

	if namespace := s.objects[namespaces][meta.Key{Name: r.Namespace}]; namespace != nil && namespace.GetDeletionTimestamp() != nil {
		return Result{}, namespaceTerminating(r, o)
	}
	anyPathSegment := func(name string, _ bool) []string { return content.IsPathSegmentName(name) }
	if problems := validation.ValidateObjectMetaAccessor(o, t.Namespaced, anyPathSegment, field.NewPath("metadata")); len(problems) > 0 {
		return Result{}, apierrors.NewInvalid(t.GroupKind(), o.GetName(), problems)
	}
	if s.objects[r.Resource][meta.KeyOf(o)] != nil {
		return Result{}, apierrors.NewAlreadyExists(r.Resource, o.GetName())
	}
	o, err = t.normalize(o)
	if err != nil {
		return Result{}, err
	}
	s.commit(t, nil, o)
	return Result{After: o}, nil
}

// resetStatus gives a new object the status that it starts with, whatever its creator has written there. Only a Node keeps that.
func resetStatus(t Type, o Object) {
	switch t.GroupResource() {
	case nodes:
	case pods, pvcs, pvs:
		o.Object["status"] = map[string]any{"phase": "Pending"}
	case namespaces:
		o.Object["status"] = map[string]any{"phase": "Active"}
		o.Object["spec"] = map[string]any{"finalizers": []any{string(corev1.FinalizerKubernetes)}}
	default:
		if t.has("status") {
			delete(o.Object, "status")
		}
	}
}

func namespaceTerminating(r Request, o Object) error {
	reason := fmt.Errorf("the namespace %s is being terminated, and takes no new content", r.Namespace)
	err := apierrors.NewForbidden(r.Resource, o.GetName(), reason)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause, Field: "metadata.namespace"}}
	return err
}

// normalize spells an object as decoding it would, so that equal objects compare as equal.
func (t Type) normalize(o Object) (Object, error) {
	encoded, err := o.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return t.Decode(encoded)
}

// update carries out an update or a patch.
func (s *Server) update(t Type, stored Object, r Request) (Result, error) {
	sent, err := t.sent(stored, r)
	if err != nil {
		return Result{}, err
	}
	if err := checkPreconditions(r, stored, sent); err != nil {
		return Result{}, err
	}
	next, err := t.normalize(accept(t, r.Subresource, stored, sent))
	if err != nil {
		return Result{}, err
	}
	if r.Subresource != "status" { // A Deployment's annotations can change there too, but do not count then.
		countGeneration(t, stored, next)
	}
	if problems := validation.ValidateObjectMetaAccessorUpdate(next, stored, field.NewPath("metadata")); len(problems) > 0 {
		return Result{}, apierrors.NewInvalid(t.GroupKind(), r.Name, problems)
	}
	return Result{Before: stored, After: s.replace(t, stored, next)}, nil
}

// sent returns the object that an update or a patch asks for.
func (t Type) sent(stored Object, r Request) (Object, error) {
	if r.Verb == "update" {
		return t.Decode(r.Body)
	}
	return t.Patch(stored, r.PatchType, r.Body)
}

// Patch returns a patched copy of an object.
func (t Type) Patch(o Object, patchType types.PatchType, patch []byte) (Object, error) {
	original, err := o.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var patched []byte
	switch {
	case patchType == types.MergePatchType, patchType == types.ApplyYAMLPatchType:
		patched, err = jsonpatch.MergePatch(original, patch)
	case patchType == types.StrategicMergePatchType && t.Go != nil:
		patched, err = strategicpatch.StrategicMergePatch(original, patch, reflect.New(t.Go).Interface())
	case patchType == types.JSONPatchType:
		patched, err = applyJSONPatch(original, patch)
	default:
		return nil, apierrors.NewGenericServerResponse(http.StatusUnsupportedMediaType, "patch", t.GroupResource(), o.GetName(), "", 0, false)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the patch does not apply: %v", err))
	}
	return t.Decode(patched)
}

func applyJSONPatch(original, patch []byte) ([]byte, error) {
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, err
	}
	return operations.Apply(original)
}

// checkPreconditions takes a resourceVersion in the sent object for a precondition, and in an update the UID too.
// A patch that changes the UID fails later, in validation.
func checkPreconditions(r Request, stored, sent Object) error {
	var wanted metav1.Preconditions
	if version := sent.GetResourceVersion(); version != "" {
		wanted.ResourceVersion = &version
	}
	if uid := sent.GetUID(); uid != "" && r.Verb == "update" {
		wanted.UID = &uid
	}
	return meets(r.Resource, stored, wanted)
}

func meets(resource schema.GroupResource, o Object, wanted metav1.Preconditions) error {
	switch {
	case wanted.UID != nil && *wanted.UID != o.GetUID():
		return apierrors.NewConflict(resource, o.GetName(), fmt.Errorf("its UID is %s, not %s", o.GetUID(), *wanted.UID))
	case wanted.ResourceVersion != nil && *wanted.ResourceVersion != o.GetResourceVersion():
		return apierrors.NewConflict(resource, o.GetName(), errors.New("it has changed since it was read"))
	default:
		return nil
	}
}

// accept returns the sent object, with the stored value of everything that a write to the subresource cannot change.
func accept(t Type, subresource string, stored, sent Object) Object {
	keep := func(path ...string) {
		unstructured.RemoveNestedField(sent.Object, path...)
		if value, found, _ := unstructured.NestedFieldNoCopy(stored.Object, path...); found && value != nil {
			_ = unstructured.SetNestedField(sent.Object, value, path...) // It fails only where a parent is no map, and decoding has ruled that out.
		}
	}
	keep("metadata", "creationTimestamp")
	keep("metadata", "generation")
	keep("metadata", "resourceVersion")
	keep("metadata", "deletionTimestamp")
	keep("metadata", "deletionGracePeriodSeconds")
	sent.SetUID(cmp.Or(sent.GetUID(), stored.GetUID()))
	sent.SetNamespace(stored.GetNamespace())

	switch subresource {
	case "status", "approval":
		keep("spec")
		if t.Go == nil { // The status of a built-in kind may come with changes to its metadata, but a custom resource's may not.
			keep("metadata")
		}
	case "finalize":
		keep("status")
	default:
		if t.has("status") {
			keep("status")
		}
		if t.has("finalize") {
			keep("spec", "finalizers")
		}
	}
	return sent
}

// countGeneration raises the generation if anything outside metadata and status has changed. A Deployment's annotations count too.
func countGeneration(t Type, stored, next Object) {
	counted := func(o Object) map[string]any {
		fields := maps.Clone(o.Object)
		delete(fields, "status")
		delete(fields, "metadata")
		if t.GroupResource() == deployments {
			fields["annotations"] = o.GetAnnotations()
		}
		return fields
	}
	if t.Generations && !reflect.DeepEqual(counted(stored), counted(next)) {
		next.SetGeneration(stored.GetGeneration() + 1)
	}
}
