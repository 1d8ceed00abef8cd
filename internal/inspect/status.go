package inspect

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/host"
	"github.com/minikcm/minikcm/loop"
)

// Status is the state of a cluster's controller manager, and of its work.
type Status struct {
	// Leader is nil if the Lease has no holder or cannot be read.
	Leader *Leader     `json:"leader"`
	Stuck  []Remark    `json:"stuck"`
	Loops  []LoopState `json:"loops,omitempty"`
	Gaps   []string    `json:"gaps,omitempty"`
}

// Leader is the Lease's holder.
type Leader struct {
	Identity string    `json:"identity"`
	Since    time.Time `json:"since"`
	Renewed  time.Time `json:"renewed"`
	Lapsed   bool      `json:"lapsed"`
}

// Status looks at one namespace or, for "", at all.
func (c *Cluster) Status(ctx context.Context, namespace string, lease loop.Key, port Port) (*Status, error) {
	status := &Status{Stuck: []Remark{}}
	var err error
	status.Leader, err = c.leader(ctx, lease)
	if err != nil {
		status.Gaps = append(status.Gaps, fmt.Sprintf("cannot read the Lease: %v", err))
	}
	if port.Address != "" {
		status.Loops, err = c.loopStates(ctx, port)
		if err != nil {
			status.Gaps = append(status.Gaps, fmt.Sprintf("cannot read the manager's metrics: %v", err))
		}
	}
	found, err := c.dryRun(ctx, host.Scope{Namespace: namespace, Lenient: true})
	if err != nil {
		return nil, err
	}
	status.Gaps = append(status.Gaps, unreadable(found)...)
	for _, note := range stuckRoots(notesByObject(found)) {
		if namespace == "" || note.About.Namespace == namespace {
			status.Stuck = append(status.Stuck, c.remarkOf(note))
		}
	}
	slices.SortFunc(status.Stuck, func(a, b Remark) int { return a.Object.compare(b.Object) })
	return status, nil
}

// stuckRoots returns a note for each stuck object, bar those that explaining another would lead to anyway.
func stuckRoots(notes map[identity][]host.Note) (roots []host.Note) {
	caused := map[identity]bool{}
	for _, own := range notes {
		for _, note := range own {
			for _, cause := range note.Causes {
				caused[identityOf(cause)] = caused[identityOf(cause)] || note.Stuck
			}
		}
	}
	covered := map[identity]bool{}
	for _, inCycle := range []bool{false, true} { // What the true roots do not lead to lies in a cycle.
		for id, own := range notes {
			if !own[0].Stuck || covered[id] || caused[id] && !inCycle {
				continue
			}
			roots, covered[id] = append(roots, own[0]), true
			for pending := []identity{id}; len(pending) > 0; pending = pending[1:] {
				for _, note := range notes[pending[0]] {
					for _, cause := range note.Causes {
						if next := identityOf(cause); note.Stuck && !covered[next] {
							covered[next], pending = true, append(pending, next)
						}
					}
				}
			}
		}
	}
	return roots
}

func (c *Cluster) leader(ctx context.Context, key loop.Key) (*Leader, error) {
	lease, err := kube.Exchange[coordinationv1.Lease](ctx, c.reader, http.MethodGet, kube.Target{API: kube.Leases, Namespace: key.Namespace, Name: key.Name}, nil)
	if kube.Absent(err) || err == nil && ptr.Deref(lease.Spec.HolderIdentity, "") == "" {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	renewed := ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time
	return &Leader{
		Identity: *lease.Spec.HolderIdentity, Since: ptr.Deref(lease.Spec.AcquireTime, metav1.MicroTime{}).Time, Renewed: renewed,
		Lapsed: time.Since(renewed) > time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second,
	}, nil
}

// Print writes the status for a person.
func (status *Status) Print(s *Screen) {
	const maxStuck = 10
	switch leader := status.Leader; {
	case leader == nil:
		s.line(alarm, "No holder of the Lease is known: either no manager leads, or one runs with --leader-elect=false.")
	case leader.Lapsed:
		s.line(alarm, "Nobody leads. %s last renewed the Lease %s.", leader.Identity, when(leader.Renewed, s.Now))
	default:
		s.line(plain, "%s leads. It took the Lease %s, at %s.", leader.Identity, when(leader.Since, s.Now), leader.Since.UTC().Format(time.RFC3339))
	}
	if len(status.Stuck) == 0 {
		s.section(heading, "Nothing is stuck.")
	} else {
		s.section(alarm, fmt.Sprintf("Stuck: %d", len(status.Stuck)))
	}
	for _, stuck := range status.Stuck[:min(len(status.Stuck), maxStuck)] {
		s.line(plain, "  %s: %s", stuck.Object, stuck.Text)
		s.line(advice, "    minikcm explain %s", stuck.Object)
	}
	if more := len(status.Stuck) - maxStuck; more > 0 {
		s.line(plain, "  and %d more; -o json has them all", more)
	}
	printLoops(s, status.Loops)
	s.list(alarm, "The answer may be incomplete", status.Gaps, 0)
}
