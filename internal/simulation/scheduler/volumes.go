package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/internal/simulation/provider"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

type storage struct {
	claims  *loop.Kind[*corev1.PersistentVolumeClaim]
	volumes *loop.Kind[*corev1.PersistentVolume]
	classes *loop.Kind[*storagev1.StorageClass]
}

// watchStorage calls changed with the namespace in which a pod may be able to go on, or with "" for all.
func watchStorage(l *loop.Loop, changed func(namespace string)) storage {
	s := storage{loop.Watch(l, kinds.PersistentVolumeClaims), loop.Watch(l, kinds.PersistentVolumes), loop.Watch(l, kinds.StorageClasses)}
	s.claims.OnLaterChange(func(old, current *corev1.PersistentVolumeClaim) { changed(cmp.Or(current, old).Namespace) })
	s.volumes.OnLaterChange(func(old, current *corev1.PersistentVolume) {
		changed(ptr.Deref(cmp.Or(current, old).Spec.ClaimRef, corev1.ObjectReference{}).Namespace)
	})
	s.classes.OnLaterChange(func(_, _ *storagev1.StorageClass) { changed("") })
	return s
}

// volumes is what a pod's PVCs ask of its node.
type volumes struct {
	bound []*corev1.PersistentVolume
	late  []lateClaim
}

// A lateClaim is a PVC that waits for its first consumer.
type lateClaim struct {
	*corev1.PersistentVolumeClaim
	// matching holds the PVs that could serve it, the smallest first. If one is reserved for it, that is the only one.
	matching      []*corev1.PersistentVolume
	provisionable bool
}

// volumesOf returns an obstacle, in the scheduler's words, if a PVC keeps the pod off every node.
func (s storage) volumesOf(pod *corev1.Pod) (v volumes, obstacle string) {
	for _, volume := range pod.Spec.Volumes {
		name := provider.ClaimName(pod, &volume)
		if name == "" {
			continue
		}
		claim, exists := s.claims.Get(pod.Namespace, name)
		if !exists {
			return v, fmt.Sprintf("persistentvolumeclaim %q not found", name)
		}
		bound, hasVolume := s.volumes.Get("", claim.Spec.VolumeName)
		class, hasClass := s.classes.Get("", ptr.Deref(claim.Spec.StorageClassName, ""))
		switch {
		case loop.Terminating(claim):
			return v, fmt.Sprintf("persistentvolumeclaim %q is being deleted", name)
		case hasVolume && claim.Status.Phase == corev1.ClaimBound:
			v.bound = append(v.bound, bound)
		case hasClass && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer:
			v.late = append(v.late, lateClaim{claim, s.matching(claim), class.Provisioner != provider.NoProvisioner})
		default:
			return v, "pod has unbound immediate PersistentVolumeClaims"
		}
	}
	return v, ""
}

func (s storage) matching(claim *corev1.PersistentVolumeClaim) (matching []*corev1.PersistentVolume) {
	for _, v := range s.volumes.List("") {
		if ref := v.Spec.ClaimRef; ref != nil && ref.UID == claim.UID {
			return []*corev1.PersistentVolume{v}
		}
		if v.Spec.ClaimRef == nil && !loop.Terminating(v) && serves(v, claim) {
			matching = append(matching, v)
		}
	}
	slices.SortFunc(matching, func(a, b *corev1.PersistentVolume) int {
		return cmp.Or(a.Spec.Capacity.Storage().Cmp(*b.Spec.Capacity.Storage()), cmp.Compare(a.Name, b.Name))
	})
	return matching
}

func serves(v *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	lacksMode := func(mode corev1.PersistentVolumeAccessMode) bool { return !slices.Contains(v.Spec.AccessModes, mode) }
	return v.Spec.StorageClassName == *claim.Spec.StorageClassName &&
		ptr.Equal(v.Spec.VolumeMode, claim.Spec.VolumeMode) &&
		!slices.ContainsFunc(claim.Spec.AccessModes, lacksMode) &&
		v.Spec.Capacity.Storage().Cmp(*claim.Spec.Resources.Requests.Storage()) >= 0 &&
		(claim.Spec.Selector == nil || selectorOf(claim.Spec.Selector).Matches(labels.Set(v.Labels)))
}

// fit is a [check].
func (v volumes) fit(node *corev1.Node) string {
	for _, volume := range v.bound {
		if !reaches(volume, node) {
			return "node(s) didn't match PersistentVolume's node affinity"
		}
	}
	for i, volume := range v.assign(node) {
		claim := v.late[i]
		selected := claim.Annotations[provider.SelectedNode]
		reserved := len(claim.matching) == 1 && claim.matching[0].Spec.ClaimRef != nil
		if selected != "" && selected != node.Name || volume == nil && (reserved || !claim.provisionable) {
			return "node(s) didn't find available persistent volumes to bind"
		}
	}
	return ""
}

// assign returns, for each late claim, a PV of its own that the node can reach, or nil.
func (v volumes) assign(node *corev1.Node) []*corev1.PersistentVolume {
	assigned := make([]*corev1.PersistentVolume, len(v.late))
	for i, claim := range v.late {
		free := func(volume *corev1.PersistentVolume) bool {
			return reaches(volume, node) && !slices.Contains(assigned, volume)
		}
		if found := slices.IndexFunc(claim.matching, free); found >= 0 {
			assigned[i] = claim.matching[found]
		}
	}
	return assigned
}

func reaches(volume *corev1.PersistentVolume, node *corev1.Node) bool {
	if volume.Spec.NodeAffinity == nil || volume.Spec.NodeAffinity.Required == nil {
		return true
	}
	matches, _ := scheduling.MatchNodeSelectorTerms(node, volume.Spec.NodeAffinity.Required) // An invalid term matches nothing.
	return matches
}

// bindLate reserves a PV for each late claim, or lets it be provisioned for the node. The binder does the rest.
func (s storage) bindLate(p *loop.Pass, v volumes, node *corev1.Node) (err error) {
	for i, volume := range v.assign(node) {
		claim := v.late[i].PersistentVolumeClaim
		switch {
		case claim.Annotations[provider.SelectedNode] != "", volume != nil && volume.Spec.ClaimRef != nil:
		case volume != nil:
			_, err = s.volumes.Update(p, volume, func(volume *corev1.PersistentVolume) {
				volume.Spec.ClaimRef = &corev1.ObjectReference{
					APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
				}
			})
		default:
			annotations := loop.Fields{"annotations": loop.Fields{provider.SelectedNode: node.Name}}
			_, err = s.claims.Patch(p, claim, loop.Patch{Fields: loop.Fields{"metadata": annotations}, IfUnchanged: true})
		}
		if err != nil {
			return fmt.Errorf("finding a volume for the PVC %s: %w", claim.Name, err)
		}
	}
	return nil
}
