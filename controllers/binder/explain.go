package binder

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
)

// explainWait says what a claim waits for, and why each volume that might have served does not.
func (b *binder) explainWait(p *loop.Pass, claim *pvc) {
	const enough = 8
	finding := loop.Finding{Stuck: true}
	class, hasClass := b.classes.Get("", volume.ClaimClass(claim))
	switch {
	case claim.Spec.VolumeName != "":
		finding.Text, finding.Advice = fmt.Sprintf("it asks for the volume %s, and is not bound to it", claim.Spec.VolumeName), "create or free that volume"
	case awaitsScheduler(claim, class):
		finding = loop.Finding{Text: fmt.Sprintf("its class %s binds only when a pod that uses the claim is scheduled", class.Name)}
	case hasClass:
		finding.Text = fmt.Sprintf("no volume fits, and it waits for the provisioner %s", cmp.Or(volume.Successor(class.Provisioner), class.Provisioner))
		finding.Advice = "check that the provisioner runs, and read its log"
	default:
		finding.Text, finding.Advice = "no volume fits, and it has no storage class that could make one", "create a volume that fits, or the class"
	}
	b.claims.Explain(p, claim, finding)

	candidates := slices.DeleteFunc(b.volumes.List(""), func(v *pv) bool { return claim.Spec.VolumeName != "" && v.Name != claim.Spec.VolumeName })
	// Free volumes of the claim's class come first.
	remoteness := func(v *pv) string { return fmt.Sprint(!isFree(v), volume.Class(v) != volume.ClaimClass(claim), v.Name) }
	slices.SortFunc(candidates, func(a, b *pv) int { return cmp.Compare(remoteness(a), remoteness(b)) })
	for _, v := range candidates[:min(len(candidates), enough)] {
		b.claims.Explain(p, claim, loop.Finding{Text: fmt.Sprintf("the volume %s (%s): %s", v.Name, v.Spec.Capacity.Storage(), objection(v, claim))})
	}
}

// unsupported says what a volume goes without under minikcm, before the day that it needs it.
func unsupported(v *pv) string {
	switch {
	case volume.Unattachable(v):
		return "iSCSI, Fibre Channel and Flex volumes are not attached: use a CSI driver"
	case v.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRecycle:
		return "its Recycle policy will not be carried out"
	default:
		return ""
	}
}

func objection(v *pv, claim *pvc) string {
	switch ref := v.Spec.ClaimRef; {
	case ref != nil && !promisedTo(v, claim):
		return fmt.Sprintf("it is %s, and belongs to the claim %s/%s", v.Status.Phase, ref.Namespace, ref.Name)
	case mismatch(v, claim) != "":
		return mismatch(v, claim)
	case !isFree(v):
		return fmt.Sprintf("it is %s", v.Status.Phase)
	case bestFree(claim, []*pv{v}) == nil:
		return "the claim's selector does not match its labels"
	default:
		return "it would fit"
	}
}
