package protection

import (
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

func TestAClaimIsHeldExactlyWhileAPodCouldHaveItMounted(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		toss := func() bool { return random.IntN(2) == 0 }
		scheduled, named, ephemeral, owned, stopped := toss(), toss(), toss(), toss(), toss()

		whole := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "p", UID: "p"}}
		whole.Status.Phase = []corev1.PodPhase{corev1.PodPending, corev1.PodRunning, corev1.PodSucceeded}[random.IntN(3)]
		add := func(name string, source corev1.VolumeSource) {
			whole.Spec.Volumes = append(whole.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		}
		add("other", corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "other"}})
		if scheduled {
			whole.Spec.NodeName = "n"
		}
		if named {
			add("named", corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "p-v"}})
		}
		if ephemeral {
			add("v", corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}})
		}
		if stopped {
			whole.DeletionTimestamp, whole.DeletionGracePeriodSeconds = &metav1.Time{}, new(int64(0))
		} else if toss() {
			whole.DeletionTimestamp, whole.DeletionGracePeriodSeconds = &metav1.Time{}, new(int64(30))
		}
		user, pvc := pod.Project(whole), &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "p-v"}}
		if owned {
			pvc.OwnerReferences = volume.OwnedBy(user)
		}
		held := slices.ContainsFunc(volume.Uses(user), func(use volume.Use) bool {
			return use.PVC == loop.KeyOf(pvc) && use.Allows(user, pvc) && needs(user, use)
		})
		if want := scheduled && (named || ephemeral && owned && !stopped); held != want {
			t.Fatalf("seed %d: the claim's being held should be %t", seed, want)
		}
	}
}
