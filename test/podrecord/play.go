package podrecord

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
)

// A Recording follows one pod and its warning Events. It reads its watches only while one of its methods waits.
type Recording struct {
	History

	client   kubernetes.Interface
	pod      *corev1.Pod
	statuses watch.Interface
	warnings watch.Interface
	// awaited counts the statuses up to the one that ended the last wait. The next wait looks only at later ones.
	awaited int
}

// Play creates a script's pod and takes its steps. The watches last until ctx ends.
// If a step fails, the recording that comes with the error holds what was seen until then.
func Play(ctx context.Context, client kubernetes.Interface, namespace string, script Script) (*Recording, error) {
	r := &Recording{client: client}
	if err := r.begin(ctx, namespace, script.Pod); err != nil {
		return r, fmt.Errorf("starting the pod %s: %w", script.Pod.Name, err)
	}
	for i, step := range script.Steps {
		if err := r.take(ctx, step); err != nil {
			return r, fmt.Errorf("taking step %d of the pod %s: %w", i+1, script.Pod.Name, err)
		}
	}
	return r, nil
}

// CutAtLastAwaited drops the statuses that came after the last one that a step awaited.
func (r *Recording) CutAtLastAwaited() { r.Statuses = r.Statuses[:r.awaited] }

func (r *Recording) begin(ctx context.Context, namespace string, pod *corev1.Pod) (err error) {
	r.pod, err = r.client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	r.Statuses = []Status{reduce(r.pod)}
	r.statuses, err = r.client.CoreV1().Pods(namespace).Watch(ctx, metav1.SingleObject(r.pod.ObjectMeta))
	if err != nil {
		return err
	}
	ofThePod := metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.uid=" + string(r.pod.UID)}
	r.warnings, err = r.client.CoreV1().Events(namespace).Watch(ctx, ofThePod)
	return err
}

func (r *Recording) take(ctx context.Context, step Step) (err error) {
	pods := r.client.CoreV1().Pods(r.pod.Namespace)
	switch {
	case step.Await != nil:
		err = r.await(ctx, step.Await)
	case step.Warning != "":
		err = r.Until(ctx, func() bool { return strings.Contains(strings.Join(r.Warnings, "\n"), step.Warning) })
	case step.Patch != nil:
		_, err = pods.Patch(ctx, r.pod.Name, types.StrategicMergePatchType, step.Patch, metav1.PatchOptions{})
	case step.PatchStatus != nil:
		_, err = pods.Patch(ctx, r.pod.Name, types.StrategicMergePatchType, step.PatchStatus, metav1.PatchOptions{}, "status")
	case step.CreateSecret != "":
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: step.CreateSecret}}
		_, err = r.client.CoreV1().Secrets(r.pod.Namespace).Create(ctx, secret, metav1.CreateOptions{})
	case step.CreateConfigMap != "":
		configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: step.CreateConfigMap}}
		_, err = r.client.CoreV1().ConfigMaps(r.pod.Namespace).Create(ctx, configMap, metav1.CreateOptions{})
	case step.Delete:
		err = pods.Delete(ctx, r.pod.Name, metav1.DeleteOptions{})
	default:
		err = errors.New("the step is empty")
	}
	return err
}

func (r *Recording) await(ctx context.Context, phrases []string) error {
	match := func() int {
		return slices.IndexFunc(r.Statuses[r.awaited:], func(status Status) bool { return status.holds(phrases) })
	}
	if err := r.Until(ctx, func() bool { return match() >= 0 }); err != nil {
		return fmt.Errorf("waiting for %q: %w", phrases, err)
	}
	r.awaited += match() + 1
	return nil
}

// Until records until done returns true or ctx ends.
func (r *Recording) Until(ctx context.Context, done func() bool) error {
	for !done() {
		var event watch.Event
		select {
		case event = <-r.statuses.ResultChan():
		case event = <-r.warnings.ResultChan():
		case <-ctx.Done():
			return ctx.Err()
		}
		switch object := event.Object.(type) {
		case *corev1.Pod:
			r.addStatus(reduce(object))
			if event.Type == watch.Deleted {
				r.addStatus("gone")
			}
		case *corev1.Event:
			r.addWarning(object.Reason + ": " + anonymous(strings.TrimSpace(object.Message), r.pod))
		case nil:
			return errors.Join(errors.New("a watch has ended"), ctx.Err())
		default:
			return apierrors.FromObject(object)
		}
	}
	return nil
}

// For records for a while longer.
func (r *Recording) For(ctx context.Context, d time.Duration) error {
	while, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	if err := r.Until(while, func() bool { return false }); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return ctx.Err()
}

func (r *Recording) addStatus(status Status) {
	if status != r.Last() {
		r.Statuses = append(r.Statuses, status)
	}
}

func (r *Recording) addWarning(warning string) {
	if at, known := slices.BinarySearch(r.Warnings, warning); !known {
		r.Warnings = slices.Insert(r.Warnings, at, warning)
	}
}
