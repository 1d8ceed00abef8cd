package family

import (
	"cmp"
	"math/bits"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// SortForDeletion puts first the pods whose loss costs least. Crowding counts the related
// active pods on each node, so that those which share a node go first; it may be nil.
func SortForDeletion(pods []*pod.Pod, crowding map[string]int, now time.Time) {
	// Ages count by their order of magnitude, and UIDs decide within one. Removing strictly
	// the newest would undo the spread that the scheduler has most recently made.
	magnitude := func(since time.Time) int {
		if since.IsZero() {
			return -1
		}
		return bits.Len64(uint64(max(now.Sub(since), 0)))
	}
	key := func(p *pod.Pod) [9]int {
		readyFor := 0
		if p.Ready() {
			readyFor = magnitude(p.ReadyChanged)
		}
		main, sidecar := restarts(p)
		return [...]int{
			number(p.NodeName != ""), phaseOrder[p.Phase], number(p.Ready()), deletionCost(p),
			-crowding[p.NodeName], readyFor, -main, -sidecar, magnitude(p.Created),
		}
	}
	keys := make(map[*pod.Pod][9]int, len(pods))
	for _, p := range pods {
		keys[p] = key(p)
	}
	slices.SortFunc(pods, func(a, b *pod.Pod) int {
		first, second := keys[a], keys[b]
		return cmp.Or(slices.Compare(first[:], second[:]), cmp.Compare(a.UID, b.UID))
	})
}

var phaseOrder = map[corev1.PodPhase]int{corev1.PodPending: 0, corev1.PodUnknown: 1, corev1.PodRunning: 2}

func number(b bool) int {
	if b {
		return 1
	}
	return 0
}

// deletionCost takes a value that does not parse for 0.
func deletionCost(p *pod.Pod) int {
	cost, err := strconv.ParseInt(p.Annotations[corev1.PodDeletionCost], 10, 32)
	if err != nil {
		return 0
	}
	return int(cost)
}

// restarts returns the highest restart counts among the main containers and among the sidecars.
func restarts(p *pod.Pod) (main, sidecar int) {
	for _, state := range p.States {
		if !state.Init {
			main = max(main, int(state.Restarts))
		} else if slices.ContainsFunc(p.Containers, func(c pod.Container) bool { return c.Name == state.Name && c.Role == pod.Sidecar }) {
			sidecar = max(sidecar, int(state.Restarts))
		}
	}
	return main, sidecar
}
