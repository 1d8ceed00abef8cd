// Package storageversiongc drops from each StorageVersion the entries of API servers that are gone, and deletes it when none is left.
//
// An API server is gone once its identity Lease in kube-system is. Those Leases are listed at intervals and not watched,
// so that the many clusters which do not serve StorageVersions pay nothing.
package storageversiongc

import (
	"fmt"
	"slices"
	"time"

	internalv1alpha1 "k8s.io/api/apiserverinternal/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

const (
	period           = 10 * time.Second
	identitySelector = "apiserver.kubernetes.io/identity=kube-apiserver"
)

type (
	storageVersion = internalv1alpha1.StorageVersion
	entry          = internalv1alpha1.ServerStorageVersion
)

var storageVersions = loop.Typed[*storageVersion](loop.API{
	Group: internalv1alpha1.GroupName, Version: "v1alpha1", Kind: "StorageVersion", Resource: "storageversions",
}).Optional()

type collector struct {
	versions *loop.Kind[*storageVersion]
	leases   *loop.Client[*metav1.PartialObjectMetadata]
}

// Setup watches StorageVersions. Its one key goes through all of them, at intervals for as long as there are any.
func Setup(l *loop.Loop) {
	l.ReportWithoutAccount()
	c := &collector{versions: loop.Watch(l, storageVersions), leases: loop.Connect(l, loop.Metadata(kinds.Leases.API()))}
	queue := loop.NewQueue(l, "storage_version_garbage_collector", c.reconcile)
	c.versions.OnChange(func(_, _ *storageVersion) { queue.Add(struct{}{}) })
	loop.Explainer(c.versions, explain)
}

func (c *collector) reconcile(p *loop.Pass, _ struct{}) error {
	// The StorageVersions are read first. An API server takes its Lease before it adds an entry, so no entry is too new for the list.
	versions := c.versions.List("")
	if len(versions) == 0 {
		return nil
	}
	p.WakeAfter(period)
	p.Rest(time.Second)
	living, err := c.livingServers(p)
	if err != nil {
		return fmt.Errorf("listing the API servers' identity Leases: %w", err)
	}
	if len(living) == 0 {
		return nil // At least the server that has just answered is alive, so the Leases prove nothing.
	}
	return loop.Parallel(versions, func(v *storageVersion) error { return c.collect(p, v, living) })
}

func (c *collector) livingServers(p *loop.Pass) (sets.Set[string], error) {
	living := sets.New[string]()
	filter := loop.Filter{Namespace: metav1.NamespaceSystem, Labels: identitySelector}
	return living, c.leases.LiveEach(p, filter, func(lease *metav1.PartialObjectMetadata) { living.Insert(lease.Name) })
}

func (c *collector) collect(p *loop.Pass, v *storageVersion, living sets.Set[string]) error {
	kept := slices.DeleteFunc(slices.Clone(v.Status.StorageVersions), func(e entry) bool { return !living.Has(e.APIServerID) })
	switch {
	case len(kept) == len(v.Status.StorageVersions): // That includes a new one, whose first entry is still to come.
		return nil
	case len(kept) == 0:
		return c.versions.Delete(p.Because("ServersGone", loop.Itself, "none of the API servers that it lists is alive"), v, loop.IfUnchanged())
	default:
		_, err := c.versions.UpdateStatus(p, v, func(v *storageVersion) { setEntries(v, kept, p.Now()) })
		return err
	}
}

// setEntries also sets what follows from the entries: whether the servers agree, and on which encoding.
func setEntries(v *storageVersion, entries []entry, now time.Time) {
	v.Status.StorageVersions = entries
	agreement := internalv1alpha1.StorageVersionCondition{
		Type: internalv1alpha1.AllEncodingVersionsEqual, ObservedGeneration: v.Generation, LastTransitionTime: metav1.NewTime(now),
	}
	if slices.ContainsFunc(entries, func(e entry) bool { return e.EncodingVersion != entries[0].EncodingVersion }) {
		v.Status.CommonEncodingVersion = nil
		agreement.Status, agreement.Reason = internalv1alpha1.ConditionFalse, "CommonEncodingVersionUnset"
		agreement.Message = "The API servers encode this resource in different versions"
	} else {
		v.Status.CommonEncodingVersion = &entries[0].EncodingVersion
		agreement.Status, agreement.Reason = internalv1alpha1.ConditionTrue, "CommonEncodingVersionSet"
		agreement.Message = "All API servers encode this resource in the same version"
	}
	i := slices.IndexFunc(v.Status.Conditions, func(c internalv1alpha1.StorageVersionCondition) bool { return c.Type == agreement.Type })
	switch {
	case i < 0:
		v.Status.Conditions = append(v.Status.Conditions, agreement)
	case v.Status.Conditions[i].Status != agreement.Status:
		v.Status.Conditions[i] = agreement
	}
}
