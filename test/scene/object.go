package scene

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
)

// Ways to delete an object, and metadata that delays its going.
const (
	Background = metav1.DeletePropagationBackground
	Foreground = metav1.DeletePropagationForeground
	Orphan     = metav1.DeletePropagationOrphan

	// Pinned is metadata that keeps a deleted object around until Unpin.
	Pinned = "finalizers: [example.com/pin]"
	// SlowToStop is metadata that keeps a deleted pod terminating.
	SlowToStop = "annotations: {" + lab.HoldAnnotation + ": forever}"
)

// Object is one API object, told from any later one of the same name by its UID.
type Object struct {
	*unstructured.Unstructured
	api dynamic.ResourceInterface
}

// Create makes an object from YAML. Cluster-scoped objects take an empty ns.
func Create(t *testing.T, c *lab.Cluster, ns, format string, args ...any) Object {
	t.Helper()
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("---\n"+strings.TrimPrefix(fmt.Sprintf(format, args...), "---\n")), &u.Object); err != nil {
		t.Fatal(err)
	}
	resource, _ := meta.UnsafeGuessKindToResource(u.GroupVersionKind())
	api := c.Dynamic.Resource(resource).Namespace(ns)
	return Object{lab.OK(api.Create(t.Context(), u, metav1.CreateOptions{FieldValidation: "Strict"}))(t), api}
}

// Lookup finds an existing object of the core group.
func Lookup(t *testing.T, c *lab.Cluster, ns, resource, name string) Object {
	t.Helper()
	api := c.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace(ns)
	return Object{lab.OK(api.Get(t.Context(), name, metav1.GetOptions{}))(t), api}
}

// Named makes an object that needs nothing but metadata.
func Named(t *testing.T, c *lab.Cluster, ns, apiVersion, kind, name string, metadata ...string) Object {
	t.Helper()
	return Create(t, c, ns, "{apiVersion: %s, kind: %s, metadata: {name: %s, %s}}", apiVersion, kind, name, strings.Join(metadata, ", "))
}

// ConfigMap makes an empty ConfigMap.
func ConfigMap(t *testing.T, c *lab.Cluster, ns, name string, metadata ...string) Object {
	t.Helper()
	return Named(t, c, ns, "v1", "ConfigMap", name, metadata...)
}

// Read fetches the object as it is now.
func Read[T any](t *testing.T, o Object) *T {
	t.Helper()
	typed := new(T)
	u := lab.OK(o.api.Get(t.Context(), o.GetName(), metav1.GetOptions{}))(t)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, typed); err != nil {
		t.Fatal(err)
	}
	return typed
}

// Edit changes the object, or one of its subresources, retrying on conflict.
func Edit[T any](t *testing.T, o Object, change func(*T), subresource ...string) {
	t.Helper()
	if err := retry.RetryOnConflict(wait.Backoff{Steps: 100, Duration: 20 * time.Millisecond, Jitter: 1}, func() error {
		typed := Read[T](t, o)
		change(typed)
		u := &unstructured.Unstructured{Object: lab.OK(runtime.DefaultUnstructuredConverter.ToUnstructured(typed))(t)}
		_, err := o.api.Update(t.Context(), u, metav1.UpdateOptions{}, subresource...)
		return err
	}); err != nil {
		t.Fatal(err)
	}
}

// Patch applies a merge patch written as YAML.
func (o Object) Patch(t *testing.T, format string, args ...any) {
	t.Helper()
	body := lab.OK(yaml.ToJSON(fmt.Appendf([]byte("---\n"), format, args...)))(t)
	lab.OK(o.api.Patch(t.Context(), o.GetName(), types.MergePatchType, body, metav1.PatchOptions{}))(t)
}

// Unpin removes every finalizer.
func (o Object) Unpin(t *testing.T) {
	t.Helper()
	o.Patch(t, "metadata: {finalizers: null}")
}

// Delete deletes the object.
func (o Object) Delete(t *testing.T, policy metav1.DeletionPropagation) {
	t.Helper()
	if err := o.api.Delete(t.Context(), o.GetName(), metav1.DeleteOptions{PropagationPolicy: &policy}); err != nil {
		t.Fatal(err)
	}
}

// ForceDelete removes a pod without waiting for its kubelet.
func (o Object) ForceDelete(t *testing.T) {
	t.Helper()
	if err := o.api.Delete(t.Context(), o.GetName(), metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](0)}); err != nil {
		t.Fatal(err)
	}
}

// Is holds for an object in one of the states "intact", "terminating" and "gone".
func (o Object) Is(states ...string) error {
	state := "intact"
	switch u, err := o.api.Get(context.Background(), o.GetName(), metav1.GetOptions{}); {
	case apierrors.IsNotFound(err), err == nil && u.GetUID() != o.GetUID():
		state = "gone"
	case err != nil:
		return err
	case u.GetDeletionTimestamp() != nil:
		state = "terminating"
	}
	return lab.Want(slices.Contains(states, state), "%s %s %s", o.GetKind(), o.GetName(), state)
}

// Intact holds for an object that nobody has deleted.
func (o Object) Intact() error { return o.Is("intact") }

// Terminating holds for an object that is deleted and still there.
func (o Object) Terminating() error { return o.Is("terminating") }

// Gone holds once the object no longer exists.
func (o Object) Gone() error { return o.Is("gone") }

// Evicted holds for a pod that was deleted, whether or not its kubelet has answered.
func (o Object) Evicted() error { return o.Is("terminating", "gone") }

// HasEvent checks for an event about the object.
func HasEvent(t *testing.T, c *lab.Cluster, o Object, reason string) func() error {
	return func() error {
		selector := fmt.Sprintf("involvedObject.uid=%s,reason=%s", o.GetUID(), reason)
		events := lab.OK(c.Client.CoreV1().Events("").List(t.Context(), metav1.ListOptions{FieldSelector: selector}))(t).Items
		return lab.Want(len(events) > 0, "no %s event on %s", reason, o.GetName())
	}
}
