package statefulset

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// step is what one pass does to pods. A pod is replaced by removing it, and creating its ordinal once it is gone.
type step struct {
	create []int
	remove []*pod.Pod
}

func (r *roster) plan() step {
	condemned := slices.DeleteFunc(slices.Clone(r.pods), func(p *pod.Pod) bool { return !r.condemned(p) })
	if r.Spec.PodManagementPolicy == appsv1.ParallelPodManagement {
		return r.inParallel(condemned)
	}
	return r.inOrder(condemned)
}

// mayShrink is false while an ordered set waits for one of the pods that it keeps.
func (r *roster) mayShrink() bool {
	return r.Spec.PodManagementPolicy == appsv1.ParallelPodManagement || r.healthyKept() == r.end-r.first
}

func (r *roster) healthyKept() (n int) {
	for _, p := range r.pods {
		if !r.condemned(p) && r.healthy(p) {
			n++
		}
	}
	return n
}

// inOrder does one thing at a time: it fills the ordinals upwards, then scales down from the top, and only then updates.
func (r *roster) inOrder(condemned []*pod.Pod) step {
	for ordinal := r.first; ordinal < r.end; ordinal++ {
		switch p := r.at[ordinal]; {
		case p == nil:
			return step{create: []int{ordinal}}
		case p.Finished() && !p.Terminating():
			return step{remove: []*pod.Pod{p}}
		case !r.healthy(p):
			return step{}
		}
	}
	if len(condemned) == 0 {
		return step{remove: r.outdated()}
	}
	// An unhealthy pod goes only if all below it are healthy, so scaling down halts while the set is in trouble.
	top, below := condemned[len(condemned)-1], condemned[:len(condemned)-1]
	if top.Terminating() || !r.healthy(top) && slices.ContainsFunc(below, func(p *pod.Pod) bool { return !r.healthy(p) }) {
		return step{}
	}
	return step{remove: []*pod.Pod{top}}
}

func (r *roster) inParallel(condemned []*pod.Pod) (next step) {
	for ordinal := r.first; ordinal < r.end && len(next.create) < family.MaxPerPass; ordinal++ {
		if p := r.at[ordinal]; p == nil {
			next.create = append(next.create, ordinal)
		} else if p.Finished() && !p.Terminating() {
			next.remove = append(next.remove, p)
		}
	}
	for _, p := range slices.Backward(condemned) {
		if !p.Terminating() {
			next.remove = append(next.remove, p)
		}
	}
	next.remove = append(next.remove, r.outdated()...)
	return next
}

// outdated returns the pods that a rolling update may replace now.
func (r *roster) outdated() []*pod.Pod {
	if !r.rolls() {
		return nil
	}
	if rule := r.Spec.UpdateStrategy.RollingUpdate; rule != nil && rule.MaxUnavailable != nil {
		allowed, _ := intstr.GetScaledValueFromIntOrPercent(rule.MaxUnavailable, r.end-r.first, false) // the API server has validated it
		return r.outdatedWithin(max(allowed, 1))
	}
	for ordinal := r.end - 1; ordinal >= r.partition(); ordinal-- {
		p := r.at[ordinal]
		if p != nil && r.replaceable(p) {
			return []*pod.Pod{p}
		}
		if !r.healthy(p) {
			break
		}
	}
	return nil
}

func (r *roster) outdatedWithin(maxUnavailable int) (doomed []*pod.Pod) {
	spare := maxUnavailable - (r.end - r.first) + r.healthyKept()
	for _, p := range slices.Backward(r.pods) {
		switch {
		case r.condemned(p) || ordinalOf(p) < r.partition() || !r.replaceable(p):
		case !r.healthy(p): // it is already counted as unavailable
			doomed = append(doomed, p)
		case spare > 0:
			doomed = append(doomed, p)
			spare--
		}
	}
	return doomed
}

func (r *roster) replaceable(p *pod.Pod) bool { return p.Active() && !r.isLatest(revisionOf(p)) }
