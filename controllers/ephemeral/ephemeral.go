// Package ephemeral creates the claim behind each generic ephemeral volume of a pod.
//
// It reads pods and claims. The pod owns what is made for it, so the garbage collector deletes that.
package ephemeral

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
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
	c.pods.OnChange(func(old, current *pod.Pod) {
		// A pod's volumes never change.
		if old == nil && slices.ContainsFunc(volume.Of(current), func(v corev1.Volume) bool { return v.Ephemeral != nil }) {
			queue.Add(loop.KeyOf(current))
		}
	})
	users := volume.PodsByClaim(c.pods)
	c.claims.OnLaterChange(func(old, current *corev1.PersistentVolumeClaim) {
		if current == nil {
			for _, user := range users.Get(volume.Use{Claim: loop.KeyOf(old), Ephemeral: true}) {
				queue.Add(loop.KeyOf(user))
			}
		}
	})
}

func (c *controller) sync(p *loop.Pass, key loop.Key) error {
	user, ok := c.pods.Get(key.Namespace, key.Name)
	if !ok || user.Terminating() {
		return nil
	}
	var errs []error
	var problems []string
	for _, v := range volume.Of(user) {
		if v.Ephemeral == nil || v.Ephemeral.VolumeClaimTemplate == nil {
			continue
		}
		name := volume.ClaimName(user, &v)
		claim, exists := c.claims.Get(user.Namespace, name)
		if exists && !objects.Controls(user, claim) {
			problems = append(problems, fmt.Sprintf("Ephemeral volume %s: the claim %q exists, and was not created for this pod", v.Name, name))
		}
		if exists || len(errs) >= tenant.MaxFailedCreates {
			continue
		}
		err := c.create(p, user, name, v.Ephemeral.VolumeClaimTemplate.DeepCopy())
		if err == nil {
			continue
		}
		errs = append(errs, err)
		if !loop.Routine(err) {
			problems = append(problems, fmt.Sprintf("Ephemeral volume %s: creating the claim %q: %v", v.Name, name, err))
		}
	}
	if len(problems) > 0 {
		c.pods.Warn(p, user, "FailedBinding", "%s", tenant.Summary(problems, "; "))
	}
	return errors.Join(errs...)
}

func (c *controller) create(p *loop.Pass, user *pod.Pod, name string, template *corev1.PersistentVolumeClaimTemplate) error {
	_, err := c.claims.Create(p, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: user.Namespace, Name: name, OwnerReferences: volume.OwnedBy(user),
			Labels: template.Labels, Annotations: template.Annotations,
		},
		Spec: template.Spec,
	})
	return err
}
