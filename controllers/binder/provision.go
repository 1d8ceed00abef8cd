package binder

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
)

// provision annotates a PVC so that its class's provisioner creates a PV for it. The class is nil if it does not exist.
func (b *binder) provision(
	p *loop.Pass, pvc *corev1.PersistentVolumeClaim, class *storagev1.StorageClass,
) (*corev1.PersistentVolumeClaim, error) {
	if class == nil {
		b.pvcs.Warn(p, pvc, "ProvisioningFailed", "Storage class %q not found", volume.ClaimClass(pvc))
		return pvc, nil
	}
	driver := provisionerOf(class)
	if strings.HasPrefix(driver, inTreePrefix) {
		b.pvcs.Warn(p, pvc, "ProvisioningFailed", "No volume fits, and %q makes none: create one, or use a CSI driver", driver)
		return pvc, nil
	}
	pvc, err := b.pvcs.Update(p, pvc, func(c *corev1.PersistentVolumeClaim) {
		if c.Annotations[provisioner] != driver {
			metav1.SetMetaDataAnnotation(&c.ObjectMeta, provisioner, driver)
			metav1.SetMetaDataAnnotation(&c.ObjectMeta, betaProvisioner, driver)
		}
	})
	if err == nil {
		b.pvcs.Event(p, pvc, "ExternalProvisioning", "Waiting for the provisioner %q: if no volume comes, check that it runs", driver)
	}
	return pvc, err
}

// provisionerOf returns a class's provisioner, or the CSI driver that has taken over from it.
func provisionerOf(class *storagev1.StorageClass) string {
	return cmp.Or(volume.MigratedDriver(class.Provisioner), class.Provisioner)
}

// reportLateBinding says what a PVC with late binding waits for.
func (b *binder) reportLateBinding(p *loop.Pass, pvc *corev1.PersistentVolumeClaim) {
	var unscheduled []string
	for _, user := range b.users.Naming(loop.KeyOf(pvc)) {
		if user.NodeName == "" && user.Active() {
			unscheduled = append(unscheduled, user.Name)
		}
	}
	if len(unscheduled) == 0 {
		b.pvcs.Event(p, pvc, "WaitForFirstConsumer", "The PVC will be bound when a pod uses it")
		return
	}
	slices.Sort(unscheduled)
	names := tenant.Summary(slices.Compact(unscheduled), ", ")
	b.pvcs.Event(p, pvc, "WaitForPodScheduled", "The PVC will be bound when a pod is scheduled: %s", names)
}

// defaultClass returns the newest class that is marked as the default, as admission does, or nil.
func defaultClass(classes []*storagev1.StorageClass) *storagev1.StorageClass {
	classes = slices.DeleteFunc(classes, func(c *storagev1.StorageClass) bool {
		return c.Annotations["storageclass.kubernetes.io/is-default-class"] != "true" &&
			c.Annotations["storageclass.beta.kubernetes.io/is-default-class"] != "true"
	})
	if len(classes) == 0 {
		return nil
	}
	return slices.MinFunc(classes, func(a, b *storagev1.StorageClass) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
}

func notePVCMigration(pvc *corev1.PersistentVolumeClaim) {
	noteMigration(&pvc.ObjectMeta, cmp.Or(pvc.Annotations[provisioner], pvc.Annotations[betaProvisioner]))
}

func notePVMigration(pv *corev1.PersistentVolume) {
	migrated := noteMigration(&pv.ObjectMeta, pv.Annotations[provisionedBy])
	if migrated || pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
		// The finalizer waits for an in-tree plugin to destroy the storage, which none is going to do.
		pv.Finalizers = slices.DeleteFunc(pv.Finalizers, func(f string) bool { return f == "kubernetes.io/pv-controller" })
	}
}

// noteMigration tells a CSI driver that what an in-tree plugin began is now its own, and reports whether that is so.
func noteMigration(meta *metav1.ObjectMeta, plugin string) bool {
	driver := volume.MigratedDriver(plugin)
	if driver != "" {
		metav1.SetMetaDataAnnotation(meta, migratedTo, driver)
	} else if plugin != "" {
		delete(meta.Annotations, migratedTo)
	}
	return driver != ""
}
