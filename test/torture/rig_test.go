package torture

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/torture/witness"
)

const (
	// lull outlasts the longest time for which a loop batches its work.
	lull = 1500 * time.Millisecond
	// sharedNode takes the pods of trials that need no node of their own.
	sharedNode = "shared"
)

// A rig is a cluster with a witness, simulated nodes and a CSI attacher. Trials run in it side by side.
type rig struct {
	*lab.Cluster
	test    *testing.T
	witness *witness.Witness
	trials  sync.Map // by name
	serial  atomic.Int32
	leader  atomic.Pointer[gate]   // of the last manager to write the Lease
	last    atomic.Pointer[write]  // of any manager
	away    atomic.Pointer[string] // the resource that no manager can reach

	mu       sync.Mutex
	faults   []string // writes from deposed leaders
	managers []manager
}

type write struct {
	request string
	at      time.Time
}

func newRig(t *testing.T) *rig {
	r := &rig{Cluster: lab.Private(t), test: t}
	r.witness = witness.Follow(t.Context(), r.StoreURL())
	r.Nodes.Heartbeat = 4 * time.Second
	r.Nodes.Add(sharedNode, map[string]string{corev1.LabelTopologyZone: sharedNode})
	r.Nodes.BindWhereFit()
	return r
}

// A manager reaches the cluster through a gate of its own.
type manager struct {
	*lab.Manager
	*gate
	proxy *lab.Proxy
}

func (r *rig) start(bin string, flags ...string) manager {
	proxy, g := r.NewProxy(), &gate{rig: r}
	proxy.Intercept(g.serve)
	// The short campaign shares its machine, and must not take a late heartbeat for a failure.
	grace := map[bool]string{false: "25s", true: "1h"}[testing.Short()]
	m := r.StartManager(bin, append([]string{
		proxy.Flag(), "--allocate-node-cidrs", "--cluster-cidr=10.64.0.0/14", "--pvclaimbinder-sync-period=1m",
		"--node-monitor-grace-period=" + grace, "--node-monitor-period=1s", "--node-eviction-rate=100",
	}, flags...)...)
	r.test.Cleanup(m.Kill) // Its log is mostly of injected faults. LAB_KEEP keeps it.
	r.mu.Lock()
	defer r.mu.Unlock()
	r.managers = append(r.managers, manager{m, g, proxy})
	return manager{m, g, proxy}
}

func (r *rig) isAway(path string) bool {
	resource := r.away.Load()
	return resource != nil && slices.Contains(strings.Split(path, "/"), *resource)
}

func (r *rig) report(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.faults = append(r.faults, fmt.Sprintf(format, args...))
}

// conclude requires that the managers fall silent, and that nothing was amiss which no trial has reported.
func (r *rig) conclude() {
	// The long silence outlasts the slowest retry, so a write that is refused for ever breaks it.
	t, silence := r.test, map[bool]time.Duration{false: 35 * time.Second, true: 10 * time.Second}[testing.Short()]
	lab.Within(t, *recovery+silence, "the manager makes no further write", func() error {
		last := r.last.Load()
		return lab.Want(time.Since(last.at) > silence, "%s", last.request)
	})
	lab.OK(r.witness.Sync())(t)
	r.mu.Lock()
	defer r.mu.Unlock()
	if all := slices.Concat(r.witness.Breaches(), r.faults, r.unrecorded()); len(all) > 0 {
		t.Errorf("invariants were broken:\n%s", strings.Join(all, "\n"))
	}
}
