package witness

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// An invariant describes how a change has broken it, or returns "". The view already holds the change.
type invariant func(View, Change) string

var invariants = []invariant{
	ownerOutlastsBlockers,
	namespaceOutlastsContent,
	oneIdentityOnePod,
	identityIsFreedByItsKubelet,
	oneVolumeOneClaim,
	volumeStaysWithItsClaim,
	claimOutlastsItsPods,
	oneWriterOneNode,
	mountedVolumeStaysAttached,
}

func check(v View, c Change) (breaches []string) {
	for _, holds := range invariants {
		if breach := holds(v, c); breach != "" {
			breaches = append(breaches, breach)
		}
	}
	return breaches
}

func inForeground(o Object) bool {
	return Terminating(o) && slices.Contains(o.GetFinalizers(), metav1.FinalizerDeleteDependents)
}

func ownerLives(v View, o Object) bool {
	return slices.ContainsFunc(o.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		owner := v.byUID(ref.UID)
		return owner != nil && !inForeground(owner)
	})
}

// A dependent that was written after the owner's deletion began may have come too late for anyone to see.
func ownerOutlastsBlockers(v View, c Change) string {
	if c.Old == nil || !inForeground(c.Old) || c.New != nil && inForeground(c.New) {
		return ""
	}
	for _, o := range v {
		for _, ref := range o.GetOwnerReferences() {
			if ref.UID == c.Old.GetUID() && ptr.Deref(ref.BlockOwnerDeletion, false) && !o.GetCreationTimestamp().After(c.Old.GetDeletionTimestamp().Time) {
				return fmt.Sprintf("%s was let go before its dependent %s", describe(c.Old), describe(o))
			}
		}
	}
	return ""
}

func namespaceOutlastsContent(v View, c Change) string {
	if ns, ok := c.Old.(*corev1.Namespace); ok && c.New == nil {
		for _, o := range v {
			if o.GetNamespace() == ns.Name {
				return fmt.Sprintf("%s was left behind by its namespace", describe(o))
			}
		}
	}
	return ""
}

func identity(o Object) string { return o.GetLabels()[appsv1.StatefulSetPodNameLabel] }

func oneIdentityOnePod(v View, c Change) string {
	if pod, ok := c.New.(*corev1.Pod); ok && identity(pod) != "" {
		if holders := All(v, func(p *corev1.Pod) bool { return identity(p) == identity(pod) }); len(holders) > 1 {
			return fmt.Sprintf("%d pods have the identity %s", len(holders), identity(pod))
		}
	}
	return ""
}

// Names are unique, so the way to two pods of one identity is to remove the first while it may still run.
func identityIsFreedByItsKubelet(v View, c Change) string {
	if pod, ok := c.Old.(*corev1.Pod); ok && c.New == nil && identity(pod) != "" && Running(pod) && inService(v, pod.Spec.NodeName) {
		return fmt.Sprintf("%s was removed while its node might still run it", describe(pod))
	}
	return ""
}

func inService(v View, name string) bool {
	node := Find[*corev1.Node](v, name)
	if node == nil {
		return TrialIn([]byte(name)) == "" // The nodes that trials share never go.
	}
	return !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService })
}

func boundTo(c *corev1.PersistentVolumeClaim) string {
	if c.Annotations["pv.kubernetes.io/bind-completed"] == "" {
		return ""
	}
	return c.Spec.VolumeName
}

func oneVolumeOneClaim(v View, c Change) string {
	if claim, ok := c.New.(*corev1.PersistentVolumeClaim); ok && boundTo(claim) != "" {
		if holders := All(v, func(o *corev1.PersistentVolumeClaim) bool { return boundTo(o) == boundTo(claim) }); len(holders) > 1 {
			return fmt.Sprintf("%d claims are bound to %s", len(holders), boundTo(claim))
		}
	}
	return ""
}

func volumeStaysWithItsClaim(v View, c Change) string {
	old, ok := c.Old.(*corev1.PersistentVolume)
	if !ok || old.Spec.ClaimRef == nil {
		return ""
	}
	claim, lives := v.byUID(old.Spec.ClaimRef.UID).(*corev1.PersistentVolumeClaim)
	if !lives || claim.Spec.VolumeName != "" && claim.Spec.VolumeName != old.Name {
		return ""
	}
	if pv, stays := c.New.(*corev1.PersistentVolume); !stays && old.Status.Phase == corev1.VolumeBound ||
		stays && (pv.Status.Phase == corev1.VolumeReleased || pv.Spec.ClaimRef == nil || pv.Spec.ClaimRef.UID != claim.UID) {
		return fmt.Sprintf("%s was taken from %s", describe(old), describe(claim))
	}
	return ""
}

func claimOutlastsItsPods(v View, c Change) string {
	if claim, ok := c.Old.(*corev1.PersistentVolumeClaim); ok && c.New == nil && Terminating(claim) {
		for _, pod := range All(v, Running) {
			if slices.Contains(Claims(pod), claim.Name) && !pod.CreationTimestamp.After(claim.DeletionTimestamp.Time) {
				return fmt.Sprintf("%s went while %s used it", describe(claim), describe(pod))
			}
		}
	}
	return ""
}

func volumeOf(v View, a *storagev1.VolumeAttachment) *corev1.PersistentVolume {
	return Find[*corev1.PersistentVolume](v, ptr.Deref(a.Spec.Source.PersistentVolumeName, ""))
}

func oneWriterOneNode(v View, c Change) string {
	attachment, ok := c.New.(*storagev1.VolumeAttachment)
	if !ok {
		return ""
	}
	pv := volumeOf(v, attachment)
	if pv == nil || slices.Contains(pv.Spec.AccessModes, corev1.ReadWriteMany) || slices.Contains(pv.Spec.AccessModes, corev1.ReadOnlyMany) {
		return ""
	}
	if all := All(v, func(a *storagev1.VolumeAttachment) bool { return volumeOf(v, a) == pv }); len(all) > 1 {
		return fmt.Sprintf("%s is attached to %d nodes", describe(pv), len(all))
	}
	return ""
}

func mountedVolumeStaysAttached(v View, c Change) string {
	if attachment, ok := c.Old.(*storagev1.VolumeAttachment); ok && c.beginsDeletion() {
		pv, node := volumeOf(v, attachment), Find[*corev1.Node](v, attachment.Spec.NodeName)
		if pv != nil && node != nil && inService(v, node.Name) && slices.Contains(node.Status.VolumesInUse, UniqueName(pv)) {
			return fmt.Sprintf("%s was detached from %s, which has it mounted", describe(pv), describe(node))
		}
	}
	return ""
}

// ranges holds the node of each pod range. Unlike all else, the trials share them.
type ranges map[string]string

func (r ranges) check(c Change) (breaches []string) {
	node, ok := c.Object().(*corev1.Node)
	if !ok {
		return nil
	}
	for _, cidr := range node.Spec.PodCIDRs {
		if holder, taken := r[cidr]; c.New == nil {
			delete(r, cidr)
		} else if r[cidr] = node.Name; taken && holder != node.Name {
			breaches = append(breaches, fmt.Sprintf("the nodes %s and %s have the range %s", holder, node.Name, cidr))
		}
	}
	return breaches
}
