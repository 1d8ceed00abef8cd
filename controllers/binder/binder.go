// Package binder pairs PersistentVolumeClaims with PersistentVolumes, and releases a volume whose claim has gone.
//
// It reads those, storage classes and pods, and writes both halves of a pair and their phases. Only a claim's pass
// binds, and it writes the volume first: that update carries the volume's version, so one claim alone can win it.
// Only a volume's pass releases, after asking the API server. Storage is made and destroyed by external provisioners.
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

type (
	pv  = corev1.PersistentVolume
	pvc = corev1.PersistentVolumeClaim
)

// Config holds the loop's settings.
type Config struct {
	// SyncPeriod is how often a claim that waits is looked at again, and says why it waits.
	SyncPeriod time.Duration
	// DynamicProvisioning hands claims that no volume fits to their class's provisioner.
	DynamicProvisioning bool
}

type binder struct {
	Config
	claims     *loop.Kind[*pvc]
	volumes    *loop.Kind[*pv]
	classes    *loop.Kind[*storagev1.StorageClass]
	claimQueue *loop.Queue[loop.Key]
	offers     offers

	users    volume.Users
	promised loop.Index[*pv, loop.Key] // by the claim that they name
	free     loop.Index[*pv, string]   // by class
	waiting  loop.Index[*pvc, string]  // by class
}

// Setup is the loop.
func (c Config) Setup(l *loop.Loop) {
	l.ReportAs("persistentvolume-controller")
	b := &binder{
		Config:  c,
		claims:  loop.Watch(l, kinds.PersistentVolumeClaims),
		volumes: loop.Watch(l, kinds.PersistentVolumes),
		classes: loop.Watch(l, kinds.StorageClasses),
		users:   volume.PodsByClaim(loop.Watch(l, pod.Resource)),
	}
	b.promised = loop.NewIndex(b.volumes, "binder/claim", volume.Holder)
	b.free = loop.NewIndex(b.volumes, "binder/free", func(v *pv) []string { return keyIf(isFree(v), volume.Class(v)) })
	b.waiting = loop.NewIndex(b.claims, "binder/waiting", func(c *pvc) []string { return keyIf(c.Spec.VolumeName == "", volume.ClaimClass(c)) })
	naming := loop.NewIndex(b.claims, "binder/volume", func(c *pvc) []string { return keyIf(c.Spec.VolumeName != "", c.Spec.VolumeName) })

	b.claimQueue = loop.NewQueue(l, "claims", b.syncClaim)
	b.claims.OnChange(func(old, current *pvc) {
		// A claim has no generation that would show an edit. One that is gone gets a pass too, which withdraws its offer.
		if old != nil && (current == nil || !equality.Semantic.DeepEqual(old.Spec, current.Spec)) {
			b.claimQueue.Reset(loop.KeyOf(old))
		} else {
			b.claimQueue.Add(loop.KeyOf(current))
		}
	})
	loop.Wake(b.volumes, b.claimQueue, func(v *pv) []loop.Key { return append(objects.Keys(naming.Get(v.Name)), volume.Holder(v)...) })
	b.volumes.OnLaterChange(func(_, current *pv) { b.advertise(current, loop.Key{}) })
	loop.Wake(b.classes, b.claimQueue, func(class *storagev1.StorageClass) []loop.Key {
		return objects.Keys(append(b.waiting.Get(class.Name), b.waiting.Get("")...))
	})

	volumeQueue := loop.Reconcile(b.volumes, "volumes", b.syncVolume)
	loop.Wake(b.claims, volumeQueue, func(c *pvc) []loop.Key { return objects.Keys(b.promised.Get(loop.KeyOf(c))) })
}

// advertise wakes the waiting claims that a volume would suit, except one. The volume may be nil.
func (b *binder) advertise(v *pv, except loop.Key) {
	if v == nil || !isFree(v) {
		return
	}
	for _, claim := range b.waiting.Get(volume.Class(v)) {
		if loop.KeyOf(claim) != except && mismatch(v, claim) == "" {
			b.claimQueue.Add(loop.KeyOf(claim))
		}
	}
}

func keyIf(holds bool, key string) []string {
	if !holds {
		return nil
	}
	return []string{key}
}
