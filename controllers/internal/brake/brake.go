// Package brake keeps the garbage collector and the namespace loop from deleting a PVC whose volume would be destroyed with it.
//
// A hold follows from the PVC, its PV and its Namespace alone, so it outlasts a restart, and ends with an annotation on either.
package brake

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// Release is the annotation that lets a PVC go if its value is "true". On a Namespace, it does so for all PVCs there.
const Release = "minikcm.io/allow-data-loss"

// cacheLag is how long the caches get to show what a live read has.
const cacheLag = time.Second

// Claims is the one resource that the brake guards.
var Claims = kinds.PersistentVolumeClaims.API().GroupResource()

// Brake is one loop's brake.
type Brake struct {
	// These clients read live. A stale cache must not be what lets a volume be destroyed.
	claims     *loop.Client[*corev1.PersistentVolumeClaim]
	volumes    *loop.Client[*corev1.PersistentVolume]
	namespaces *loop.Client[*corev1.Namespace]
	// holding is nil while the brake is off.
	holding *holding
}

// New makes a loop's brake, which calls wake for a PVC whose hold may have ended. One that is off watches nothing. Call New in Setup.
func New(l *loop.Loop, on bool, wake func(claim loop.Key)) *Brake {
	b := &Brake{
		claims: loop.Connect(l, kinds.PersistentVolumeClaims), volumes: loop.Connect(l, kinds.PersistentVolumes),
		namespaces: loop.Connect(l, kinds.Namespaces),
	}
	if on {
		b.holding = watch(l, wake)
	}
	return b
}

// holds is the brake's rule. The volume and the namespace are nil if they do not exist.
func holds(claim *corev1.PersistentVolumeClaim, volume *corev1.PersistentVolume, namespace *corev1.Namespace) bool {
	if loop.Terminating(claim) || released(claim) || namespace != nil && released(namespace) || volume == nil {
		return false
	}
	// A pod's own PVC is scratch space, or one that a StatefulSet has handed over at a scale-down.
	ofPod := slices.ContainsFunc(claim.OwnerReferences, func(ref metav1.OwnerReference) bool {
		return ref.APIVersion == "v1" && ref.Kind == "Pod"
	})
	bound := volume.Spec.ClaimRef != nil && volume.Spec.ClaimRef.UID == claim.UID
	return bound && !ofPod && volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain
}

func released(o metav1.Object) bool { return o.GetAnnotations()[Release] == "true" }

// Guards reports whether the brake is on, and may hold objects of a kind.
func (b *Brake) Guards(api loop.API) bool { return b.holding != nil && api.GroupResource() == Claims }

// Holds reports whether an object that the loop is about to delete must stay. If not, delete it only if it is unchanged.
func (b *Brake) Holds(p *loop.Pass, api loop.API, o loop.Object) (bool, error) {
	if !b.Guards(api) {
		return false, nil
	}
	if b.holding.hold(p, o) {
		return true, nil
	}
	live, err := b.liveHold(p, loop.KeyOf(o))
	if live != nil {
		p.WakeAfter(cacheLag) // The hold is noted once the caches show it, since their changes are what ends it.
	}
	return live != nil, err
}

// liveHold returns the PVC if the API server's objects call for a hold, and otherwise nil.
func (b *Brake) liveHold(p *loop.Pass, key loop.Key) (*corev1.PersistentVolumeClaim, error) {
	claim, found, err := b.claims.LiveByList(p, key)
	if err != nil || !found || claim.Spec.VolumeName == "" {
		return nil, describe(err)
	}
	volume, _, err := b.volumes.LiveByList(p, loop.Key{Name: claim.Spec.VolumeName})
	if err != nil {
		return nil, describe(err)
	}
	namespace, _, err := b.namespaces.LiveByList(p, loop.Key{Name: key.Namespace})
	if err != nil || !holds(claim, volume, namespace) {
		return nil, describe(err)
	}
	return claim, nil
}

func describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("checking whether the PVC's volume would be destroyed: %w", err)
}

// Explain says so if the brake would hold a PVC that is due to be deleted. It does that also if the brake
// is off, since the command that asks may not know the manager's flags, and the PVC is still there.
func (b *Brake) Explain(e *loop.Explanation, key loop.Key, due string) (held bool, err error) {
	claim, err := b.liveHold(e.Pass, key)
	if claim == nil {
		return false, err
	}
	holder := "the deletion brake holds it"
	if b.holding == nil {
		holder = "a manager with --deletion-brake=hold holds it"
	}
	e.AddAbout(b.claims.Ref(claim), loop.Finding{
		Text: fmt.Sprintf("%s, but %s, because the volume %s would be destroyed with it", due, holder, claim.Spec.VolumeName), Stuck: true,
		Advice: "to keep the data, set that PV's reclaim policy to Retain; to let it go: " + releaseCommand(claim),
	})
	return true, nil
}

func releaseCommand(claim *corev1.PersistentVolumeClaim) string {
	return fmt.Sprintf("kubectl annotate pvc %s -n %s %s=true", claim.Name, claim.Namespace, Release)
}
