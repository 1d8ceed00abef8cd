package memserver

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/minikcm/minikcm/loop/meta"
)

// bind gives a pod its node. Unlike a real server, it sets no condition. It needs the lock.
func (s *Server) bind(r Request) (Result, error) {
	var binding corev1.Binding
	if err := json.Unmarshal(r.Body, &binding); err != nil {
		return Result{}, apierrors.NewBadRequest(fmt.Sprintf("the body is no Binding: %v", err))
	}
	stored := s.objects[pods][meta.Key{Namespace: r.Namespace, Name: binding.Name}]
	if stored == nil {
		return Result{}, apierrors.NewNotFound(pods, binding.Name)
	}
	node, _, _ := unstructured.NestedString(stored.Object, "spec", "nodeName")
	if node != "" || stored.GetDeletionTimestamp() != nil || binding.UID != "" && binding.UID != stored.GetUID() {
		return Result{}, apierrors.NewConflict(pods, binding.Name, errors.New("it has a node, is being deleted, or is another pod"))
	}
	bound := stored.DeepCopy()
	if err := unstructured.SetNestedField(bound.Object, binding.Target.Name, "spec", "nodeName"); err != nil {
		return Result{}, err
	}
	s.commit(s.types[pods], stored, bound)
	return Result{Before: stored, After: &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Status", "status": "Success"}}}, nil
}
