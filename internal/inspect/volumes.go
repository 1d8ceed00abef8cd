package inspect

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// observeVolumes leads from a pod that has not started to the PVCs that keep it waiting.
func observeVolumes(l *loop.Loop) {
	pvcs := loop.Watch(l, kinds.PersistentVolumeClaims)
	loop.Explainer(loop.Watch(l, pod.Resource), func(e *loop.Explanation, waiting *pod.Pod) error {
		if waiting.Claims == nil || waiting.Phase != corev1.PodPending || waiting.Terminating() {
			return nil
		}
		for _, volume := range waiting.Claims.Volumes {
			name := waiting.Name + "-" + volume.Name
			if volume.PersistentVolumeClaim != nil {
				name = volume.PersistentVolumeClaim.ClaimName
			} else if volume.Ephemeral == nil {
				continue
			}
			switch pvc, exists := pvcs.Get(waiting.Namespace, name); {
			case !exists:
				e.Add(loop.Finding{Text: "its PVC " + name + " does not exist", Advice: "create the PVC, or mend the name"})
			case loop.Terminating(pvc):
				e.Add(loop.Finding{Text: "its PVC " + name + " is being deleted", Causes: []loop.Ref{pvcs.Ref(pvc)}})
			case pvc.Status.Phase != corev1.ClaimBound:
				e.Add(loop.Finding{Text: "its PVC " + name + " is not bound", Causes: []loop.Ref{pvcs.Ref(pvc)}})
			}
		}
		return nil
	})
}
