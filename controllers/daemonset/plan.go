package daemonset

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/controllers/internal/known"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// plan is what one pass does to pods.
type plan struct {
	// create holds the nodes that get a pod.
	create []string
	delete []*pod.Pod
	// finished holds the pods that have failed or succeeded. They are deleted as fast as the back-off allows.
	finished []*pod.Pod
	// onMissingNode holds unscheduled pods whose node is not in the cache. They are deleted if the API server lacks it too.
	onMissingNode []*pod.Pod
}

// nodePods is a node on which a pod may run, with the pods that it keeps once the surplus ones are deleted.
type nodePods struct {
	node       string
	old, fresh *pod.Pod // These have an old and the present template. Either may be nil.
	blocked    bool     // A pod that has finished or is surplus is still there, for its back-off or because its deletion is refused.
}

func (o *observed) plan() (next plan) {
	maxSurge, maxUnavailable := o.limits()
	nodes := make([]nodePods, 0, len(o.wanted))
	leaving := 0 // These nodes no longer fit, and still have a pod.
	for _, node := range slices.Concat(o.wanted, o.others) {
		if o.fits[node] == unfit {
			leaving++
		}
		for _, p := range o.on[node] {
			switch {
			case p.Terminating():
			case o.fits[node] == unfit:
				next.delete = append(next.delete, p)
			case o.fits[node] == absent && p.NodeName == "": // The pod garbage collector deletes those that are bound.
				next.onMissingNode = append(next.onMissingNode, p)
			}
		}
		if o.fits[node] >= tolerable {
			nodes = append(nodes, o.planNode(node, maxSurge > 0, &next))
		}
	}
	// An update takes only the first few nodes, and would never get past one whose pod admission protects or refuses.
	family.RefusedLast(o.refused, nodes, func(here nodePods) string { return here.node })
	switch {
	case maxSurge > 0:
		o.surge(nodes, maxSurge, &next)
	case maxUnavailable > 0:
		// As with upstream, a pod that leaves its node counts as unavailable until it is gone.
		o.replace(nodes, maxUnavailable-leaving, &next)
	}
	return next
}

// limits are both 0 if pods are not to be updated.
func (o *observed) limits() (maxSurge, maxUnavailable int) {
	if o.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType || checkStrategy(o.DaemonSet) != nil {
		return 0, 0
	}
	if rule := o.Spec.UpdateStrategy.RollingUpdate; rule != nil { // The API server has validated it.
		maxSurge, _ = intstr.GetScaledValueFromIntOrPercent(rule.MaxSurge, max(len(o.wanted), 1), true)
		maxUnavailable, _ = intstr.GetScaledValueFromIntOrPercent(rule.MaxUnavailable, len(o.wanted), true)
	}
	return maxSurge, max(maxUnavailable, 1)
}

func checkStrategy(ds *appsv1.DaemonSet) error {
	strategy := ds.Spec.UpdateStrategy.Type
	return known.Check("spec.updateStrategy.type", strategy, appsv1.RollingUpdateDaemonSetStrategyType, appsv1.OnDeleteDaemonSetStrategyType)
}

// planNode leaves a node one pod or, when surging, one old and one fresh. It starts a pod where there is none.
func (o *observed) planNode(node string, surging bool, next *plan) nodePods {
	here := nodePods{node: node}
	for _, p := range o.on[node] {
		if p.Finished() {
			here.blocked = true
			next.finished = append(next.finished, p)
		}
	}
	active := family.Active(o.on[node])
	if i := slices.IndexFunc(active, o.available); i > 0 { // Of two pods, the available one is kept.
		active[0], active[i] = active[i], active[0]
	}
	for i, p := range active {
		slot := &here.old
		if o.updated(p) {
			slot = &here.fresh
		}
		if i == 0 || surging && *slot == nil {
			*slot = p
		} else {
			here.blocked = true
			next.delete = append(next.delete, p)
		}
	}
	if len(active) == 0 && o.fits[node] == wanted && !here.blocked && (surging || len(o.on[node]) == 0) {
		next.create = append(next.create, node)
	}
	return here
}

// replace deletes old pods, so that a later pass creates updated ones. Pods that are unavailable anyway go at once.
// They count against maxUnavailable, so one bad update after another takes no further nodes down.
func (o *observed) replace(nodes []nodePods, spare int, next *plan) {
	var serving []*pod.Pod
	for _, here := range nodes {
		switch {
		case here.old != nil && o.available(here.old):
			serving = append(serving, here.old)
		case here.old != nil:
			next.delete = append(next.delete, here.old)
			spare--
		case here.fresh == nil || !o.available(here.fresh):
			spare--
		}
	}
	next.delete = append(next.delete, serving[:min(max(spare, 0), len(serving))]...)
}

// surge starts fresh pods beside old ones, and removes each old one when its successor is available.
func (o *observed) surge(nodes []nodePods, spare int, next *plan) {
	var waiting []string
	isShort := slices.ContainsFunc(o.wanted, func(node string) bool { return !slices.ContainsFunc(family.Active(o.on[node]), o.available) })
	for _, here := range nodes {
		switch {
		case here.old == nil:
		case here.fresh != nil && !o.available(here.fresh) && here.old.Ready():
			spare--
		case here.fresh != nil: // The node counts until the old pod is terminating, since its deletion may be refused.
			next.delete = append(next.delete, here.old)
			spare--
		case o.fits[here.node] != wanted: // It will get no successor, so it serves for as long as another pod is missing.
			if !o.available(here.old) || !isShort {
				next.delete = append(next.delete, here.old)
			}
		case here.blocked:
			spare--
		case !o.available(here.old):
			next.create = append(next.create, here.node)
		default:
			waiting = append(waiting, here.node)
		}
	}
	next.create = append(next.create, waiting[:min(max(spare, 0), len(waiting))]...)
}
