package inspect

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/internal/base/version"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/simulation/timeline"
	"github.com/minikcm/minikcm/leaderelection"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// LeaseState is what the managers' Lease shows.
type LeaseState string

// With LeaseUnused the user has said that the manager runs without a Lease. LeaseAbsent may mean the same, or that none runs.
const (
	LeaseHeld       LeaseState = "held"
	LeaseLapsed     LeaseState = "lapsed"
	LeaseReleased   LeaseState = "released"
	LeaseAbsent     LeaseState = "absent"
	LeaseUnreadable LeaseState = "unreadable"
	LeaseUnused     LeaseState = "unused"
)

// Leadership is what is known of the manager that acts. The zero value is one that runs in this process, with the dry run's settings.
type Leadership struct {
	Lease LeaseState `json:"lease"`
	// Leader is nil if the Lease has no holder or cannot be read.
	Leader *Leader `json:"leader"`
	// Args is the leader's command line, or nil if that is not known. It may hold a password, and must not be printed.
	Args []string `json:"-"`
	// Idle names the loops that the leader does not run.
	Idle []string `json:"-"`
	// Guessed is set if the dry run has default settings for want of the leader's.
	Guessed bool `json:"-"`

	key loop.Key
	err error
}

// Leader is the Lease's holder.
type Leader struct {
	Identity string `json:"identity"`
	// Minikcm is its version. It is empty for kube-controller-manager.
	Minikcm string    `json:"minikcm,omitempty"`
	Since   time.Time `json:"since"`
	Renewed time.Time `json:"renewed"`
	Lapsed  bool      `json:"lapsed"`

	component string
}

// FindLeader reads a Lease, and the command line of its holder. A simulation that runs counts as the leader.
func (c *Cluster) FindLeader(ctx context.Context, key loop.Key) Leadership {
	target := kube.Target{API: kube.Leases, Namespace: key.Namespace, Name: key.Name}
	lease, err := kube.Exchange[coordinationv1.Lease](ctx, c.reader, http.MethodGet, target, nil)
	found := leadershipOf(lease, err, time.Now())
	found.key = key
	if found.Leader != nil {
		found.Leader.component = componentOf(key)
	}
	if found.Vacant() {
		lease, err := timeline.ReadLease(ctx, c.reader)
		if simulation := leadershipOf(lease, err, time.Now()); simulation.Lease == LeaseHeld {
			simulation.Leader.Since = lease.CreationTimestamp.Time
			return simulation
		}
	}
	if found.Leader != nil && found.Args == nil {
		found.Args = c.argsInPodOf(ctx, key, found.Leader.Identity)
	}
	return found
}

func leadershipOf(lease *coordinationv1.Lease, err error, now time.Time) Leadership {
	switch {
	case kube.Absent(err):
		return Leadership{Lease: LeaseAbsent}
	case err != nil:
		return Leadership{Lease: LeaseUnreadable, err: err}
	case ptr.Deref(lease.Spec.HolderIdentity, "") == "":
		return Leadership{Lease: LeaseReleased}
	}
	found := Leadership{Lease: LeaseHeld, Leader: &Leader{
		Identity: *lease.Spec.HolderIdentity,
		Since:    ptr.Deref(lease.Spec.AcquireTime, metav1.MicroTime{}).Time,
		Renewed:  ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time,
	}}
	if now.Sub(found.Leader.Renewed) > time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second {
		found.Lease, found.Leader.Lapsed = LeaseLapsed, true
	}
	var described struct {
		Version string   `json:"version"`
		Flags   []string `json:"flags"`
	}
	if json.Unmarshal([]byte(leaderelection.DescriptionOf(lease)), &described) == nil {
		found.Leader.Minikcm, found.Args = described.Version, append([]string{}, described.Flags...)
	}
	return found
}

// componentOf names the program of Kubernetes that holds a Lease.
func componentOf(lease loop.Key) string {
	if strings.Contains(lease.Name, version.CloudManager) {
		return version.CloudManager
	}
	return version.Manager
}

func staticPodName(lease loop.Key, host string) string {
	return componentOf(lease) + "-" + strings.ToLower(host)
}

// argsInPodOf returns the command line of the static pod on a holder's host, or nil. An identity is the host's name and a UUID.
func (c *Cluster) argsInPodOf(ctx context.Context, lease loop.Key, identity string) []string {
	host, _, _ := strings.Cut(identity, "_")
	target := kube.Target{API: pod.Resource.API(), Namespace: lease.Namespace, Name: staticPodName(lease, host)}
	mirror, err := kube.Exchange[corev1.Pod](ctx, c.reader, http.MethodGet, target, nil)
	if err != nil || len(mirror.Spec.Containers) == 0 {
		return nil
	}
	line := strings.Join(slices.Concat(mirror.Spec.Containers[0].Command, mirror.Spec.Containers[0].Args), " ")
	if strings.Contains(line, "$") { // A variable may stand for any flags.
		return nil
	}
	return strings.Fields(line)
}

// Vacant reports whether the Lease shows no manager at work.
func (l Leadership) Vacant() bool {
	return l.Lease == LeaseLapsed || l.Lease == LeaseReleased || l.Lease == LeaseAbsent
}

// describe says in whole sentences who leads.
func (l Leadership) describe(now time.Time) string {
	switch l.Lease {
	case LeaseHeld:
		return fmt.Sprintf("%s leads. It took the Lease %s, at %s.", l.Leader, when(l.Leader.Since, now), stamp(l.Leader.Since))
	case LeaseLapsed:
		return fmt.Sprintf("Nobody leads. %s last renewed the Lease %s.", l.Leader, when(l.Leader.Renewed, now))
	case LeaseReleased:
		return fmt.Sprintf("Nobody leads. The last manager has released the Lease %s.", l.key)
	case LeaseAbsent:
		return fmt.Sprintf("There is no Lease %s. Either no manager runs, or one runs with --leader-elect=false.", l.key)
	case LeaseUnreadable:
		return fmt.Sprintf("Who leads is not known, since the Lease cannot be read: %v", l.err)
	default:
		return "The manager is taken to run without a Lease."
	}
}

func (l *Leader) String() string {
	switch {
	case l.Minikcm != "":
		return fmt.Sprintf("minikcm %s (%s)", l.Minikcm, l.Identity)
	case strings.HasPrefix(l.Identity, "minikcm"):
		return l.Identity
	default:
		return fmt.Sprintf("%s (%s)", l.component, l.Identity)
	}
}

// tuned are the loops whose deadlines depend on the manager's flags.
var tuned = []string{"node-lifecycle-controller", "taint-eviction-controller"}

// proviso returns what has to hold for a loop to keep a deadline, or "" if that is known to hold.
func (l Leadership) proviso(loopName string) string {
	switch {
	case l.Lease == LeaseLapsed || l.Lease == LeaseReleased:
		return "if a manager leads by then"
	case slices.Contains(l.Idle, loopName):
		return "if another manager runs " + loopName
	case l.Guessed && slices.Contains(tuned, loopName):
		return "if the manager has the default settings"
	default:
		return ""
	}
}
