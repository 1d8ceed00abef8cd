package whatif

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/internal/memserver"
	"github.com/minikcm/minikcm/internal/runtime/record"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/meta"
)

// Outcome is what a deletion brings about. Its lists are in no particular order.
type Outcome struct {
	// Deleted is the target, and leads to all else that is deleted.
	Deleted *Deletion
	// LostVolumes are the PVs whose data is destroyed, and BrakedVolumes those whose PVCs only the deletion brake keeps.
	LostVolumes, BrakedVolumes []Volume
	// DarkServices are those that stay, and that had a ready endpoint and have none afterwards.
	DarkServices []meta.Ref
	// New holds the objects that the loops make in place of what has gone.
	New []meta.Ref
	// Holds are the finalizers that keep objects from going.
	Holds      []Hold
	Unreadable map[schema.GroupResource]error
}

// A Deletion is an object that is deleted, with those that are deleted because of that.
type Deletion struct {
	meta.Ref
	Fate      Fate
	Following []*Deletion
}

// A Fate says whether a deleted object goes.
type Fate string

// A deleted object goes, or goes only once another program has removed a finalizer or a node is back, or stays terminating even then.
const (
	Goes      Fate = "goes"
	GoesLater Fate = "goesLater"
	Stays     Fate = "staysTerminating"
)

// A Volume is a PV, with the PVC that had it.
type Volume struct {
	Volume, Claim meta.Ref
	Capacity      string
	// InUse is set if the PVC is terminating, and the volume lasts only as long as some pod does.
	InUse bool
}

// A Hold is an object that stays terminating unless somebody acts. One without finalizers is a pod whose node does not answer.
type Hold struct {
	meta.Ref
	Finalizers []string
}

// A state is the objects of the copy at one moment.
type state map[types.UID]copied

func (s state) has(uid types.UID) bool {
	_, exists := s[uid]
	return exists
}

type copied struct {
	memserver.Object
	kind memserver.Type
}

func (o copied) ref() meta.Ref {
	return meta.Ref{API: o.kind.API, Namespace: o.GetNamespace(), Name: o.GetName()}
}

// as converts an object that the server has decoded through the same type, which cannot fail.
func as[T any](o copied) *T {
	typed := new(T)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object.Object, typed)
	return typed
}

// A course is how a deletion has gone in the copy.
type course struct {
	target types.UID
	// These are the objects before the deletion, after it, and after all that it has waited for has let go.
	before, after, finally state
	entries                []record.Entry
	// isReal is false of an object that the loops of the copy have made, where admission may have refused it in the cluster.
	isReal func(types.UID) bool
}

func (c course) outcome() *Outcome {
	outcome := &Outcome{Deleted: c.deletions()}
	outcome.LostVolumes, outcome.BrakedVolumes = c.volumes()
	for uid, o := range c.after {
		if old, existed := c.before[uid]; existed && c.isReal(uid) && loop.Terminating(o) && (uid == c.target || !loop.Terminating(old)) {
			inSpec, _, _ := unstructured.NestedStringSlice(o.Object.Object, "spec", "finalizers") // Only a Namespace has them.
			outcome.Holds = append(outcome.Holds, Hold{o.ref(), slices.Concat(o.GetFinalizers(), inSpec)})
		}
	}
	served, stillServed := servedServices(c.before), servedServices(c.finally)
	for uid, o := range c.finally {
		key := meta.KeyOf(o)
		if _, existed := c.before[uid]; !existed {
			outcome.New = append(outcome.New, o.ref())
		} else if o.kind.API == kinds.Services.API() && served[key] && !stillServed[key] {
			outcome.DarkServices = append(outcome.DarkServices, o.ref())
		}
	}
	return outcome
}

// deletions arranges the deleted objects by the causes in the record. One whose cause is no deleted object comes under the target.
func (c course) deletions() *Deletion {
	byUID, byPath := map[types.UID]*Deletion{}, map[string]*Deletion{}
	add := func(uid types.UID) *Deletion {
		o := c.before[uid]
		d := &Deletion{Ref: o.ref(), Fate: Goes}
		if c.finally.has(uid) {
			d.Fate = Stays
		} else if c.after.has(uid) {
			d.Fate = GoesLater
		}
		path := record.Subject{Kind: record.KindOf(o.kind.GroupKind()), Namespace: d.Namespace, Name: d.Name}.Path()
		byUID[uid], byPath[path] = d, d
		return d
	}
	root := add(c.target)
	for _, e := range c.entries {
		uid := e.Object.UID
		// An object that was terminating already has no delete, and goes when it loses its last finalizer.
		finishedOff := e.Action == meta.RemoveFinalizer && c.before.has(uid) && loop.Terminating(c.before[uid]) && !c.finally.has(uid)
		if c.before.has(uid) && c.isReal(uid) && byUID[uid] == nil && (e.Removes() || finishedOff) {
			cause := cmp.Or(byPath[e.Cause.Path()], root)
			cause.Following = append(cause.Following, add(uid))
		}
	}
	return root
}

// volumes returns the PVs whose data is destroyed, and those that the brake saves.
func (c course) volumes() (lost, braked []Volume) {
	recycled := map[types.UID]bool{}
	for _, e := range c.entries {
		recycled[e.Object.UID] = recycled[e.Object.UID] || e.Action == meta.Recycle
	}
	doomed := c.doomedNamespaces()
	for uid, o := range c.before {
		if o.kind.API != kinds.PersistentVolumes.API() || !c.isReal(uid) {
			continue
		}
		spec := as[corev1.PersistentVolume](o).Spec
		if spec.ClaimRef == nil || spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain {
			continue
		}
		volume := Volume{
			Volume: o.ref(), Capacity: spec.Capacity.Storage().String(),
			Claim: meta.Ref{API: kinds.PersistentVolumeClaims.API(), Namespace: spec.ClaimRef.Namespace, Name: spec.ClaimRef.Name},
		}
		switch claim, claimStays := c.finally[spec.ClaimRef.UID]; {
		case !c.finally.has(uid), recycled[uid]:
			lost = append(lost, volume)
		case !claimStays:
		case loop.Terminating(claim):
			volume.InUse = true
			lost = append(lost, volume)
		case doomed[claim.GetNamespace()] || c.hasLostItsOwners(claim):
			braked = append(braked, volume)
		}
	}
	return lost, braked
}

func (c course) doomedNamespaces() map[string]bool {
	doomed := map[string]bool{}
	for _, o := range c.finally {
		if o.kind.API == kinds.Namespaces.API() && loop.Terminating(o) {
			doomed[o.GetName()] = true
		}
	}
	return doomed
}

func (c course) hasLostItsOwners(o copied) bool {
	staying := func(ref metav1.OwnerReference) bool {
		owner, exists := c.finally[ref.UID]
		return !c.before.has(ref.UID) || exists && !loop.Terminating(owner)
	}
	return len(o.GetOwnerReferences()) > 0 && !slices.ContainsFunc(o.GetOwnerReferences(), staying)
}

// servedServices returns the Services that have a ready endpoint.
func servedServices(objects state) map[meta.Key]bool {
	served := map[meta.Key]bool{}
	for _, o := range objects {
		if o.kind.API != kinds.EndpointSlices.API() {
			continue
		}
		ready := func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) }
		if slice := as[discoveryv1.EndpointSlice](o); slices.ContainsFunc(slice.Endpoints, ready) {
			served[meta.Key{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}] = true
		}
	}
	return served
}
