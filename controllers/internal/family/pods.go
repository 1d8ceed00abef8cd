package family

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/lru"

	"github.com/minikcm/minikcm/controllers/internal/refusal"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// MaxPerPass bounds the pods that one pass creates or deletes, so that no owner starves the others.
// The pods' own changes wake the owner for the rest.
const MaxPerPass = 500

// Pods is a family whose children are pods.
type Pods[O loop.Whole] struct {
	*Family[O, *pod.Pod]
	churn *churn
	// refused holds, by the UID of an owner, the *[Refusals] of the items whose pods it could not create.
	refused *lru.Cache
}

// NewPods is [New] for a family of pods.
func NewPods[O loop.Whole](l *loop.Loop, owners *loop.Kind[O], selector func(O) *metav1.LabelSelector) Pods[O] {
	const troubledOwners = 1 << 12
	f := Pods[O]{New(owners, loop.Watch(l, pod.Resource), selector), newChurn(), lru.New(troubledOwners)}
	f.Children.OnLaterChange(func(old, current *pod.Pod) {
		if ref := loop.ControllerOf(cmp.Or(old, current)); ref != nil && ref.Kind == owners.API().Kind {
			f.churn.observe(old, current, time.Now())
		}
	})
	owners.OnLaterChange(func(old, current O) {
		var none loop.Object = *new(O)
		if loop.Object(old) != none && (loop.Object(current) == none || old.GetGeneration() != current.GetGeneration()) {
			f.churn.forget(old.GetUID())
		}
	})
	return f
}

// NewPod makes a pod for an owner from a template. It has a generateName, and the caller may change it.
func (f Pods[O]) NewPod(owner O, template *corev1.PodTemplateSpec) *corev1.Pod {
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

// Create creates a pod, with upstream's events on the owner. It fails if admission has changed the pod's labels: see [Family.CheckLabels].
func (f Pods[O]) Create(p *loop.Pass, owner O, fresh *corev1.Pod) (*pod.Pod, error) {
	created, err := f.Children.Create(p, fresh)
	switch {
	case err == nil:
		f.Owners.Event(p, owner, "SuccessfulCreate", "Created pod: %s", created.Name)
		err = f.CheckLabels(p, owner, created)
	case !loop.Routine(err):
		f.Owners.Warn(p, owner, "FailedCreate", "Error creating: %s", refusal.Describe(err, fresh.GenerateName))
	}
	return created, err
}

// Delete deletes pods, with upstream's events on the owner.
func (f Pods[O]) Delete(p *loop.Pass, owner O, pods ...*pod.Pod) error {
	return loop.Parallel(pods, func(target *pod.Pod) error {
		err := f.Children.Delete(p, target)
		switch {
		case err == nil:
			f.Owners.Event(p, owner, "SuccessfulDelete", "Deleted pod: %s", target.Name)
			return nil
		case !loop.Routine(err):
			f.Owners.Warn(p, owner, "FailedDelete", "Error deleting: %v", err)
		}
		return fmt.Errorf("unable to delete pods: %w", err)
	})
}

// CreateEach calls create, which makes one pod, for up to [MaxPerPass] of the items. The items that were refused in
// earlier passes come last, so that no nodes or indexes keep the others from their pods.
// If the owner's new pods keep being deleted at once, it tries only a few, and then fails, so that the owner backs off.
func CreateEach[O loop.Whole, T comparable](p *loop.Pass, f Pods[O], owner O, items []T, create func(T) error) error {
	if len(items) == 0 {
		f.refused.Remove(owner.GetUID())
		return nil
	}
	fight, limit := f.churn.nextRound(owner.GetUID(), time.Now())
	if !fight {
		remembered, _ := f.refused.Get(owner.GetUID())
		refusals, ok := remembered.(*Refusals[T])
		if !ok {
			refusals = &Refusals[T]{}
		}
		err := refusals.createAround(items, limit, create)
		if err != nil {
			f.refused.Add(owner.GetUID(), refusals)
		}
		return err
	}
	// Perhaps only the pods of some nodes or indexes are lost, and those must not keep the others from their turn.
	items = slices.Clone(items)
	rand.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	if err := slowStart(items[:min(len(items), limit)], create, never); err != nil {
		return err
	}
	f.Owners.Undone(p, owner, "Something keeps deleting each new pod within seconds, before it is ready")
	return loop.BadInput(errors.New("new pods keep being deleted before they are ready"))
}

// slowStart calls create for the items in batches of 1, 2, 4 and so on, and stops after a batch that fails,
// unless goOn allows its error. What is sure to be refused, for instance by quota, then costs one request.
func slowStart[T any](items []T, create func(T) error, goOn func(error) bool) error {
	var errs []error
	for size := 1; len(items) > 0; size *= 2 {
		batch := items[:min(size, len(items))]
		if err := loop.Parallel(batch, create); err != nil {
			errs = append(errs, err)
			if !goOn(err) {
				break
			}
		}
		items = items[len(batch):]
	}
	return errors.Join(errs...)
}

func never(error) bool { return false }

// Active returns the pods that are neither finished nor terminating.
func Active(pods []*pod.Pod) []*pod.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(p *pod.Pod) bool { return !p.Active() })
}
