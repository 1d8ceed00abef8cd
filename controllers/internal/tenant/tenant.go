// Package tenant has the queue keys for work that belongs to a namespace, but to no single object in it.
// Queues serve tenants in turn, and count all keys that name none as one.
package tenant

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// Namespace is the key of a whole namespace.
type Namespace string

// Tenant returns the namespace.
func (n Namespace) Tenant() string { return string(n) }

// OnNode is the key of one namespace's pods on one node.
type OnNode struct{ Namespace, Node string }

// Tenant returns the namespace.
func (k OnNode) Tenant() string { return k.Namespace }

func (k OnNode) String() string { return k.Namespace + " on " + k.Node }

// Of returns the key that a pod is under.
func Of(p *pod.Pod) OnNode { return OnNode{Namespace: p.Namespace, Node: p.NodeName} }

// WakeAll wakes the key of each pod, once.
func WakeAll(queue *loop.Queue[OnNode], pods []*pod.Pod) {
	keys := sets.New[OnNode]()
	for _, p := range pods {
		keys.Insert(Of(p))
	}
	for key := range keys {
		queue.Add(key)
	}
}

// Pods returns the pods under a key, from the index [pod.ByNode].
func (k OnNode) Pods(byNode loop.Index[*pod.Pod, string]) []*pod.Pod {
	return slices.DeleteFunc(byNode.Get(k.Node), func(p *pod.Pod) bool { return p.Namespace != k.Namespace })
}

// Reconcile is [loop.Reconcile] for Namespaces, with each as a tenant of its own. A namespace is woken when it
// is created, when its deletion begins and when its spec.finalizers change, and never by its status or its labels.
func Reconcile(
	l *loop.Loop, namespaces *loop.Kind[*corev1.Namespace], name string, sync func(*loop.Pass, *corev1.Namespace) error,
) *loop.Queue[Namespace] {
	queue := loop.NewQueue(l, name, func(p *loop.Pass, key Namespace) error {
		ns, exists := namespaces.Get("", string(key))
		if !exists {
			return nil
		}
		namespaces.About(p, ns)
		return sync(p, ns)
	})
	namespaces.OnChange(func(old, current *corev1.Namespace) {
		key := Namespace(cmp.Or(current, old).Name)
		switch {
		case old == nil:
			queue.Add(key)
		case current == nil, loop.Terminating(old) != loop.Terminating(current), !slices.Equal(old.Spec.Finalizers, current.Spec.Finalizers):
			queue.Reset(key)
		}
	})
	return queue
}
