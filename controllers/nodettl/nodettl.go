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

// A band is a TTL, and the cluster sizes that it suits. Bands overlap, so that a cluster at an edge does not keep rewriting its Nodes.
type band struct {
	fewest, most int
	seconds      string
}

var bands = []band{{0, 100, "0"}, {90, 500, "15"}, {450, 1000, "30"}, {900, 2000, "60"}, {1800, 10000, "300"}, {9000, math.MaxInt, "600"}}

func (b band) suits(nodes int) bool { return b.fewest <= nodes && nodes <= b.most }

type controller struct {
	nodes *loop.Kind[*corev1.Node]
	queue *loop.Queue[string]
	// current is the band whose TTL is written. It changes only when the cluster's size leaves it.
	current atomic.Pointer[band]
}

// Setup watches Nodes. It reconciles one when its annotation changes, and all of them when the cluster's size calls for another TTL.
func Setup(l *loop.Loop) {
	c := &controller{nodes: loop.Watch(l, kinds.Nodes)}
	c.current.Store(&bands[0])
	c.queue = loop.NewQueue(l, "ttlcontroller", c.reconcile)
	c.nodes.OnChange(c.nodeChanged)
}

func (c *controller) reconcile(p *loop.Pass, name string) error {
	n, exists := c.nodes.Get("", name)
	if !exists || acceptable(n.Annotations[annotation], c.nodes.Count("")) {
		return nil
	}
	annotations := loop.Fields{annotation: c.current.Load().seconds}
	_, err := c.nodes.Patch(p, n, loop.Patch{Fields: loop.Fields{"metadata": loop.Fields{"annotations": annotations}}})
	return err
}

// acceptable reports whether a TTL suits a cluster. Where two bands overlap either will do, so a new leader rewrites nothing.
func acceptable(seconds string, nodes int) bool {
	return slices.ContainsFunc(bands, func(b band) bool { return b.suits(nodes) && b.seconds == seconds })
}

func (c *controller) nodeChanged(old, current *corev1.Node) {
	if count := c.nodes.Count(""); !c.current.Load().suits(count) {
		i := slices.IndexFunc(bands, func(b band) bool { return b.suits(count) })
		c.current.Store(&bands[i])
		for _, n := range c.nodes.List("") {
			c.queue.Add(n.Name)
		}
	}
	if current != nil && (old == nil || old.Annotations[annotation] != current.Annotations[annotation]) {
		c.queue.Add(current.Name)
	}
}
