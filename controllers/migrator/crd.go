package migrator

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/loop"
)

// migratingCondition is on the CRD. Its observedGeneration says which spec the CRD had when the migration began.
const migratingCondition = "StorageMigrating"

var crdAPI = loop.API{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition", Resource: "customresourcedefinitions"}

// A crd is the part of a CustomResourceDefinition that the loop reads.
type crd struct {
	whole *unstructured.Unstructured
	crdFields
}

type crdFields struct {
	Spec struct {
		Versions []crdVersion `json:"versions"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

type crdVersion struct {
	Name    string `json:"name"`
	Storage bool   `json:"storage"`
}

// readCRD returns nil if the resource is not a custom one. It also does on 1.35, where it may not ask.
func (c *controller) readCRD(p *loop.Pass, resource schema.GroupResource) (*crd, error) {
	if resource.Group == "" {
		return nil, nil
	}
	strict, err := c.isStrict(p)
	if strict || err != nil {
		return nil, err
	}
	whole, found, err := c.crds.Live(p, loop.Key{Name: resource.String()})
	if err != nil {
		return nil, fmt.Errorf("reading the CRD %s: %w", resource, err)
	}
	if !found {
		return nil, nil
	}
	definition := &crd{whole: whole}
	return definition, runtime.DefaultUnstructuredConverter.FromUnstructured(whole.Object, &definition.crdFields)
}

func (c *controller) openCRD(p *loop.Pass, resource schema.GroupResource) error {
	definition, err := c.readCRD(p, resource)
	if definition == nil || err != nil {
		return err
	}
	running := newCondition(migratingCondition, metav1.ConditionTrue, "MigrationRunning", "The objects are being stored again", p.Now())
	running.ObservedGeneration = definition.whole.GetGeneration()
	return c.patchCRD(p, definition, running, loop.Fields{})
}

// closeCRD ends the condition, and trims storedVersions in the same write. That is safe only after a success, and only if the
// spec has stayed the same, since objects may otherwise be left in an old version which an admin is then allowed to remove.
func (c *controller) closeCRD(p *loop.Pass, resource schema.GroupResource, succeeded bool) error {
	definition, err := c.readCRD(p, resource)
	if definition == nil || err != nil {
		return err
	}
	running := meta.FindStatusCondition(definition.Status.Conditions, migratingCondition)
	if running == nil || running.Status != metav1.ConditionTrue {
		return nil
	}
	storage := slices.IndexFunc(definition.Spec.Versions, func(v crdVersion) bool { return v.Storage })
	status := loop.Fields{}
	reason, message := "MigrationSucceeded", "Every object is stored in the storage version"
	switch {
	case !succeeded:
		reason, message = "MigrationFailed", "The migration has failed or was deleted, so storedVersions is left as it is"
	case running.ObservedGeneration != definition.whole.GetGeneration() || storage < 0:
		message = "The CRD has changed during the migration, so storedVersions is left as it is. Run another migration"
	default:
		status["storedVersions"] = []string{definition.Spec.Versions[storage].Name}
	}
	closed := newCondition(migratingCondition, metav1.ConditionFalse, reason, message, p.Now())
	closed.ObservedGeneration = running.ObservedGeneration
	return c.patchCRD(p, definition, closed, status)
}

// patchCRD sets a condition along with other fields of the status. It fails if the CRD has changed since it was read.
func (c *controller) patchCRD(p *loop.Pass, definition *crd, condition metav1.Condition, status loop.Fields) error {
	meta.SetStatusCondition(&definition.Status.Conditions, condition)
	status["conditions"] = definition.Status.Conditions
	patch := loop.Patch{Subresource: "status", IfUnchanged: true, Fields: loop.Fields{"status": status}}
	if _, err := c.crds.Patch(p, definition.whole, patch); err != nil {
		return fmt.Errorf("setting the condition %s of the CRD %s: %w", migratingCondition, definition.whole.GetName(), err)
	}
	return nil
}
