package daemonset

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/minikcm/minikcm/controllers/internal/family"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// step is what one pass does to pods.
type step struct {
	create []string // nodes
	remove []*pod.Pod
	// ended pods are removed as fast as back-off allows, and stranded ones if their nodes are really gone.
	ended, stranded []*pod.Pod
}

// post is a node on which a pod may run, with the pods that it keeps once the spare ones are removed.
type post struct {
	node       string
	old, fresh *pod.Pod // either may be nil
	blocked    bool     // a pod that has ended is still there, perhaps for its back-off
}

func (f *fleet) plan() (next step) {
	maxSurge, maxUnavailable := f.limits()
	posts := make([]post, 0, len(f.wanted))
	for _, node := range slices.Concat(f.wanted, f.others) {
		for _, p := range f.on[node] {
			switch {
			case p.Terminating():
			case f.fits[node] == unfit:
				next.remove = append(next.remove, p)
			case f.fits[node] == absent && p.NodeName == "": // the pod collector deals with those that are bound
				next.stranded = append(next.stranded, p)
			}
		}
		if f.fits[node] >= tolerable {
			posts = append(posts, f.tidy(node, maxSurge > 0, &next))
		}
	}
	switch {
	case maxSurge > 0:
		f.surge(posts, maxSurge, &next)
	case maxUnavailable > 0:
		f.replace(posts, maxUnavailable, &next)
	}
	return next
}

// limits are both 0 if pods are not to be updated.
func (f *fleet) limits() (maxSurge, maxUnavailable int) {
	if f.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		return 0, 0
	}
	if rule := f.Spec.UpdateStrategy.RollingUpdate; rule != nil { // the API server has validated it
		maxSurge, _ = intstr.GetScaledValueFromIntOrPercent(rule.MaxSurge, max(len(f.wanted), 1), true)
		maxUnavailable, _ = intstr.GetScaledValueFromIntOrPercent(rule.MaxUnavailable, len(f.wanted), true)
	}
	return maxSurge, max(maxUnavailable, 1)
}

// tidy leaves a node one pod or, when surging, one old and one fresh. It starts a pod where there is none.
func (f *fleet) tidy(node string, surging bool, next *step) post {
	at := post{node: node}
	for _, p := range f.on[node] {
		if p.Finished() {
			at.blocked = true
			next.ended = append(next.ended, p)
		}
	}
	active := family.Active(f.on[node])
	if i := slices.IndexFunc(active, f.available); i > 0 { // of two, the one that serves is kept
		active[0], active[i] = active[i], active[0]
	}
	for i, p := range active {
		slot := &at.old
		if f.updated(p) {
			slot = &at.fresh
		}
		if i == 0 || surging && *slot == nil {
			*slot = p
		} else {
			next.remove = append(next.remove, p)
		}
	}
	if len(active) == 0 && f.fits[node] == wanted && !at.blocked && (surging || len(f.on[node]) == 0) {
		next.create = append(next.create, node)
	}
	return at
}

// replace removes old pods, for a later pass to start fresh ones. Those that are down
// anyway go at once, but count, so one bad update after another takes no more nodes down.
func (f *fleet) replace(posts []post, spare int, next *step) {
	var serving []*pod.Pod
	for _, at := range posts {
		switch {
		case at.old != nil && f.available(at.old):
			serving = append(serving, at.old)
		case at.old != nil:
			next.remove = append(next.remove, at.old)
			spare--
		case at.fresh == nil || !f.available(at.fresh):
			spare--
		}
	}
	next.remove = append(next.remove, serving[:min(max(spare, 0), len(serving))]...)
}

// surge starts fresh pods beside old ones, and removes each old one when its successor is available.
func (f *fleet) surge(posts []post, spare int, next *step) {
	var waiting []string
	for _, at := range posts {
		switch {
		case at.old == nil:
		case at.fresh != nil && !f.available(at.fresh) && at.old.Ready():
			spare--
		case at.fresh != nil || f.fits[at.node] != wanted:
			next.remove = append(next.remove, at.old)
		case at.blocked:
			spare--
		case !f.available(at.old):
			next.create = append(next.create, at.node)
		default:
			waiting = append(waiting, at.node)
		}
	}
	next.create = append(next.create, waiting[:min(max(spare, 0), len(waiting))]...)
}
