package garbagecollector

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/loop"
)

// A kind is the cache of one resource.
type kind = loop.Kind[loop.Object]

// object is an object of any kind, and address says where to find one.
type (
	object struct {
		loop.Object
		kind *kind
	}
	address struct {
		kind *kind
		key  loop.Key
	}
)

func (o object) address() address { return address{o.kind, loop.KeyOf(o)} }

func (a address) String() string { return a.kind.API().GroupResource().String() + "/" + a.key.String() }

// Tenant lets the queues serve namespaces in turn.
func (a address) Tenant() string { return a.key.Namespace }

func (a address) cached() (object, bool) {
	o, ok := a.kind.Get(a.key.Namespace, a.key.Name)
	return object{o, a.kind}, ok
}

// finalizerOf returns the collector's finalizer that holds up an object's deletion, or "".
func finalizerOf(o loop.Object) string {
	if loop.Terminating(o) {
		for _, finalizer := range [...]string{metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents} {
			if slices.Contains(o.GetFinalizers(), finalizer) {
				return finalizer
			}
		}
	}
	return ""
}

func ownersOf(o loop.Object) (uids []types.UID) {
	if o != nil {
		for _, ref := range o.GetOwnerReferences() {
			uids = append(uids, ref.UID)
		}
	}
	return uids
}
