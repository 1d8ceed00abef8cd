// Package ephemeral creates the PVC behind each generic ephemeral volume of a pod.
//
// It reads pods and PVCs. The pod owns each PVC that is made for it, so the garbage collector deletes them together.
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
	pods *pod.Kind
	pvcs *loop.Kind[*corev1.PersistentVolumeClaim]
}

// Setup watches for new pods with ephemeral volumes, and for the deletion of their PVCs.
func Setup(l *loop.Loop) {
	l.ReportAs("ephemeral_volume")
	c := &controller{loop.Watch(l, pod.Resource), loop.Watch(l, kinds.PersistentVolumeClaims)}
	queue := loop.NewQueue(l, "ephemeral_volume", c.reconcile)
	c.pods.OnChange(func(old, current *pod.Pod) {
		// A pod's volumes never change.
		if old == nil && slices.ContainsFunc(volume.Of(current), func(v corev1.Volume) bool { return v.Ephemeral != nil }) {
			queue.Add(loop.KeyOf(current))
		}
	})
	users := volume.PodsByPVC(c.pods)
	c.pvcs.OnLaterChange(func(old, current *corev1.PersistentVolumeClaim) {
		if current == nil {
			for _, user := range users.Get(volume.Use{PVC: loop.KeyOf(old), Ephemeral: true}) {
				queue.Add(loop.KeyOf(user))
			}
		}
	})
}

func (c *controller) reconcile(p *loop.Pass, key loop.Key) error {
	user, ok := c.pods.Get(key.Namespace, key.Name)
	if !ok || user.Terminating() {
		return nil
	}
	missing, problems := plan(user, c.pvcs.Get)

	var errs []error
	for _, v := range missing {
		pvc := pvcFor(user, v)
		_, err := c.pvcs.Create(p, pvc)
		if err == nil {
			continue
		}
		if !loop.Routine(err) {
			problems = append(problems, fmt.Sprintf("Ephemeral volume %s: creating the PVC %q: %v", v.Name, pvc.Name, err))
		}
		errs = append(errs, err)
		if len(errs) >= tenant.MaxFailedCreates {
			break
		}
	}
	if len(problems) > 0 {
		c.pods.Warn(p, user, "FailedBinding", "%s", tenant.Summary(problems, "; "))
	}
	return errors.Join(errs...)
}

// plan returns a pod's ephemeral volumes that have no PVC, and a message for each one whose PVC's name is taken.
func plan(
	user *pod.Pod, getPVC func(namespace, name string) (*corev1.PersistentVolumeClaim, bool),
) (missing []corev1.Volume, problems []string) {
	for _, v := range volume.Of(user) {
		if v.Ephemeral == nil || v.Ephemeral.VolumeClaimTemplate == nil {
			continue
		}
		switch pvc, exists := getPVC(user.Namespace, volume.PVCName(user, &v)); {
		case !exists:
			missing = append(missing, v)
		case !objects.Controls(user, pvc):
			problems = append(problems, fmt.Sprintf("Ephemeral volume %s: the PVC %q exists, and was not created for this pod", v.Name, pvc.Name))
		}
	}
	return missing, problems
}

func pvcFor(user *pod.Pod, v corev1.Volume) *corev1.PersistentVolumeClaim {
	template := v.Ephemeral.VolumeClaimTemplate.DeepCopy()
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: user.Namespace, Name: volume.PVCName(user, &v), OwnerReferences: volume.OwnedBy(user),
			Labels: template.Labels, Annotations: template.Annotations,
		},
		Spec: template.Spec,
	}
}
