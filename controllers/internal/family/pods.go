package family

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/minikcm/minikcm/controllers/internal/pod"
	"github.com/minikcm/minikcm/loop"
)

// MaxPerPass bounds the pods that one pass creates or deletes, so that no owner starves the others.
// The pods' own changes wake the owner for the rest.
const MaxPerPass = 500

// Pods is a family whose children are pods.
type Pods[O loop.Object] struct{ *Family[O, *pod.Pod] }

// NewPods makes a family of pods. Call it in Setup.
func NewPods[O loop.Object](l *loop.Loop, owners *loop.Kind[O], selector func(O) *metav1.LabelSelector) Pods[O] {
	return Pods[O]{New(owners, loop.Watch(l, pod.Resource), selector)}
}

// Stamp makes a pod for an owner from a template. It has a generateName, and is the caller's to change.
func (f Pods[O]) Stamp(owner O, template *corev1.PodTemplateSpec) *corev1.Pod {
	template = template.DeepCopy()
	prefix := owner.GetName() + "-"
	if len(prefix) > validation.DNS1123SubdomainMaxLength {
		prefix = owner.GetName()
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.GetNamespace(), GenerateName: prefix, OwnerReferences: []metav1.OwnerReference{f.Reference(owner)},
			Labels: template.Labels, Annotations: template.Annotations, Finalizers: template.Finalizers,
		},
		Spec: template.Spec,
	}
}

// Create creates a pod, with upstream's events on the owner.
func (f Pods[O]) Create(p *loop.Pass, owner O, fresh *corev1.Pod) (*pod.Pod, error) {
	f.Owners.Explain(p, owner, Missing)
	created, err := f.Children.Create(p, fresh)
	switch {
	case err == nil:
		f.Owners.Event(p, owner, "SuccessfulCreate", "Created pod: %s", created.Name)
	case !loop.Routine(err):
		f.Owners.Warn(p, owner, "FailedCreate", "Error creating: %s", Refusal(err, fresh.GenerateName))
	}
	return created, err
}

// Delete deletes pods, with upstream's events on the owner.
func (f Pods[O]) Delete(p *loop.Pass, owner O, pods ...*pod.Pod) error {
	return loop.Parallel(pods, func(doomed *pod.Pod) error {
		err := f.Children.Delete(p, doomed)
		switch {
		case err == nil:
			f.Owners.Event(p, owner, "SuccessfulDelete", "Deleted pod: %s", doomed.Name)
			return nil
		case !loop.Routine(err):
			f.Owners.Warn(p, owner, "FailedDelete", "Error deleting: %v", err)
		}
		return fmt.Errorf("unable to delete pods: %w", err)
	})
}

// SlowStart calls create for the items in batches of 1, 2, 4 and so on, and stops after
// a batch that fails. What is sure to be refused, for instance by quota, then costs one request.
func SlowStart[T any](items []T, create func(T) error) error {
	for size := 1; len(items) > 0; size *= 2 {
		batch := items[:min(size, len(items))]
		if err := loop.Parallel(batch, create); err != nil {
			return err
		}
		items = items[len(batch):]
	}
	return nil
}

// Active returns the pods that are neither finished nor terminating.
func Active(pods []*pod.Pod) []*pod.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(p *pod.Pod) bool { return !p.Active() })
}
