// Package migrator carries out StorageVersionMigrations: it has the API server store every object of a resource again,
// as is needed after a change of a CRD's storage version or of an encryption key.
//
// It reads the migrations, and lists the metadata of the objects to migrate. It sends each object a patch that changes nothing,
// and writes the status of the migration and of the resource's CRD. One migration runs at a time for each resource.
// Every step is recorded in a status before the next begins, so a new leader goes on where the last one stopped.
package migrator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	migrationv1 "k8s.io/api/storagemigration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/controllers/internal/release"
	"github.com/minikcm/minikcm/controllers/internal/served"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

type migration = migrationv1.StorageVersionMigration

type controller struct {
	loop       *loop.Loop
	migrations served.Kind[*migration]
	crds       *loop.Client[*unstructured.Unstructured]
	discovery  *loop.Discovery
	server     release.Server
	// backlogs holds the objects that a running migration has listed, and has yet to patch.
	backlogs served.Memory[[]listed, *migration]
}

// Setup watches StorageVersionMigrations. Its keys are the resources that they name.
func Setup(l *loop.Loop) {
	l.ReportWithoutAccount()
	c := &controller{loop: l, migrations: served.Watch(l, kinds.StorageVersionMigrations, "v1beta1"), discovery: loop.Discover(l)}
	c.crds = loop.Connect(l, loop.Typed[*unstructured.Unstructured](crdAPI))
	c.backlogs = served.NewMemory[[]listed](c.migrations)
	queue := loop.NewQueue(l, "storage_version_migrator", c.reconcile)
	c.migrations.OnChange(func(old, current *migration) { queue.Add(resourceOf(cmp.Or(current, old))) })
	served.Explainer(c.migrations, c.explain)
}

func (c *controller) reconcile(p *loop.Pass, resource schema.GroupResource) error {
	m := inTurn(c.migrations.Newest().List(""), resource)
	if m == nil {
		return c.closeCRD(p, resource, false) // Its migration may have been deleted half way.
	}
	c.migrations.Newest().About(p, m)
	switch {
	case hasOutcome(m):
		return c.finish(p, m)
	case has(m, migrationv1.MigrationRunning):
		return c.advance(p, m)
	default:
		return c.start(p, m)
	}
}

func (c *controller) start(p *loop.Pass, m *migration) error {
	strict, err := c.isStrict(p)
	if err != nil {
		return err
	}
	// A checkpoint that another manager has taken may be older than the CRD's spec. Without the condition, nothing is trimmed.
	if m.Status.ResourceVersion == "" {
		if strict {
			return c.advance(p, m)
		}
		if err := c.openCRD(p, resourceOf(m)); err != nil {
			return err
		}
	}
	const message = "The objects are being stored again"
	running := newCondition(string(migrationv1.MigrationRunning), metav1.ConditionTrue, "MigrationRunning", message, p.Now())
	return c.setCondition(p, m, running)
}

// isStrict reports whether the API server is that of 1.35. It takes no status without a checkpoint, and no outcome of
// a migration that still runs. The loop's account may not read CRDs there.
func (c *controller) isStrict(p *loop.Pass) (bool, error) {
	later, err := c.server.AtLeast(p, 36)
	return !later, err
}

// advance takes the checkpoint, or migrates one batch of objects. After the last, or an error that is final, it records the outcome.
func (c *controller) advance(p *loop.Pass, m *migration) error {
	done, err := c.migrateSome(p, m)
	cause, failed := errors.AsType[finalError](err)
	switch {
	case failed:
		return c.recordOutcome(p, m, migrationv1.MigrationFailed, "StorageVersionMigrationFailed", cause.Error())
	case done:
		const message = "Every object has been stored again"
		return c.recordOutcome(p, m, migrationv1.MigrationSucceeded, "StorageVersionMigrationSucceeded", message)
	default:
		return err
	}
}

func (c *controller) recordOutcome(p *loop.Pass, m *migration, outcome migrationv1.MigrationConditionType, reason, message string) error {
	strict, err := c.isStrict(p)
	if err != nil {
		return err
	}
	conditions := []metav1.Condition{newCondition(string(outcome), metav1.ConditionTrue, reason, message, p.Now())}
	if strict {
		c.backlogs.Newest().Forget(m)
		conditions = append(conditions, completed(p.Now()))
	}
	return c.writeStatus(p, m, func(status *migrationv1.StorageVersionMigrationStatus) {
		if strict { // A migration that has failed before its checkpoint needs one, and any will do.
			status.ResourceVersion = cmp.Or(status.ResourceVersion, m.ResourceVersion)
		}
		for _, condition := range conditions {
			meta.SetStatusCondition(&status.Conditions, condition)
		}
	})
}

func (c *controller) finish(p *loop.Pass, m *migration) error {
	c.backlogs.Newest().Forget(m)
	// If another manager has begun the next migration already, the CRD's condition is that one's.
	isOvertaken := slices.ContainsFunc(c.migrations.Newest().List(""), func(other *migration) bool {
		return resourceOf(other) == resourceOf(m) && has(other, migrationv1.MigrationRunning) && !hasOutcome(other)
	})
	if !isOvertaken {
		if err := c.closeCRD(p, resourceOf(m), succeeded(m)); err != nil {
			return err
		}
	}
	return c.setCondition(p, m, completed(p.Now()))
}

func (c *controller) setCondition(p *loop.Pass, m *migration, condition metav1.Condition) error {
	return c.writeStatus(p, m, func(status *migrationv1.StorageVersionMigrationStatus) {
		meta.SetStatusCondition(&status.Conditions, condition)
	})
}

// writeStatus wakes the migration's resource for the next step, by way of the watch.
func (c *controller) writeStatus(p *loop.Pass, m *migration, change func(*migrationv1.StorageVersionMigrationStatus)) error {
	if _, err := c.migrations.Newest().UpdateStatus(p, m, func(m *migration) { change(&m.Status) }); err != nil {
		return fmt.Errorf("writing the status of the migration %s: %w", m.Name, err)
	}
	return nil
}

func completed(now time.Time) metav1.Condition {
	return newCondition(string(migrationv1.MigrationRunning), metav1.ConditionFalse, "MigrationCompleted", "The migration has ended", now)
}

func newCondition(kind string, status metav1.ConditionStatus, reason, message string, now time.Time) metav1.Condition {
	return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: message, LastTransitionTime: metav1.NewTime(now)}
}

// inTurn returns the migration of a resource that is running or else the oldest that waits, or nil.
func inTurn(all []*migration, resource schema.GroupResource) *migration {
	open := slices.DeleteFunc(all, func(m *migration) bool { return resourceOf(m) != resource || ended(m) })
	slices.SortFunc(open, objects.ByAge)
	if i := slices.IndexFunc(open, func(m *migration) bool { return has(m, migrationv1.MigrationRunning) }); i >= 0 {
		return open[i]
	}
	if len(open) == 0 {
		return nil
	}
	return open[0]
}

func resourceOf(m *migration) schema.GroupResource { return schema.GroupResource(m.Spec.Resource) }

func has(m *migration, kind migrationv1.MigrationConditionType) bool {
	return meta.IsStatusConditionTrue(m.Status.Conditions, string(kind))
}

func hasOutcome(m *migration) bool {
	return has(m, migrationv1.MigrationSucceeded) || has(m, migrationv1.MigrationFailed)
}

func succeeded(m *migration) bool {
	return has(m, migrationv1.MigrationSucceeded) && !has(m, migrationv1.MigrationFailed)
}

func ended(m *migration) bool { return hasOutcome(m) && !has(m, migrationv1.MigrationRunning) }
