package brake

import (
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/internal/base/telemetry"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// holding keeps track of the PVCs that a loop has wanted to delete and has not,
// so that each is logged once, counted, and woken on its release.
type holding struct {
	claims     *loop.Kind[*corev1.PersistentVolumeClaim]
	volumes    *loop.Kind[*corev1.PersistentVolume]
	namespaces *loop.Kind[*corev1.Namespace]
	wake       func(claim loop.Key)
	count      prometheus.Gauge

	mu   sync.Mutex
	held map[types.UID]bool
}

func watch(l *loop.Loop, wake func(claim loop.Key)) *holding {
	h := &holding{
		claims: loop.Watch(l, kinds.PersistentVolumeClaims), volumes: loop.Watch(l, kinds.PersistentVolumes),
		namespaces: loop.Watch(l, kinds.Namespaces), wake: wake, held: map[types.UID]bool{},
	}
	// Two loops share this family, so neither may reset it, as telemetry.Gauge would.
	h.count = telemetry.Register(l.Metrics(), prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "minikcm_deletion_brake_held_claims", Help: "PVCs that a loop would delete, and that the deletion brake holds.",
	}, []string{"loop"})).WithLabelValues(l.Name())
	h.count.Set(0)
	h.claims.OnLaterChange(func(old, current *corev1.PersistentVolumeClaim) {
		if old != nil && (current == nil || !sameOwners(old, current) || !h.cachesSayHold(current)) {
			h.end(old)
		}
	})
	h.volumes.OnLaterChange(func(old, _ *corev1.PersistentVolume) {
		if old == nil || old.Spec.ClaimRef == nil {
			return
		}
		if claim, exists := h.claims.Get(old.Spec.ClaimRef.Namespace, old.Spec.ClaimRef.Name); exists && !h.cachesSayHold(claim) {
			h.end(claim)
		}
	})
	h.namespaces.OnLaterChange(func(_, current *corev1.Namespace) {
		if current != nil && released(current) {
			for _, claim := range h.claims.List(current.Name) {
				h.end(claim)
			}
		}
	})
	return h
}

func sameOwners(a, b loop.Object) bool {
	return slices.EqualFunc(a.GetOwnerReferences(), b.GetOwnerReferences(), func(a, b metav1.OwnerReference) bool { return a.UID == b.UID })
}

func (h *holding) cachesSayHold(claim *corev1.PersistentVolumeClaim) bool {
	volume, _ := h.volumes.Get("", claim.Spec.VolumeName)
	namespace, _ := h.namespaces.Get("", claim.Namespace)
	return holds(claim, volume, namespace)
}

// hold notes a hold if the caches call for one, and reports whether they do. It reads them under the lock, so that it misses no release.
func (h *holding) hold(p *loop.Pass, doomed loop.Object) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	claim, cached := h.claims.Get(doomed.GetNamespace(), doomed.GetName())
	if !cached || claim.UID != doomed.GetUID() || !sameOwners(claim, doomed) || !h.cachesSayHold(claim) {
		return false
	}
	if !h.held[claim.UID] {
		h.held[claim.UID] = true
		h.count.Set(float64(len(h.held)))
		p.Logger().Info("The deletion brake holds a PVC, whose volume would be destroyed with it",
			"pvc", loop.KeyOf(claim).String(), "uid", claim.UID, "volume", claim.Spec.VolumeName, "release", releaseCommand(claim))
	}
	return true
}

// end drops a hold. The loop makes it again if it still wants to delete the PVC, and may not.
func (h *holding) end(claim *corev1.PersistentVolumeClaim) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.held[claim.UID] {
		delete(h.held, claim.UID)
		h.count.Set(float64(len(h.held)))
		h.wake(loop.KeyOf(claim))
	}
}
