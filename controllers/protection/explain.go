package protection

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop"
)

// explain names the pods that delay the deletion of a PVC.
func (g *pvcGuard) explain(e *loop.Explanation, pvc *corev1.PersistentVolumeClaim) error {
	if !g.blocksDeletion(pvc) {
		return nil
	}
	if pods := g.podsUsing(pvc); len(pods) > 0 {
		e.Add(loop.Finding{Text: "it is being deleted, and is protected while pods use it", Stuck: true, Advice: "delete those pods", Causes: pods})
	}
	return nil
}

// explain names the pods that delay the deletion of a PodGroup.
func (g *groupGuard) explain(e *loop.Explanation, target *group) error {
	if pods := g.holders(target); len(pods) > 0 {
		e.Add(loop.Finding{Text: "it is being deleted, and is protected while its pods run", Stuck: true, Advice: "delete those pods", Causes: pods})
	}
	return nil
}
