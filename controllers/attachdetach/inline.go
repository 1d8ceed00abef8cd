package attachdetach

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// inlineVolumes remembers which of a pod's volumes spells out each disk. Without it, the pass of each disk would translate
// all of the pod's volumes. They never change, so an entry holds until its pod goes.
type inlineVolumes struct {
	mu        sync.Mutex
	positions map[types.UID]map[disk]int
}

// inlineSource returns the source of a disk that a pod spells out.
func (c *controller) inlineSource(user *pod.Pod, d disk) (source, bool) {
	i, found := c.positionsIn(user)[d]
	if !found {
		return source{}, false
	}
	s, err := c.resolve(user, &volume.Of(user)[i])
	return s, err == nil
}

func (c *controller) positionsIn(user *pod.Pod) map[disk]int {
	c.inline.mu.Lock()
	positions := c.inline.positions[user.UID]
	c.inline.mu.Unlock()
	if positions != nil {
		return positions
	}
	positions = map[disk]int{}
	for i, v := range slices.Backward(volume.Of(user)) {
		for _, d := range inlineDisk(&v, user.Namespace) {
			positions[d] = i
		}
	}
	c.inline.mu.Lock()
	defer c.inline.mu.Unlock()
	if cached, ok := c.pods.Get(user.Namespace, user.Name); ok && cached.UID == user.UID { // Otherwise nothing would remove the entry.
		c.inline.positions[user.UID] = positions
	}
	return positions
}

func (v *inlineVolumes) forget(user *pod.Pod) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.positions, user.UID)
}
