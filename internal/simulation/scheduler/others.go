package scheduler

import (
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/internal/simulation/nodes"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

const schedulerLease = "kube-scheduler"

var schedulerEvents = loop.Metadata(loop.API{Version: "v1", Kind: "Event", Resource: "events", Namespaced: true}).
	Where("", "reportingComponent="+corev1.DefaultSchedulerName)

// others knows whether real components are at work beside the simulation.
type others struct {
	leases *loop.Kind[*coordinationv1.Lease]
	// schedulerSpoke is set by the first Event of a real scheduler. One that runs without leader election leaves no other trace.
	schedulerSpoke atomic.Bool
}

// watchOthers calls left when one of them may have gone.
func watchOthers(l *loop.Loop, left func()) *others {
	o := &others{leases: loop.Watch(l, kinds.Leases)}
	o.leases.OnLaterChange(func(old, current *coordinationv1.Lease) {
		held := func(lease *coordinationv1.Lease) bool {
			return lease != nil && time.Now().Before(nodes.HeldUntil(lease))
		}
		if held(old) && !held(current) {
			left()
		}
	})
	loop.Watch(l, schedulerEvents).OnLaterChange(func(_, event *metav1.PartialObjectMetadata) {
		if event != nil && !o.schedulerSpoke.Swap(true) {
			l.Logger().Info("A real scheduler is at work, so the simulated one stands back")
		}
	})
	return o
}

func (o *others) schedulerIsThere(p *loop.Pass) bool {
	lease, exists := o.leases.Get(metav1.NamespaceSystem, schedulerLease)
	return o.schedulerSpoke.Load() || exists && isHeld(p, lease)
}

func (o *others) kubeletIsThere(p *loop.Pass) bool {
	for _, lease := range o.leases.List(corev1.NamespaceNodeLease) {
		if nodes.IsRealKubelets(lease) && isHeld(p, lease) {
			return true
		}
	}
	return false
}

// isHeld asks for another pass when the Lease would have lapsed.
func isHeld(p *loop.Pass, lease *coordinationv1.Lease) bool {
	left := time.Until(nodes.HeldUntil(lease))
	if left > 0 {
		p.WakeAfter(left)
	}
	return left > 0
}
