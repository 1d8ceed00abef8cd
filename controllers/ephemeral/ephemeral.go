// Package ephemeral creates the claim behind each generic ephemeral volume of a pod.
//
// It reads pods and claims. The pod owns what is made for it, so the garbage collector deletes that.
package ephemeral

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/kinds"
	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/pod"
	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
)

type controller struct {
	pods   *pod.Kind
	claims *loop.Kind[*corev1.PersistentVolumeClaim]
}

// Setup is the loop.
func Setup(l *loop.Loop) {
	l.ReportAs("ephemeral_volume")
	c := &controller{loop.Watch(l, pod.Resource), loop.Watch(l, kinds.PersistentVolumeClaims)}
	queue := loop.NewQueue(l, "ephemeral_volume", c.sync)
	wake := func(user *pod.Pod) {
		if slices.ContainsFunc(volume.Of(user), func(v corev1.Volume) bool { return v.Ephemeral != nil }) {
			queue.Add(loop.KeyOf(user))
		}
	}
	c.pods.OnChange(func(old, current *pod.Pod) {
		if old == nil { // a pod's volumes never change
			wake(current)
		}
	})
	users := volume.PodsByClaim(c.pods)
	c.claims.OnLaterChange(func(old, current *corev1.PersistentVolumeClaim) {
		if current == nil {
			for _, user := range users.Get(loop.KeyOf(old)) {
				wake(user)
			}
		}
	})
}

func (c *controller) sync(p *loop.Pass, key loop.Key) (errs error) {
	user, ok := c.pods.Get(key.Namespace, key.Name)
	if !ok || user.Terminating() {
		return nil
	}
	for _, v := range volume.Of(user) {
		if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
			errs = errors.Join(errs, c.provide(p, user, &v))
		}
	}
	return errs
}

func (c *controller) provide(p *loop.Pass, user *pod.Pod, v *corev1.Volume) error {
	name := volume.ClaimName(user, v)
	if claim, ok := c.claims.Get(user.Namespace, name); ok {
		if !objects.Controls(user, claim) {
			c.pods.Warn(p, user, "FailedBinding", "Ephemeral volume %s: the claim %q exists, and was not created for this pod", v.Name, name)
		}
		return nil
	}
	template := v.Ephemeral.VolumeClaimTemplate.DeepCopy()
	_, err := c.claims.Create(p, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: user.Namespace, Name: name, OwnerReferences: volume.OwnedBy(user),
			Labels: template.Labels, Annotations: template.Annotations,
		},
		Spec: template.Spec,
	})
	if err != nil && !loop.Routine(err) {
		c.pods.Warn(p, user, "FailedBinding", "Ephemeral volume %s: creating the claim %q: %v", v.Name, name, err)
	}
	return err
}
