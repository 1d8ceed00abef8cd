package attachdetach

import (
	"slices"

	"github.com/minikcm/minikcm/controllers/internal/volume"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// inlineSource returns the source of a disk that is inline in a pod.
func (c *controller) inlineSource(user *pod.Pod, d disk) (source, bool) {
	i, found := c.positionsIn(user)[d]
	if !found {
		return source{}, false
	}
	s, err := c.resolve(user, &volume.Of(user)[i])
	return s, err == nil
}

// positionsIn returns the index of each inline disk among a pod's volumes. Those never change, so the result is remembered.
// Otherwise the pass of each disk would translate all of the pod's volumes.
func (c *controller) positionsIn(user *pod.Pod) map[disk]int {
	if positions, known := c.inlinePositions.Get(user); known {
		return positions
	}
	positions := map[disk]int{}
	for i, v := range slices.Backward(volume.Of(user)) {
		for _, d := range inlineDisk(&v, user.Namespace) {
			positions[d] = i
		}
	}
	c.inlinePositions.Set(user, positions)
	return positions
}
