package whatif

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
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
	// LostVolumes are the PVs whose data is destroyed.
	LostVolumes []LostVolume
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

// A deleted object goes, or goes only once another program has removed a finalizer, or stays terminating even then.
const (
	Goes      Fate = "goes"
	GoesLater Fate = "goesAfterFinalizers"
	Stays     Fate = "staysTerminating"
)

// A LostVolume is a PV, with the PVC that had it.
type LostVolume struct {
	Volume, Claim meta.Ref
	Capacity      string
}

// A Hold is an object that stays terminating unless somebody acts. One without finalizers is a pod whose node does not answer.
type Hold struct {
	meta.Ref
	Finalizers []string
}

// A state is the objects of the copy at one moment.
type state map[types.UID]copied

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

// compare works out the outcome from the objects before the deletion, after it, and after other programs have removed their finalizers.
func compare(target types.UID, before, after, finally state, entries []record.Entry) *Outcome {
	outcome := &Outcome{Deleted: deletions(target, before, after, finally, entries), LostVolumes: lostVolumes(before, finally, entries)}
	for uid, o := range after {
		if old, existed := before[uid]; existed && loop.Terminating(o) && (uid == target || !loop.Terminating(old)) {
			inSpec, _, _ := unstructured.NestedStringSlice(o.Object.Object, "spec", "finalizers") // Only a Namespace has them.
			outcome.Holds = append(outcome.Holds, Hold{o.ref(), slices.Concat(o.GetFinalizers(), inSpec)})
		}
	}
	served, stillServed := servedServices(before), servedServices(finally)
	for uid, o := range finally {
		key := meta.KeyOf(o)
		if _, existed := before[uid]; !existed {
			outcome.New = append(outcome.New, o.ref())
		} else if o.kind.API == kinds.Services.API() && served[key] && !stillServed[key] {
			outcome.DarkServices = append(outcome.DarkServices, o.ref())
		}
	}
	return outcome
}

// deletions arranges the deleted objects by the causes in the record. One whose cause is no deleted object comes under the target.
func deletions(target types.UID, before, after, finally state, entries []record.Entry) *Deletion {
	byUID, byPath := map[types.UID]*Deletion{}, map[string]*Deletion{}
	add := func(uid types.UID) *Deletion {
		o := before[uid]
		d := &Deletion{Ref: o.ref(), Fate: Goes}
		if _, stays := finally[uid]; stays {
			d.Fate = Stays
		} else if _, waits := after[uid]; waits {
			d.Fate = GoesLater
		}
		path := record.Subject{Kind: record.KindOf(o.kind.GroupKind()), Namespace: d.Namespace, Name: d.Name}.Path()
		byUID[uid], byPath[path] = d, d
		return d
	}
	root := add(target)
	for _, e := range entries {
		if _, existed := before[e.Object.UID]; !existed || !e.Removes() || byUID[e.Object.UID] != nil {
			continue
		}
		cause := byPath[e.Cause.Path()]
		if cause == nil {
			cause = root
		}
		cause.Following = append(cause.Following, add(e.Object.UID))
	}
	return root
}

func lostVolumes(before, finally state, entries []record.Entry) (lost []LostVolume) {
	recycled := map[types.UID]bool{}
	for _, e := range entries {
		recycled[e.Object.UID] = recycled[e.Object.UID] || e.Action == meta.Recycle
	}
	for uid, o := range before {
		if o.kind.API != kinds.PersistentVolumes.API() {
			continue
		}
		volume := as[corev1.PersistentVolume](o)
		_, stays := finally[uid]
		destroyed := !stays && volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
		if ref := volume.Spec.ClaimRef; ref != nil && (destroyed || recycled[uid]) {
			claim := meta.Ref{API: kinds.PersistentVolumeClaims.API(), Namespace: ref.Namespace, Name: ref.Name}
			lost = append(lost, LostVolume{o.ref(), claim, volume.Spec.Capacity.Storage().String()})
		}
	}
	return lost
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
