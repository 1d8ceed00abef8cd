package memserver

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
)

func (r Request) deleteOptions() (options metav1.DeleteOptions, err error) {
	if len(r.Body) == 0 {
		return options, nil
	}
	if err := json.Unmarshal(r.Body, &options); err != nil {
		return options, apierrors.NewBadRequest(fmt.Sprintf("the body is no DeleteOptions: %v", err))
	}
	return options, nil
}

func (s *Server) deleteCollection(t Type, r Request) (Result, error) {
	selected, err := r.filter()
	if err != nil {
		return Result{}, err
	}
	doomed := slices.DeleteFunc(s.objectsAt(r.Resource, s.revision()), func(o Object) bool { return !selected(o) })
	list := listOf(t, doomed, s.revision())
	for _, o := range doomed {
		if _, err := s.delete(t, o, r); err != nil {
			return Result{}, err
		}
	}
	return Result{After: list}, nil
}

// delete removes an object, or marks it as terminating if a finalizer or a grace period holds it.
func (s *Server) delete(t Type, stored Object, r Request) (Result, error) {
	options, err := r.deleteOptions()
	if err != nil {
		return Result{}, err
	}
	if err := meets(r.Resource, stored, ptr.Deref(options.Preconditions, metav1.Preconditions{})); err != nil {
		return Result{}, err
	}
	next := stored.DeepCopy()
	grace := gracePeriod(t, stored, options)
	switch running := ptr.Deref(stored.GetDeletionGracePeriodSeconds(), 0); {
	case stored.GetDeletionTimestamp() == nil:
		beginDeletion(t, next, grace)
	case running == 0:
	case options.GracePeriodSeconds != nil && grace < running:
		// A shorter grace period counts from the first request.
		setDeadline(next, stored.GetDeletionTimestamp().Add(-time.Duration(running)*time.Second), grace)
	default:
		return Result{Before: stored, After: stored}, nil
	}
	setPropagationFinalizer(t, next, options)
	if mayGo(t, next) {
		s.commit(t, stored, nil)
		return Result{Before: stored, After: next}, nil
	}
	return Result{Before: stored, After: s.replace(t, stored, next)}, nil
}

// gracePeriod is 0 for all but a pod that may be running, whose kubelet has to stop it first.
func gracePeriod(t Type, o Object, options metav1.DeleteOptions) (seconds int64) {
	node, _, _ := unstructured.NestedString(o.Object, "spec", "nodeName")
	phase, _, _ := unstructured.NestedString(o.Object, "status", "phase")
	if t.GroupResource() != pods || node == "" || phase == string(corev1.PodSucceeded) || phase == string(corev1.PodFailed) {
		return 0
	}
	seconds, specified, _ := unstructured.NestedInt64(o.Object, "spec", "terminationGracePeriodSeconds")
	if !specified {
		seconds = corev1.DefaultTerminationGracePeriodSeconds
	}
	return ptr.Deref(options.GracePeriodSeconds, seconds)
}

func beginDeletion(t Type, o Object, grace int64) {
	if t.GroupResource() == namespaces {
		o.SetDeletionTimestamp(new(metav1.Now()))
		_ = unstructured.SetNestedField(o.Object, string(corev1.NamespaceTerminating), "status", "phase") // A decoded status is a map.
		return
	}
	setDeadline(o, time.Now(), grace)
	if generation := o.GetGeneration(); generation > 0 {
		o.SetGeneration(generation + 1)
	}
}

func setDeadline(o Object, requested time.Time, grace int64) {
	o.SetDeletionTimestamp(new(metav1.NewTime(requested.Add(time.Duration(grace) * time.Second))))
	o.SetDeletionGracePeriodSeconds(&grace)
}

// setPropagationFinalizer leaves the garbage collector the finalizer that says what becomes of the dependents.
// Without a policy in the request, such a finalizer stays if there is one. Jobs and ReplicationControllers orphan by default.
func setPropagationFinalizer(t Type, o Object, options metav1.DeleteOptions) {
	isPropagation := func(f string) bool {
		return f == metav1.FinalizerOrphanDependents || f == metav1.FinalizerDeleteDependents
	}
	policy := metav1.DeletePropagationBackground
	switch {
	case options.PropagationPolicy != nil:
		policy = *options.PropagationPolicy
	case slices.ContainsFunc(o.GetFinalizers(), isPropagation):
		return
	case t.GroupResource() == jobs, t.GroupResource() == replicationControllers:
		policy = metav1.DeletePropagationOrphan
	}
	finalizers := slices.DeleteFunc(o.GetFinalizers(), isPropagation)
	switch policy {
	case metav1.DeletePropagationOrphan:
		finalizers = append(finalizers, metav1.FinalizerOrphanDependents)
	case metav1.DeletePropagationForeground:
		finalizers = append(finalizers, metav1.FinalizerDeleteDependents)
	}
	if len(finalizers) == 0 {
		finalizers = nil // The field is then absent, as it is after decoding.
	}
	o.SetFinalizers(finalizers)
}

// mayGo reports whether an object is terminating, and nothing holds it.
func mayGo(t Type, o Object) bool {
	if o.GetDeletionTimestamp() == nil || len(o.GetFinalizers()) > 0 || ptr.Deref(o.GetDeletionGracePeriodSeconds(), 0) > 0 {
		return false
	}
	inSpec, _, _ := unstructured.NestedStringSlice(o.Object, "spec", "finalizers")
	return !t.has("finalize") || len(inSpec) == 0
}
