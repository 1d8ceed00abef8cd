package binder

import (
	"cmp"
	"slices"
	"strings"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/tenant"
	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop"
)

// provision asks the provisioner of a claim's class, which is nil if it does not exist, for a volume.
func (b *binder) provision(p *loop.Pass, claim *pvc, class *storagev1.StorageClass) (*pvc, error) {
	if class == nil {
		b.claims.Warn(p, claim, "ProvisioningFailed", "Storage class %q not found", volume.ClaimClass(claim))
		return claim, nil
	}
	driver := cmp.Or(volume.Successor(class.Provisioner), class.Provisioner)
	if strings.HasPrefix(driver, inTreePrefix) {
		b.claims.Warn(p, claim, "ProvisioningFailed", "No volume fits, and %q makes none: create one, or use a CSI driver", driver)
		return claim, nil
	}
	claim, err := b.claims.Update(p, claim, func(c *pvc) {
		if c.Annotations[provisioner] != driver {
			metav1.SetMetaDataAnnotation(&c.ObjectMeta, provisioner, driver)
			metav1.SetMetaDataAnnotation(&c.ObjectMeta, betaProvisioner, driver)
		}
	})
	if err == nil {
		b.claims.Event(p, claim, "ExternalProvisioning", "Waiting for the provisioner %q: if no volume comes, check that it runs", driver)
	}
	return claim, err
}

// awaitScheduler says what a claim with late binding waits for.
func (b *binder) awaitScheduler(p *loop.Pass, claim *pvc) {
	var unscheduled []string
	for _, user := range b.users.Naming(loop.KeyOf(claim)) {
		if user.NodeName == "" && user.Active() {
			unscheduled = append(unscheduled, user.Name)
		}
	}
	if len(unscheduled) == 0 {
		b.claims.Event(p, claim, "WaitForFirstConsumer", "The claim will be bound when a pod uses it")
		return
	}
	slices.Sort(unscheduled)
	b.claims.Event(p, claim, "WaitForPodScheduled", "The claim will be bound when a pod is scheduled: %s", tenant.Summary(slices.Compact(unscheduled), ", "))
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

func noteClaimMigration(claim *pvc) {
	noteMigration(&claim.ObjectMeta, cmp.Or(claim.Annotations[provisioner], claim.Annotations[betaProvisioner]))
}

func noteVolumeMigration(v *pv) {
	if noteMigration(&v.ObjectMeta, v.Annotations[provisionedBy]) {
		// The in-tree plugin that would have taken this finalizer off is no more.
		objects.DropFinalizer(v, "kubernetes.io/pv-controller")
	}
}

// noteMigration tells a CSI driver that what an in-tree plugin began is now its own, and reports whether that is so.
func noteMigration(meta *metav1.ObjectMeta, plugin string) bool {
	driver := volume.Successor(plugin)
	if driver != "" {
		metav1.SetMetaDataAnnotation(meta, migratedTo, driver)
	} else if plugin != "" {
		delete(meta.Annotations, migratedTo)
	}
	return driver != ""
}
