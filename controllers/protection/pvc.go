package protection

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

type pvcGuard struct {
	guard[*corev1.PersistentVolumeClaim]
	pods  *pod.Kind
	users volume.Users
	// due holds the PVCs that need the finalizer or are held by it, by namespace.
	due loop.Index[*corev1.PersistentVolumeClaim, string]
}

// Config holds the settings of the loop for PVCs.
type Config struct{ Gates gates.Settings }

// SetupClaims watches PVCs and pods, and keeps a PVC from being deleted while a pod uses it.
// Its keys are namespaces, so that one list of pods serves many PVCs.
func (cfg Config) SetupClaims(l *loop.Loop) {
	g := &pvcGuard{pods: loop.Watch(l, pod.Resource)}
	g.guard = guard[*corev1.PersistentVolumeClaim]{loop.Watch(l, kinds.PersistentVolumeClaims), "kubernetes.io/pvc-protection"}
	g.users = volume.PodsByPVC(g.pods)
	due := func(pvc *corev1.PersistentVolumeClaim) []string {
		if g.needsFinalizer(pvc) || g.blocksDeletion(pvc) {
			return []string{pvc.Namespace}
		}
		return nil
	}
	g.due = loop.NewIndex(g.Kind, "protection/due", due)
	queue := loop.NewQueue(l, "pvcprotection", g.reconcile)
	cfg.setupUnusedCondition(l, g.Kind, g.pods)
	loop.Explainer(g.Kind, g.explain)
	g.OnChange(func(_, current *corev1.PersistentVolumeClaim) {
		if current != nil && due(current) != nil {
			queue.Add(tenant.Namespace(current.Namespace))
		}
	})
	g.pods.OnLaterChange(func(old, current *pod.Pod) {
		if old == nil || current != nil && !shutDown(current) {
			return
		}
		if len(volume.Of(old)) > 0 && g.due.Count(old.Namespace) > 0 {
			queue.Add(tenant.Namespace(old.Namespace))
		}
	})
}

func (g *pvcGuard) reconcile(p *loop.Pass, namespace tenant.Namespace) error {
	var unprotected, unused []*corev1.PersistentVolumeClaim
	for _, pvc := range g.due.Get(string(namespace)) {
		switch {
		case g.needsFinalizer(pvc):
			unprotected = append(unprotected, pvc)
		case len(g.podsUsing(pvc)) == 0:
			unused = append(unused, pvc)
		}
	}
	protectErr := loop.Parallel(unprotected, func(pvc *corev1.PersistentVolumeClaim) error { return g.protect(p, pvc) })
	unused, listErr := confirmUnused(p, g.pods, unused, needs)
	releaseErr := loop.Parallel(unused, func(pvc *corev1.PersistentVolumeClaim) error { return g.release(p, pvc) })
	return errors.Join(protectErr, listErr, releaseErr)
}

// podsUsing returns the cached pods that keep a PVC from going.
func (g *pvcGuard) podsUsing(pvc *corev1.PersistentVolumeClaim) (refs []loop.Ref) {
	for user, use := range g.users.Mounting(pvc) {
		if needs(user, use) {
			refs = append(refs, g.pods.Ref(user))
		}
	}
	return refs
}

// confirmUnused lists a namespace's pods on the API server, and returns those of its PVCs that none of them uses.
// The function counts says which uses matter.
func confirmUnused(
	p *loop.Pass, pods *pod.Kind, pvcs []*corev1.PersistentVolumeClaim, counts func(*pod.Pod, volume.Use) bool,
) ([]*corev1.PersistentVolumeClaim, error) {
	if len(pvcs) == 0 {
		return nil, nil
	}
	unused := map[loop.Key]*corev1.PersistentVolumeClaim{}
	for _, pvc := range pvcs {
		unused[loop.KeyOf(pvc)] = pvc
	}
	err := pods.LiveEach(p, loop.Filter{Namespace: pvcs[0].Namespace}, func(user *pod.Pod) {
		for _, use := range volume.Uses(user) {
			if pvc := unused[use.PVC]; pvc != nil && use.Allows(user, pvc) && counts(user, use) {
				delete(unused, use.PVC)
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("checking that no pod uses the PVCs: %w", err)
	}
	if len(unused) < len(pvcs) {
		p.Recheck() // The informer may never report the pod that the list has shown.
	}
	return slices.Collect(maps.Values(unused)), nil
}

// needs reports whether a pod delays the deletion of a PVC that it may mount. A pod without a node will never start with
// a PVC that is being deleted. A pod that is deleted in the foreground waits for its ephemeral PVCs, so they must not wait for it.
func needs(user *pod.Pod, use volume.Use) bool {
	return user.NodeName != "" && (!use.Ephemeral || !shutDown(user))
}

// shutDown reports whether the kubelet has let go of a pod, which only finalizers now keep.
func shutDown(p *pod.Pod) bool {
	grace := p.GetDeletionGracePeriodSeconds()
	return grace != nil && *grace == 0
}
