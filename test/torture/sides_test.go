package torture

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/torture/witness"
)

// A stage is one of the two clusters of a comparison.
type stage struct {
	*rig
	webhook *webhook
}

func newStage(t *testing.T) stage {
	r := newRig(t)
	return stage{r, r.newWebhook()}
}

// A side is the trial in which one cluster plays a sequence. It has the nodes a and b.
type side struct {
	*trial
	webhook *webhook
	names   map[string]string // of the objects, by manifest
	started int               // the pods that the user has started in the kubelets' place
	before  []*corev1.Pod     // the pods as they were before the last action
	stop    context.CancelFunc
}

func (st stage) newSide(t *testing.T, name string) *side {
	ctx, stop := context.WithCancel(st.test.Context())
	s := &side{trial: st.newTrialNamed(t, name, &script{}), webhook: st.webhook, names: map[string]string{}, stop: stop}
	s.storageNode("a")
	s.storageNode("b")
	s.driveUntil(ctx, s.attacher, s.mounter)
	return s
}

// clear removes all that the side has made, since an hour's leftovers would slow the cluster down.
func (s *side) clear() {
	// The attacher is needed until the last volume has been detached.
	time.AfterFunc(2*time.Minute, s.stop)
	ctx, v := s.t.Context(), s.view()
	lab.Must(s.t, s.webhook.refuse(s.name, ""))
	for _, pv := range witness.All[*corev1.PersistentVolume](v) {
		lab.Must(s.t, ignoreNotFound(s.Client.CoreV1().PersistentVolumes().Delete(ctx, pv.Name, metav1.DeleteOptions{})))
	}
	for _, class := range witness.All[*storagev1.StorageClass](v) {
		lab.Must(s.t, s.Client.StorageV1().StorageClasses().Delete(ctx, class.Name, metav1.DeleteOptions{}))
	}
	s.retire()
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
