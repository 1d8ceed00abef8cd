package memserver

import (
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

var scaleType = builtIn[autoscalingv1.Scale](autoscalingv1.SchemeGroupVersion, "scale")

// scale reads or writes the subresource scale, which stands for spec.replicas and status.replicas.
func (s *Server) scale(t Type, stored Object, r Request) (Result, error) {
	before, err := scaleOf(t, stored)
	if err != nil || r.Verb == "get" {
		return Result{After: before}, err
	}
	if r.Verb == "delete" {
		return Result{}, apierrors.NewMethodNotSupported(r.Resource, r.Verb)
	}
	sent, err := scaleType.sent(before, r)
	if err != nil {
		return Result{}, err
	}
	if err := checkPreconditions(r, stored, sent); err != nil {
		return Result{}, err
	}
	next := stored.DeepCopy()
	replicas, _, _ := unstructured.NestedInt64(sent.Object, "spec", "replicas")
	if err := unstructured.SetNestedField(next.Object, replicas, "spec", "replicas"); err != nil {
		return Result{}, err
	}
	countGeneration(t, stored, next)
	after, err := scaleOf(t, s.replace(t, stored, next))
	return Result{Before: before, After: after}, err
}

func scaleOf(t Type, o Object) (Object, error) {
	selector, err := selectorOf(t, o)
	if err != nil {
		return nil, err
	}
	wanted, _, _ := unstructured.NestedInt64(o.Object, "spec", "replicas")
	actual, _, _ := unstructured.NestedInt64(o.Object, "status", "replicas")
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&autoscalingv1.Scale{
		TypeMeta: metav1.TypeMeta{APIVersion: scaleType.GroupVersion().String(), Kind: scaleType.Kind},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID(),
			ResourceVersion: o.GetResourceVersion(), CreationTimestamp: o.GetCreationTimestamp(),
		},
		Spec:   autoscalingv1.ScaleSpec{Replicas: int32(wanted)},
		Status: autoscalingv1.ScaleStatus{Replicas: int32(actual), Selector: selector},
	})
	return &unstructured.Unstructured{Object: fields}, err
}

// selectorOf returns the text of an object's selector. A custom resource has that in status.selector.
func selectorOf(t Type, o Object) (string, error) {
	if t.Go == nil {
		text, _, err := unstructured.NestedString(o.Object, "status", "selector")
		return text, err
	}
	if t.GroupResource() == replicationControllers {
		set, _, err := unstructured.NestedStringMap(o.Object, "spec", "selector")
		return labels.Set(set).String(), err
	}
	fields, _, _ := unstructured.NestedMap(o.Object, "spec", "selector")
	var structured metav1.LabelSelector
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &structured); err != nil {
		return "", err
	}
	selector, err := metav1.LabelSelectorAsSelector(&structured)
	if err != nil {
		return "", err
	}
	return selector.String(), nil
}
