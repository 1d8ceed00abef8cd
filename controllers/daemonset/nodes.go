package daemonset

import (
	"maps"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop"
)

// nodeFits says how well each node suits one generation of a DaemonSet. It never changes once it is made.
type nodeFits struct {
	fits map[string]fit
	// wanted holds the nodes that are to have a pod, sorted.
	wanted []string
}

func newNodeFits(ds *appsv1.DaemonSet, nodes []*corev1.Node) *nodeFits {
	n := &nodeFits{fits: make(map[string]fit, len(nodes))}
	fitOf := placement(&ds.Spec.Template.Spec)
	for _, node := range nodes {
		n.fits[node.Name] = fitOf(node)
		if n.fits[node.Name] == wanted {
			n.wanted = append(n.wanted, node.Name)
		}
	}
	slices.Sort(n.wanted)
	return n
}

// rememberedFits is kept until the DaemonSet's spec or a node's fit changes, so that a pod's change costs no look at the nodes.
type rememberedFits struct {
	generation int64
	get        func() *nodeFits
}

// fitsOf remembers a function and calls it afterwards, for two reasons. A huge affinity then holds no lock
// while it is matched, and a node that changes in the meantime discards the result.
func (c *controller) fitsOf(ds *appsv1.DaemonSet) *nodeFits {
	remembered := c.fits.Update(ds, func(known rememberedFits) rememberedFits {
		if known.get != nil && known.generation == ds.Generation {
			return known
		}
		return rememberedFits{ds.Generation, sync.OnceValue(func() *nodeFits { return newNodeFits(ds, c.nodes.List("")) })}
	})
	return remembered.get()
}

// wakeForNodes wakes only the DaemonSets that a changed node now suits better or worse.
func (c *controller) wakeForNodes(wake func(loop.Key)) {
	c.nodes.OnLaterChange(func(old, current *corev1.Node) {
		if old != nil && current != nil && sameLabelsAndTaints(old, current) {
			return
		}
		for _, ds := range c.sets.List("") {
			if fitOf := placement(&ds.Spec.Template.Spec); fitOf(old) != fitOf(current) {
				c.fits.Forget(ds)
				wake(loop.KeyOf(ds))
			}
		}
	})
}

func sameLabelsAndTaints(a, b *corev1.Node) bool {
	sameTaint := func(a, b corev1.Taint) bool { return a.MatchTaint(&b) && a.Value == b.Value }
	return maps.Equal(a.Labels, b.Labels) && slices.EqualFunc(a.Spec.Taints, b.Spec.Taints, sameTaint)
}
