package family

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// SortForDeletion puts first the pods whose loss costs least, in the order of [compareRanks].
// PodsOnNode counts the related active pods on each node.
func SortForDeletion(pods []*pod.Pod, podsOnNode map[string]int, now time.Time) {
	sortByRank(pods, func(p *pod.Pod) *rank {
		r := rankOf(p, func(since time.Time) int64 { return magnitude(since, now) })
		r.deletionCost, r.podsOnNode = deletionCost(p), podsOnNode[p.NodeName]
		return r
	})
}

// SortByProgress puts first the pods of a Job that have done the least work.
// Unlike [SortForDeletion], it goes by exact times, and ignores deletion costs and the spread over nodes.
func SortByProgress(pods []*pod.Pod) {
	sortByRank(pods, func(p *pod.Pod) *rank { return rankOf(p, exactAge) })
}

func sortByRank(pods []*pod.Pod, rankOne func(*pod.Pod) *rank) {
	ranks := make(map[*pod.Pod]*rank, len(pods))
	for _, p := range pods {
		ranks[p] = rankOne(p)
	}
	slices.SortFunc(pods, func(a, b *pod.Pod) int { return cmp.Or(compareRanks(ranks[a], ranks[b]), cmp.Compare(a.UID, b.UID)) })
}

// rank is all that decides how soon a pod is deleted in a scale-down.
type rank struct {
	scheduled, ready          bool
	phase                     int
	deletionCost              int
	podsOnNode                int
	restarts, sidecarRestarts int
	// readyFor and age are measured by [magnitude] or by [exactAge].
	readyFor, age int64
}

// compareRanks is negative if a is to be deleted before b. The first rule that tells them apart decides.
func compareRanks(a, b *rank) int {
	return cmp.Or(
		falseFirst(a.scheduled, b.scheduled),              // A pod without a node goes first.
		cmp.Compare(a.phase, b.phase),                     // Pending goes before Unknown, and that before Running.
		falseFirst(a.ready, b.ready),                      // An unready pod goes before a ready one.
		cmp.Compare(a.deletionCost, b.deletionCost),       // The lower pod-deletion-cost goes first.
		cmp.Compare(b.podsOnNode, a.podsOnNode),           // The pod on the more crowded node goes first.
		cmp.Compare(a.readyFor, b.readyFor),               // The pod that became ready later goes first.
		cmp.Compare(b.restarts, a.restarts),               // The pod with more restarts goes first.
		cmp.Compare(b.sidecarRestarts, a.sidecarRestarts), // Then the restarts of sidecars count.
		cmp.Compare(a.age, b.age),                         // The younger pod goes first.
	)
}

func rankOf(p *pod.Pod, measure func(since time.Time) int64) *rank {
	r := &rank{scheduled: p.NodeName != "", ready: p.Ready(), phase: phaseOrder[p.Phase], age: measure(p.Created)}
	r.restarts, r.sidecarRestarts = restarts(p)
	if r.ready {
		r.readyFor = measure(p.ReadyChanged)
	}
	return r
}

var phaseOrder = map[corev1.PodPhase]int{corev1.PodPending: 0, corev1.PodUnknown: 1, corev1.PodRunning: 2}

// magnitude is the binary logarithm of the time that has passed, so pods of about the same age tie and their UIDs decide.
// Always deleting the very newest pod would undo the spread that the scheduler has most recently made.
func magnitude(since, now time.Time) int64 {
	if since.IsZero() {
		return -1
	}
	return int64(bits.Len64(uint64(max(now.Sub(since), 0))))
}

// exactAge grows by one for each second that a time is earlier. A time that is missing counts as the latest.
func exactAge(since time.Time) int64 {
	if since.IsZero() {
		return math.MinInt64
	}
	return -since.Unix()
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	default:
		return 1
	}
}

// deletionCost reads the pod-deletion-cost annotation. A value that does not parse counts as 0.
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
