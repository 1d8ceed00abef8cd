package statefulset

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// plan is what one pass does, in the order of its fields. A pod is replaced by deleting it, and creating its ordinal once it is gone.
type plan struct {
	// repair holds the pods whose identity labels and PVCs are checked.
	repair []*pod.Pod
	// create holds the ordinals that get a pod.
	create []int
	// deleteFinished holds the pods that have failed or succeeded, and must make room for a new pod of their ordinal.
	deleteFinished []*pod.Pod

	// The rest is done only if every pod of create has been created, so that a set which cannot grow does not shrink either.

	// handOverPVCs holds the surplus pods that become the owners of their PVCs, so that the garbage collector deletes those with them.
	handOverPVCs []*pod.Pod
	// deleteUnwanted holds the pods that go in a scale-down or a rolling update.
	deleteUnwanted []*pod.Pod
}

func (r *observed) plan() plan {
	surplus := slices.DeleteFunc(slices.Clone(r.pods), func(p *pod.Pod) bool { return !r.surplus(p) })
	var next plan
	if r.Spec.PodManagementPolicy == appsv1.ParallelPodManagement {
		next = r.inParallel(surplus)
	} else {
		next = r.inOrder(surplus)
	}

	// With whenScaled=Delete, a PVC is handed to its pod so that both are deleted together. That is done
	// only once the scale-down can proceed, because an eviction would otherwise delete the data early.
	_, whenScaled := r.deletesPVCs()
	next.repair = slices.DeleteFunc(slices.Clone(r.pods), func(p *pod.Pod) bool { return whenScaled && r.surplus(p) })
	if whenScaled && r.mayShrink() {
		next.handOverPVCs = surplus
	}
	return next
}

// mayShrink is false while an ordered set waits for one of the pods that it keeps.
func (r *observed) mayShrink() bool {
	return r.Spec.PodManagementPolicy == appsv1.ParallelPodManagement || r.healthyKept() == r.end-r.first
}

func (r *observed) healthyKept() (n int) {
	for _, p := range r.pods {
		if !r.surplus(p) && r.healthy(p) {
			n++
		}
	}
	return n
}

// inOrder does one thing at a time: it fills the ordinals upwards, then scales down from the top, and only then updates.
func (r *observed) inOrder(surplus []*pod.Pod) plan {
	for ordinal := r.first; ordinal < r.end; ordinal++ {
		switch p := r.at[ordinal]; {
		case p == nil:
			return plan{create: []int{ordinal}}
		case p.Finished() && !p.Terminating():
			return plan{deleteFinished: []*pod.Pod{p}}
		case !r.healthy(p):
			return plan{}
		}
	}
	if len(surplus) == 0 {
		return plan{deleteUnwanted: r.outdated()}
	}
	// An unhealthy pod goes only if all below it are healthy, so scaling down halts while the set is in trouble.
	top, below := surplus[len(surplus)-1], surplus[:len(surplus)-1]
	if top.Terminating() || !r.healthy(top) && slices.ContainsFunc(below, func(p *pod.Pod) bool { return !r.healthy(p) }) {
		return plan{}
	}
	return plan{deleteUnwanted: []*pod.Pod{top}}
}

func (r *observed) inParallel(surplus []*pod.Pod) (next plan) {
	for ordinal := r.first; ordinal < r.end && len(next.create) < family.MaxPerPass; ordinal++ {
		if p := r.at[ordinal]; p == nil {
			next.create = append(next.create, ordinal)
		} else if p.Finished() && !p.Terminating() {
			next.deleteFinished = append(next.deleteFinished, p)
		}
	}
	for _, p := range slices.Backward(surplus) {
		if !p.Terminating() {
			next.deleteUnwanted = append(next.deleteUnwanted, p)
		}
	}
	next.deleteUnwanted = append(next.deleteUnwanted, r.outdated()...)
	return next
}

// outdated returns the pods that a rolling update may replace now.
func (r *observed) outdated() []*pod.Pod {
	if !r.rolls() {
		return nil
	}
	if rule := r.Spec.UpdateStrategy.RollingUpdate; rule != nil && rule.MaxUnavailable != nil {
		allowed, _ := intstr.GetScaledValueFromIntOrPercent(rule.MaxUnavailable, r.end-r.first, false) // The API server has validated it.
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

func (r *observed) outdatedWithin(maxUnavailable int) (outdated []*pod.Pod) {
	spare := maxUnavailable - (r.end - r.first) + r.healthyKept()
	for _, p := range slices.Backward(r.pods) {
		switch {
		case r.surplus(p) || ordinalOf(p) < r.partition() || !r.replaceable(p):
		case !r.healthy(p): // It counts as unavailable already.
			outdated = append(outdated, p)
		case spare > 0:
			outdated = append(outdated, p)
			spare--
		}
	}
	return outdated
}

func (r *observed) replaceable(p *pod.Pod) bool { return p.Active() && !r.isLatest(revisionOf(p)) }
