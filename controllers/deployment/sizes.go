package deployment

import (
	"cmp"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/minikcm/minikcm/controllers/internal/objects"
)

// resize is the size that a ReplicaSet is to have.
type resize struct {
	set *appsv1.ReplicaSet
	to  int
}

// roll is one step of a rolling update. The old ReplicaSets shrink as far as
// availability allows, and the current one grows as far as the surge then allows.
func (r *rollout) roll() []resize {
	minAvailable, maxTotal := r.bounds()
	// The old sets must keep what the current one does not yet supply. Their unavailable pods
	// go first, at no cost, so what is kept is available wherever that is possible.
	excess := totalSize(r.old) - max(minAvailable-min(staysAvailable(r.current), r.replicas()), 0)
	steps := make([]resize, len(r.old))
	for i, rs := range r.old {
		cut := max(min(excess, size(rs)-staysAvailable(rs)), 0)
		steps[i] = resize{rs, size(rs) - cut}
		excess -= cut
	}
	kept := 0
	for i := range steps {
		cut := max(min(excess, steps[i].to), 0)
		steps[i].to -= cut
		excess -= cut
		kept += steps[i].to
	}
	grown := min(max(maxTotal-kept, size(r.current)), r.replicas())
	return changed(append(steps, resize{r.current, grown})...)
}

// staysAvailable counts a ReplicaSet's available pods, without those that it still reports but is about to delete.
func staysAvailable(rs *appsv1.ReplicaSet) int {
	return min(int(rs.Status.AvailableReplicas), size(rs))
}

// firstSize is the size with which the current ReplicaSet is created.
func (r *rollout) firstSize() int {
	_, maxTotal := r.bounds()
	return min(max(maxTotal-totalSize(r.old), 0), r.replicas())
}

// rescaled reports whether the Deployment's replicas have changed since its ReplicaSets were sized.
func (r *rollout) rescaled() bool {
	active := r.active()
	// Under Recreate the old ones are about to be scaled to zero, and must start no pod first.
	if recreates(r.Deployment) && slices.ContainsFunc(active, func(rs *appsv1.ReplicaSet) bool { return rs != r.current }) {
		return false
	}
	return slices.ContainsFunc(active, r.sizedForOther)
}

func (r *rollout) sizedForOther(rs *appsv1.ReplicaSet) bool {
	desired, ok := number(rs.Annotations, desiredKey)
	return ok && desired != int64(r.replicas())
}

// scale follows the Deployment's replicas without taking a rollout any further.
func (r *rollout) scale() []resize {
	all, active := r.all(), r.active()
	switch {
	case len(all) == 0:
		return nil
	case len(active) == 0:
		return changed(resize{all[len(all)-1], r.replicas()})
	case len(active) == 1 && size(active[0]) == r.replicas() && !r.sizedForOther(active[0]):
		return nil
	case len(active) == 1:
		return []resize{{active[0], r.replicas()}}
	case r.current != nil && !r.sizedForOther(r.current) && size(r.current) == r.replicas() && staysAvailable(r.current) == r.replicas():
		return scaledToZero(r.old)
	case recreates(r.Deployment):
		return nil
	default:
		return r.inProportion(active)
	}
}

// inProportion shares a change of size among several ReplicaSets, so that a bad release gains no larger share.
// Every one gets a step, since its annotations must change even if its size does not.
func (r *rollout) inProportion(active []*appsv1.ReplicaSet) []resize {
	_, maxTotal := r.bounds()
	left := maxTotal - totalSize(active)
	growing := left > 0
	slices.SortFunc(active, func(a, b *appsv1.ReplicaSet) int {
		if growing {
			return cmp.Or(size(b)-size(a), objects.ByAge(b, a))
		}
		return cmp.Or(size(b)-size(a), objects.ByAge(a, b))
	})
	steps := make([]resize, len(active))
	for i, rs := range active {
		change := r.share(rs, maxTotal) - size(rs)
		change = min(max(change, min(left, 0)), max(left, 0))
		steps[i] = resize{rs, size(rs) + change}
		left -= change
	}
	for i := range steps { // What rounding has left over goes to the largest.
		change := max(left, -steps[i].to)
		steps[i].to += change
		left -= change
	}
	return steps
}

// share is the size that keeps a ReplicaSet's part of the whole.
func (r *rollout) share(rs *appsv1.ReplicaSet, maxTotal int) int {
	before, _ := number(rs.Annotations, maxReplicasKey)
	before = cmp.Or(before, int64(r.Status.Replicas))
	if before == 0 {
		return size(rs)
	}
	return int(math.Round(float64(size(rs)) * float64(maxTotal) / float64(before)))
}

func scaledToZero(sets []*appsv1.ReplicaSet) (steps []resize) {
	for _, rs := range sets {
		steps = append(steps, resize{rs, 0})
	}
	return changed(steps...)
}

func changed(steps ...resize) []resize {
	return slices.DeleteFunc(steps, func(step resize) bool { return size(step.set) == step.to })
}
