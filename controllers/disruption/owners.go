package disruption

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/internal/scale"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// errUnread marks a failure that trying again may cure.
var errUnread = errors.New("cannot read the scale")

// owners knows how many pods the pods' controllers want.
type owners struct {
	cached    map[string]func(namespace, name string) (owner, bool) // by kind
	discovery *loop.Discovery
	pods      loop.Index[*pod.Pod, types.UID]
	sets      loop.Index[*appsv1.ReplicaSet, types.UID]
}

type owner struct {
	uid      types.UID
	replicas int32
	parent   *metav1.OwnerReference
}

// watchOwners calls wake with each built-in owner whose size may have changed, or whose own controller has.
func watchOwners(l *loop.Loop, pods *pod.Kind, wake func(loop.Object)) *owners {
	sets := loop.Watch(l, kinds.ReplicaSets)
	o := &owners{
		cached: map[string]func(string, string) (owner, bool){}, discovery: loop.Discover(l), pods: loop.ByOwner(pods), sets: loop.ByOwner(sets),
	}
	follow(o, loop.Watch(l, kinds.Deployments), wake, func(d *appsv1.Deployment) *int32 { return d.Spec.Replicas })
	follow(o, sets, wake, func(rs *appsv1.ReplicaSet) *int32 { return rs.Spec.Replicas })
	follow(o, loop.Watch(l, kinds.StatefulSets), wake, func(s *appsv1.StatefulSet) *int32 { return s.Spec.Replicas })
	follow(o, loop.Watch(l, kinds.ReplicationControllers), wake, func(rc *corev1.ReplicationController) *int32 { return rc.Spec.Replicas })
	return o
}

func follow[T interface {
	loop.Object
	comparable
}](o *owners, k *loop.Kind[T], wake func(loop.Object), replicas func(T) *int32) {
	o.cached[k.API().Kind] = func(namespace, name string) (owner, bool) {
		object, found := k.Get(namespace, name)
		if !found {
			return owner{}, false
		}
		return owner{object.GetUID(), ptr.Deref(replicas(object), 1), loop.ControllerOf(object)}, true
	}
	k.OnLaterChange(func(old, current T) {
		var none T
		if old == none || current == none || !ptr.Equal(replicas(old), replicas(current)) || parentOf(old) != parentOf(current) {
			wake(cmp.Or(current, old))
		}
	})
}

func parentOf(o loop.Object) types.UID {
	return ptr.Deref(loop.ControllerOf(o), metav1.OwnerReference{}).UID
}

// podsOf returns an owner's pods, and those of its ReplicaSets.
func (o *owners) podsOf(owner loop.Object) []*pod.Pod {
	pods := o.pods.Get(owner.GetUID())
	for _, rs := range o.sets.Get(owner.GetUID()) {
		pods = append(pods, o.pods.Get(rs.UID)...)
	}
	return pods
}

// total adds up the sizes of the pods' controllers, and counts the pods that have none.
func (o *owners) total(p *loop.Pass, pods []*pod.Pod) (expected int32, unmanaged int, err error) {
	refs := map[types.UID]*metav1.OwnerReference{}
	for _, member := range pods {
		if ref := loop.ControllerOf(member); ref != nil {
			refs[ref.UID] = ref
		} else {
			unmanaged++
		}
	}
	sum, counted := int64(0), map[types.UID]bool{}
	for _, uid := range slices.Sorted(maps.Keys(refs)) { // In this order, the same of several faults is always named.
		found, err := o.find(p, pods[0].Namespace, refs[uid])
		if err != nil {
			return 0, 0, fmt.Errorf("the pods' owner %s %s: %w", refs[uid].Kind, refs[uid].Name, err)
		}
		if !counted[found.uid] {
			counted[found.uid] = true
			sum += int64(found.replicas)
		}
	}
	return int32(min(sum, math.MaxInt32)), unmanaged, nil
}

// find gives a Deployment in place of its ReplicaSets, whose sizes add up to more during a rollout.
func (o *owners) find(p *loop.Pass, namespace string, ref *metav1.OwnerReference) (owner, error) {
	if found, ok := o.inCache(namespace, ref); ok {
		if ref.Kind == "ReplicaSet" && found.parent != nil && found.parent.Kind == "Deployment" {
			if deployment, ok := o.inCache(namespace, found.parent); ok {
				return deployment, nil
			}
		}
		return found, nil
	}
	live, _, err := scale.Read(p, o.discovery.Catalog(), ref.APIVersion, ref.Kind, loop.Key{Namespace: namespace, Name: ref.Name})
	switch {
	case errors.Is(err, scale.ErrUnscalable):
		return owner{}, err
	case loop.Absent(err) || err == nil && live.UID != ref.UID: // Any other 404 is about the path, and may pass.
		return owner{}, errors.New("it does not exist")
	case err != nil:
		return owner{}, fmt.Errorf("%w: %w", errUnread, err)
	}
	return owner{uid: live.UID, replicas: live.Spec.Replicas}, nil
}

// inCache needs no look at the group, since the UID settles which object is meant.
func (o *owners) inCache(namespace string, ref *metav1.OwnerReference) (owner, bool) {
	get := o.cached[ref.Kind]
	if get == nil {
		return owner{}, false
	}
	found, ok := get(namespace, ref.Name)
	return found, ok && found.uid == ref.UID
}
