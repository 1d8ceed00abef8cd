// Package binder binds PersistentVolumeClaims (PVCs) to PersistentVolumes (PVs), and releases a PV whose PVC has gone.
//
// It reads those, StorageClasses and pods. It writes a PV's claimRef, a PVC's volumeName and annotations, and the phases of both.
// Storage is made and destroyed by external provisioners, which act on those annotations and phases.
// The exception is the policy Recycle, for which the loop runs a pod that empties the volume (recycle.go).
//
// Only a PVC's pass binds (pvc.go), and it writes the PV first. That update carries the PV's resourceVersion, so only one PVC can win.
// Only a PV's pass releases (pv.go), and only after a live read of the PVC. The decisions of both are in plan.go.
package binder

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// The annotations through which the binder, the scheduler and provisioners talk.
const (
	bindCompleted     = "pv.kubernetes.io/bind-completed"
	boundByController = "pv.kubernetes.io/bound-by-controller"
	provisionedBy     = "pv.kubernetes.io/provisioned-by"
	migratedTo        = "pv.kubernetes.io/migrated-to"
	selectedNode      = "volume.kubernetes.io/selected-node"
	provisioner       = "volume.kubernetes.io/storage-provisioner"
	betaProvisioner   = "volume.beta.kubernetes.io/storage-provisioner"
	preResizeCapacity = "volume.alpha.kubernetes.io/pre-resize-capacity"
)

// inTreePrefix begins the name of every provisioner that is not external.
const inTreePrefix = "kubernetes.io/"

// Config holds the loop's settings.
type Config struct {
	// SyncPeriod is how often a PVC that waits is looked at again, and says why it waits.
	SyncPeriod time.Duration
	// DynamicProvisioning hands PVCs that no PV fits to their class's provisioner.
	DynamicProvisioning bool
	// NFS and HostPath say how volumes of those types are recycled.
	NFS, HostPath Recycler
}

type binder struct {
	Config
	pvcs      *loop.Kind[*corev1.PersistentVolumeClaim]
	pvs       *loop.Kind[*corev1.PersistentVolume]
	classes   *loop.Kind[*storagev1.StorageClass]
	pvcQueue  *loop.Queue[loop.Key]
	offers    offers
	pods      *pod.Kind
	recycling *loop.Memory[attempt]

	users              volume.Users
	pvsByClaimRef      loop.Index[*corev1.PersistentVolume, loop.Key]
	freePVsByClass     loop.Index[*corev1.PersistentVolume, string]
	pendingPVCsByClass loop.Index[*corev1.PersistentVolumeClaim, string]
}

// Setup watches PVCs, PVs and StorageClasses. It reads pods for recycling, and to say in Events what a PVC waits for.
func (c Config) Setup(l *loop.Loop) {
	l.ReportAs("persistentvolume-controller")
	b := &binder{
		Config:  c,
		pvcs:    loop.Watch(l, kinds.PersistentVolumeClaims),
		pvs:     loop.Watch(l, kinds.PersistentVolumes),
		classes: loop.Watch(l, kinds.StorageClasses),
		pods:    loop.Watch(l, pod.Resource),
	}
	b.users = volume.PodsByPVC(b.pods)
	b.recycling = loop.NewMemory[attempt](b.pvs)
	b.pvsByClaimRef = loop.NewIndex(b.pvs, "binder/claim", volume.ClaimRefKey)
	b.freePVsByClass = loop.NewIndex(b.pvs, "binder/free", func(pv *corev1.PersistentVolume) []string {
		return keyIf(isFree(pv), volume.Class(pv))
	})
	b.pendingPVCsByClass = loop.NewIndex(b.pvcs, "binder/waiting", func(c *corev1.PersistentVolumeClaim) []string {
		return keyIf(c.Spec.VolumeName == "", volume.ClaimClass(c))
	})
	pvcsByVolumeName := loop.NewIndex(b.pvcs, "binder/volume", func(c *corev1.PersistentVolumeClaim) []string {
		return keyIf(c.Spec.VolumeName != "", c.Spec.VolumeName)
	})

	b.pvcQueue = loop.NewQueue(l, "claims", b.reconcilePVC)
	b.pvcs.OnChange(func(old, current *corev1.PersistentVolumeClaim) {
		// A PVC has no generation that would show an edit. One that is gone gets a pass too, which withdraws its offer.
		if old != nil && (current == nil || !equality.Semantic.DeepEqual(old.Spec, current.Spec)) {
			b.pvcQueue.Reset(loop.KeyOf(old))
		} else {
			b.pvcQueue.Add(loop.KeyOf(current))
		}
	})
	loop.Wake(b.pvs, b.pvcQueue, func(pv *corev1.PersistentVolume) []loop.Key {
		return append(objects.Keys(pvcsByVolumeName.Get(pv.Name)), volume.ClaimRefKey(pv)...)
	})
	b.pvs.OnLaterChange(func(_, current *corev1.PersistentVolume) { b.wakeMatchingPVCs(current, loop.Key{}) })
	loop.Wake(b.classes, b.pvcQueue, func(class *storagev1.StorageClass) []loop.Key {
		return objects.Keys(append(b.pendingPVCsByClass.Get(class.Name), b.pendingPVCsByClass.Get("")...))
	})

	pvQueue := loop.Reconcile(b.pvs, "volumes", b.reconcilePV)
	loop.Wake(b.pvcs, pvQueue, func(c *corev1.PersistentVolumeClaim) []loop.Key {
		return objects.Keys(b.pvsByClaimRef.Get(loop.KeyOf(c)))
	})
	loop.Wake(b.pods, pvQueue, recycledBy)

	loop.Explainer(b.pvcs, b.explainPVC)
	loop.Explainer(b.pvs, explainPV)
}

func (b *binder) reconcilePVC(p *loop.Pass, key loop.Key) error {
	lastOffer := b.offers.withdraw(key)
	defer b.passOnOffer(key, lastOffer)
	pvc, exists := b.pvcs.Get(key.Namespace, key.Name)
	if !exists {
		return nil
	}
	pvc, err := b.pvcs.Update(p, pvc, notePVCMigration)
	if err != nil {
		return err
	}
	seen := b.observe(pvc)
	if seen.takesFreePV() {
		seen.offered = b.offers.make(key, fitting(pvc, b.freePVsByClass.Get(volume.ClaimClass(pvc))), lastOffer)
	}
	return b.apply(p, seen, b.planPVC(seen))
}

// wakeMatchingPVCs wakes the pending PVCs that a PV would suit, except one. The PV may be nil.
func (b *binder) wakeMatchingPVCs(pv *corev1.PersistentVolume, except loop.Key) {
	if pv == nil || !isFree(pv) {
		return
	}
	for _, pvc := range b.pendingPVCsByClass.Get(volume.Class(pv)) {
		if loop.KeyOf(pvc) != except && mismatch(pv, pvc) == "" {
			b.pvcQueue.Add(loop.KeyOf(pvc))
		}
	}
}

func keyIf(holds bool, key string) []string {
	if !holds {
		return nil
	}
	return []string{key}
}
