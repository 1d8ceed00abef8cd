package statefulset

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/minikcm/minikcm/controllers/gates"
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

	// The rest is done only if none of those creates and deletes has failed, so that a set which cannot grow does not shrink either.

	// handOverPVCs holds the surplus pods that become the owners of their PVCs, so that the garbage collector deletes those with them.
	handOverPVCs []*pod.Pod
	// deleteUnwanted holds the pods that go in a scale-down or an update.
	deleteUnwanted []*pod.Pod
}

func (o *observed) plan() plan {
	surplus := slices.DeleteFunc(slices.Clone(o.pods), func(p *pod.Pod) bool { return !o.surplus(p) })
	var next plan
	switch {
	case o.isClearing():
		next = o.clearOut()
	case o.Spec.PodManagementPolicy == appsv1.ParallelPodManagement:
		next = o.inParallel(surplus)
	default:
		next = o.inOrder(surplus)
	}

	// With whenScaled=Delete, a PVC is handed to its pod so that both are deleted together. That is done
	// only once the scale-down can proceed, because an eviction would otherwise delete the data early.
	_, whenScaled := o.deletesPVCs()
	next.repair = slices.DeleteFunc(slices.Clone(o.pods), func(p *pod.Pod) bool { return whenScaled && o.surplus(p) })
	if whenScaled && o.mayShrink() {
		next.handOverPVCs = surplus
	}
	return next
}

// mayShrink is false while an ordered set waits for one of the pods that it keeps.
func (o *observed) mayShrink() bool {
	return o.Spec.PodManagementPolicy == appsv1.ParallelPodManagement || o.isClearing() || o.healthyKept() == o.end-o.first
}

func (o *observed) healthyKept() (n int) {
	for _, p := range o.at {
		if !o.surplus(p) && o.healthy(p) {
			n++
		}
	}
	return n
}

// inOrder does one thing at a time: it fills the ordinals upwards, then scales down from the top, and only then updates.
func (o *observed) inOrder(surplus []*pod.Pod) plan {
	for ordinal := o.first; ordinal < o.end; ordinal++ {
		switch p := o.at[ordinal]; {
		case p == nil:
			return plan{create: []int{ordinal}}
		case p.Finished() && !p.Terminating():
			return plan{deleteFinished: []*pod.Pod{p}}
		case !o.healthy(p):
			return plan{}
		}
	}
	if len(surplus) == 0 {
		return plan{deleteUnwanted: o.outdated()}
	}
	// An unhealthy pod goes only if all below it are healthy, so scaling down halts while the set is in trouble.
	top, below := surplus[len(surplus)-1], surplus[:len(surplus)-1]
	if top.Terminating() || !o.healthy(top) && slices.ContainsFunc(below, func(p *pod.Pod) bool { return !o.healthy(p) }) {
		return plan{}
	}
	return plan{deleteUnwanted: []*pod.Pod{top}}
}

func (o *observed) inParallel(surplus []*pod.Pod) (next plan) {
	for ordinal := o.first; ordinal < o.end && len(next.create) < family.MaxPerPass; ordinal++ {
		if p := o.at[ordinal]; p == nil {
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
	next.deleteUnwanted = append(next.deleteUnwanted, o.outdated()...)
	return next
}

// outdated returns the pods that a rolling update may replace now.
func (o *observed) outdated() []*pod.Pod {
	if !o.rolls() {
		return nil
	}
	rule := o.Spec.UpdateStrategy.RollingUpdate
	if rule != nil && rule.MaxUnavailable != nil && !o.gates.Off(gates.MaxUnavailableStatefulSet) {
		allowed, _ := intstr.GetScaledValueFromIntOrPercent(rule.MaxUnavailable, o.end-o.first, false) // The API server has validated it.
		return o.outdatedWithin(max(allowed, 1))
	}
	for ordinal := o.end - 1; ordinal >= o.partition(); ordinal-- {
		p := o.at[ordinal]
		if p != nil && o.replaceable(p) {
			return []*pod.Pod{p}
		}
		if !o.healthy(p) {
			break
		}
	}
	return nil
}

func (o *observed) outdatedWithin(maxUnavailable int) (outdated []*pod.Pod) {
	spare := maxUnavailable - (o.end - o.first) + o.healthyKept()
	for _, p := range slices.Backward(o.pods) {
		switch {
		case o.surplus(p) || ordinalOf(p) < o.partition() || !o.replaceable(p):
		case !o.healthy(p): // It counts as unavailable already.
			outdated = append(outdated, p)
		case spare > 0:
			outdated = append(outdated, p)
			spare--
		}
	}
	return outdated
}

func (o *observed) replaceable(p *pod.Pod) bool { return p.Active() && !o.isLatest(revisionOf(p)) }
