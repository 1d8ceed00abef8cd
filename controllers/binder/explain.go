package binder

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
)

// maxExplainedPVs is for how many PVs a pending PVC is told why it is not bound to them.
const maxExplainedPVs = 8

// explainPVC says what a pending PVC waits for, and why each PV that might have served does not.
func (b *binder) explainPVC(e *loop.Explanation, pvc *corev1.PersistentVolumeClaim) error {
	if pvc.Status.Phase == corev1.ClaimLost {
		e.Add(loop.Finding{
			Text: fmt.Sprintf("it is Lost: its volume %s is gone, or belongs to another PVC", pvc.Spec.VolumeName), Stuck: true,
			Advice: "restore that volume, or delete the PVC and create it again",
		})
		return nil
	}
	seen := b.observe(pvc)
	seen.offered, _ = b.pvs.Get("", b.offers.to(loop.KeyOf(pvc)).volume)
	next := b.planPVC(seen)
	if !next.leavesPending() {
		return nil
	}
	e.Add(whyPending(seen, next))

	candidates := slices.DeleteFunc(b.pvs.List(""), func(pv *corev1.PersistentVolume) bool {
		if pvc.Spec.VolumeName != "" {
			return pv.Name != pvc.Spec.VolumeName
		}
		return pv.Spec.ClaimRef != nil && !claimRefMatches(pv, pvc) // Another PVC's volume is no candidate.
	})
	// Free PVs of the PVC's class come first.
	order := func(pv *corev1.PersistentVolume) string {
		return fmt.Sprint(!isFree(pv), volume.Class(pv) != volume.ClaimClass(pvc), pv.Name)
	}
	slices.SortFunc(candidates, func(a, b *corev1.PersistentVolume) int { return cmp.Compare(order(a), order(b)) })
	for _, pv := range candidates[:min(len(candidates), maxExplainedPVs)] {
		e.Add(loop.Finding{Text: fmt.Sprintf("the volume %s (%s): %s", pv.Name, pv.Spec.Capacity.Storage(), whyNotBound(pv, pvc))})
	}
	return nil
}

func whyPending(seen observed, next pvcStep) loop.Finding {
	switch {
	case seen.pvc.Spec.VolumeName != "":
		text := fmt.Sprintf("it asks for the volume %s, and is not bound to it", seen.pvc.Spec.VolumeName)
		return loop.Finding{Text: text, Stuck: true, Advice: "create or free that volume"}
	case next.action == awaitScheduler:
		return loop.Finding{Text: fmt.Sprintf("its class %s binds only when a pod that uses the PVC is scheduled", seen.class.Name)}
	case seen.class != nil:
		text := "no volume fits, and it waits for the provisioner " + provisionerOf(seen.class)
		return loop.Finding{Text: text, Stuck: true, Advice: "check that the provisioner runs, and read its log"}
	case volume.ClaimClass(seen.pvc) != "":
		text := fmt.Sprintf("no volume fits, and its storage class %s does not exist", volume.ClaimClass(seen.pvc))
		return loop.Finding{Text: text, Stuck: true, Advice: "create the class, or create the PVC again with one of: kubectl get storageclass"}
	default:
		const text = "no volume fits, and it has no storage class that could make one"
		return loop.Finding{Text: text, Stuck: true, Advice: "create a volume that fits, or the class"}
	}
}

// explainPV says why a PV is of no use, and what an operator should learn about it before a move to minikcm.
func explainPV(e *loop.Explanation, pv *corev1.PersistentVolume) error {
	switch {
	case volume.Unattachable(pv):
		e.Add(loop.Finding{Text: "Flex volumes are not attached: use a CSI driver", Unsupported: true})
	case awaitsRecycling(pv):
		e.Add(loop.Finding{Text: "its policy is Recycle, so a pod will delete all of its files", Due: e.Now()})
	case pv.Status.Phase == corev1.VolumeFailed:
		e.Add(loop.Finding{Text: "it could not be reclaimed: " + pv.Status.Message, Stuck: true, Advice: "clean its storage up, and delete it"})
	case pv.Status.Phase == corev1.VolumeReleased:
		e.Add(loop.Finding{Text: fmt.Sprintf("its PVC is gone and its policy is %s. No other PVC gets it while it has a claimRef",
			pv.Spec.PersistentVolumeReclaimPolicy)})
	}
	return nil
}

func whyNotBound(pv *corev1.PersistentVolume, pvc *corev1.PersistentVolumeClaim) string {
	switch ref := pv.Spec.ClaimRef; {
	case ref != nil && !claimRefMatches(pv, pvc):
		return fmt.Sprintf("it is %s, and belongs to the PVC %s/%s", pv.Status.Phase, ref.Namespace, ref.Name)
	case mismatch(pv, pvc) != "":
		return mismatch(pv, pvc)
	case !isFree(pv):
		return fmt.Sprintf("it is %s", pv.Status.Phase)
	case bestFree(pvc, []*corev1.PersistentVolume{pv}) == nil:
		return "the PVC's selector does not match its labels"
	default:
		return "it would fit"
	}
}
