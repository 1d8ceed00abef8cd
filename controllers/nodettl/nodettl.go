// Package nodettl tells kubelets, in an annotation of their Node, for how long they may cache
// Secrets and ConfigMaps. The time grows with the cluster, to spare the API server.
package nodettl

import (
	"math"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

const annotation = corev1.ObjectTTLAnnotationKey

// A band is the cluster sizes that a time suits. They overlap, so that a cluster at an edge does not rewrite its Nodes over and over.
type band struct {
	fewest, most int
	seconds      string
}

var bands = []band{{0, 100, "0"}, {90, 500, "15"}, {450, 1000, "30"}, {900, 2000, "60"}, {1800, 10000, "300"}, {9000, math.MaxInt, "600"}}

func (b band) suits(nodes int) bool { return b.fewest <= nodes && nodes <= b.most }

// Setup is the loop.
func Setup(l *loop.Loop) {
	nodes := loop.Watch(l, kinds.Nodes)
	var inForce atomic.Pointer[band]
	inForce.Store(&bands[0])
	queue := loop.NewQueue(l, "ttlcontroller", func(p *loop.Pass, name string) error {
		n, exists := nodes.Get("", name)
		count := nodes.Count("")
		if !exists || slices.ContainsFunc(bands, func(b band) bool { return b.suits(count) && b.seconds == n.Annotations[annotation] }) {
			return nil
		}
		_, err := nodes.Patch(p, n, loop.Patch{Fields: loop.Fields{
			"metadata": loop.Fields{"annotations": loop.Fields{annotation: inForce.Load().seconds}},
		}})
		return err
	})
	nodes.OnChange(func(old, current *corev1.Node) {
		if count := nodes.Count(""); !inForce.Load().suits(count) {
			inForce.Store(&bands[slices.IndexFunc(bands, func(b band) bool { return b.suits(count) })])
			for _, n := range nodes.List("") {
				queue.Add(n.Name)
			}
		}
		if current != nil && (old == nil || old.Annotations[annotation] != current.Annotations[annotation]) {
			queue.Add(current.Name)
		}
	})
}
