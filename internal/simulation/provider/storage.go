// Package provider plays a cloud: it provisions, expands and deletes volumes, and gives load balancers an address.
//
// The real binder does the rest of a PVC's life. No data is stored, and nothing is attached.
package provider

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/internal/simulation/nodes"
	"github.com/minikcm/minikcm/internal/simulation/rules"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

const (
	// SelectedNode is the annotation by which a scheduler lets a PVC with late binding be provisioned.
	SelectedNode = "volume.kubernetes.io/selected-node"
	// NoProvisioner is the provisioner of a StorageClass whose volumes are made by hand.
	NoProvisioner = "kubernetes.io/no-provisioner"

	driver = "simulate.minikcm.io"
	// The binder writes wantedProvisioner on a PVC for which no volume exists, and leaves a PV with provisionedBy to its maker.
	wantedProvisioner = "volume.kubernetes.io/storage-provisioner"
	provisionedBy     = "pv.kubernetes.io/provisioned-by"
	defaultClass      = "storageclass.kubernetes.io/is-default-class"
)

// DefaultClass returns the StorageClass that a simulation adds to a cluster that has no default one.
func DefaultClass() *storagev1.StorageClass {
	return &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: "simulated", Annotations: map[string]string{defaultClass: "true"}},
		Provisioner: driver, AllowVolumeExpansion: new(true),
	}
}

// IsDefault reports whether PVCs that name no class get this one.
func IsDefault(class *storagev1.StorageClass) bool { return class.Annotations[defaultClass] == "true" }

// ClaimName returns the name of the PVC behind a pod's volume, or "".
func ClaimName(pod *corev1.Pod, v *corev1.Volume) string {
	switch {
	case v.PersistentVolumeClaim != nil:
		return v.PersistentVolumeClaim.ClaimName
	case v.Ephemeral != nil:
		return pod.Name + "-" + v.Name
	default:
		return ""
	}
}

// Storage holds the settings of the simulated storage.
type Storage struct {
	// EveryDriver also has the released volumes of real provisioners deleted. It is only for a copy of a cluster.
	EveryDriver bool
}

type storage struct {
	Storage
	claims  *loop.Kind[*corev1.PersistentVolumeClaim]
	volumes *loop.Kind[*corev1.PersistentVolume]
	classes *loop.Kind[*storagev1.StorageClass]
	nodes   *loop.Kind[*corev1.Node]
	rules   rules.Source
}

// Setup stands in for the provisioner and the resizer of every StorageClass, since a test's classes name drivers that are not there.
func (cfg Storage) Setup(l *loop.Loop) {
	s := &storage{
		Storage: cfg,
		claims:  loop.Watch(l, kinds.PersistentVolumeClaims), volumes: loop.Watch(l, kinds.PersistentVolumes),
		classes: loop.Watch(l, kinds.StorageClasses), nodes: loop.Watch(l, nodes.Resource),
	}
	queue := loop.Reconcile(s.claims, "simulated_claims", s.syncClaim)
	loop.Reconcile(s.volumes, "simulated_volumes", s.syncVolume)
	wake := func(namespace string) {
		for _, claim := range s.claims.List(namespace) {
			queue.Add(loop.KeyOf(claim))
		}
	}
	s.rules = rules.Watch(l, wake)
	s.classes.OnLaterChange(func(_, _ *storagev1.StorageClass) { wake("") })
	s.nodes.OnLaterChange(func(old, _ *corev1.Node) {
		if old == nil {
			wake("")
		}
	})
	rules.WarnOfMalformed(l, s.claims)
	rules.WarnOfMalformed(l, loop.Watch(l, kinds.Namespaces))
}

func (s *storage) syncClaim(p *loop.Pass, claim *corev1.PersistentVolumeClaim) error {
	switch {
	case loop.Terminating(claim):
		return nil
	case claim.Status.Phase == corev1.ClaimBound:
		return s.expand(p, claim)
	case claim.Spec.VolumeName == "" && claim.Annotations[wantedProvisioner] != "":
		return s.provision(p, claim)
	default:
		return nil
	}
}

func (s *storage) provision(p *loop.Pass, claim *corev1.PersistentVolumeClaim) error {
	class, hasClass := s.classes.Get("", ptr.Deref(claim.Spec.StorageClassName, ""))
	node, simulated := s.nodes.Get("", claim.Annotations[SelectedNode])
	if _, exists := s.volumes.Get("", volumeName(claim)); exists || !hasClass || claim.Annotations[SelectedNode] != "" && !simulated {
		return nil
	}
	inherited, err := s.rules.Live(p, claim.Namespace)
	if err != nil {
		return err
	}
	if rule, fails := append(rules.Of(rules.Claim, claim.Annotations), inherited...).ForClaim(claim); fails {
		s.claims.Warn(p, claim, "ProvisioningFailed", "failed to provision volume with StorageClass %q: the rule %s forbids it", class.Name, rule.Name)
		return nil
	}
	volume, err := s.volumes.Create(p, newVolume(claim, class, node))
	if err != nil {
		return fmt.Errorf("creating the volume: %w", err)
	}
	s.claims.Event(p, claim, "ProvisioningSucceeded", "Successfully provisioned volume %s", volume.Name)
	return nil
}

func volumeName(claim *corev1.PersistentVolumeClaim) string { return "pvc-" + string(claim.UID) }

// newVolume returns a PV for a PVC. If a node was selected, the volume is in that node's zone.
func newVolume(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, node *corev1.Node) *corev1.PersistentVolume {
	volume := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: volumeName(claim), Annotations: map[string]string{provisionedBy: claim.Annotations[wantedProvisioner]}},
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: volumeName(claim)}},
			ClaimRef: &corev1.ObjectReference{
				APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
			},
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()},
			AccessModes:                   claim.Spec.AccessModes,
			VolumeMode:                    claim.Spec.VolumeMode,
			VolumeAttributesClassName:     claim.Spec.VolumeAttributesClassName,
			StorageClassName:              class.Name,
			MountOptions:                  class.MountOptions,
			PersistentVolumeReclaimPolicy: ptr.Deref(class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete),
		},
	}
	if node != nil && node.Labels[corev1.LabelTopologyZone] != "" {
		inZone := corev1.NodeSelectorRequirement{
			Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Labels[corev1.LabelTopologyZone]},
		}
		terms := []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{inZone}}}
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: terms}}
	}
	return volume
}

func isSimulated(volume *corev1.PersistentVolume) bool {
	return volume.Spec.CSI != nil && volume.Spec.CSI.Driver == driver
}

// expand needs no check of the class, because admission refuses a larger request unless the class allows it.
func (s *storage) expand(p *loop.Pass, claim *corev1.PersistentVolumeClaim) error {
	size := corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()}
	volume, exists := s.volumes.Get("", claim.Spec.VolumeName)
	if !exists || !isSimulated(volume) || size.Storage().Cmp(*claim.Status.Capacity.Storage()) <= 0 {
		return nil
	}
	if _, err := s.volumes.Update(p, volume, func(v *corev1.PersistentVolume) { v.Spec.Capacity = size }); err != nil {
		return fmt.Errorf("expanding the volume: %w", err)
	}
	if _, err := s.claims.UpdateStatus(p, claim, func(c *corev1.PersistentVolumeClaim) { c.Status.Capacity = size }); err != nil {
		return fmt.Errorf("reporting the new size: %w", err)
	}
	s.claims.Event(p, claim, "VolumeResizeSuccessful", "Resize volume succeeded")
	return nil
}

func (s *storage) syncVolume(p *loop.Pass, volume *corev1.PersistentVolume) error {
	released := volume.Status.Phase == corev1.VolumeReleased && volume.Spec.ClaimRef != nil
	isOwn := isSimulated(volume) || s.EveryDriver && volume.Annotations[provisionedBy] != ""
	if !isOwn || !released || loop.Terminating(volume) ||
		volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
		return nil
	}
	ref := volume.Spec.ClaimRef
	claim := loop.OwnerCause(ref.Namespace, metav1.OwnerReference{APIVersion: "v1", Kind: s.claims.API().Kind, Name: ref.Name, UID: ref.UID})
	return s.volumes.Delete(p.Because("Released", claim.Deleted(), "its PVC is gone, and its reclaim policy is Delete"), volume, loop.IfUnchanged())
}
