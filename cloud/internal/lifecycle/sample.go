package lifecycle

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop"
)

// sampleSize allows for ready nodes whose instances have only just been terminated.
const sampleSize = 3

// A sample is the cloud's answer about some ready nodes.
type sample struct {
	at    time.Time
	found bool
}

// findsReadyNodes reports whether the cloud finds an instance that is known to exist. With another account's credentials
// it finds none, and each node that reboots would seem gone. One answer serves all nodes until their next look.
func (c *controller) findsReadyNodes(p *loop.Pass) bool {
	if last := c.lastSample.Load(); last != nil && p.Now().Sub(last.at) < secondLook {
		return last.found
	}
	living := slices.DeleteFunc(c.nodes.List(""), func(node *corev1.Node) bool { return !ready(node) || node.Spec.ProviderID == "" })
	rand.Shuffle(len(living), reflect.Swapper(living))
	found := len(living) == 0 || slices.ContainsFunc(living[:min(len(living), sampleSize)], func(node *corev1.Node) bool {
		exists, err := c.Provider.Instances.Exists(p, node)
		return exists && err == nil
	})
	c.lastSample.Store(&sample{p.Now(), found})
	return found
}
