package torture

import (
	"fmt"
	"maps"
	"slices"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/minikcm/minikcm/test/lab"
)

// staleness outlasts the time after which the manager stops trusting a cache to catch up.
const staleness = 4 * time.Second

// byResource groups runs by the resources that changed in them. Holding another watch would hold back nothing.
func byResource(clean []*run) map[string][]*run {
	groups := map[string][]*run{}
	for _, u := range clean {
		u.trial.mu.Lock()
		for kind := range u.trial.changed {
			resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
			groups[resource.Resource] = append(groups[resource.Resource], u)
		}
		u.trial.mu.Unlock()
	}
	return groups
}

// TestStaleViews holds each watch in turn, at the start of the flows and again within them.
// Its events then come late, or are lost with an expired watch, or come late while a reply is lost as well.
func TestStaleViews(t *testing.T) {
	t.Parallel()
	for _, how := range sample("holds", 1, []string{"held", "expired", "lossy"}) {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			m := r.start(lab.Subject())
			groups := byResource(r.cleanRuns(t, sample("flows to blind", 4, flows)))
			for _, resource := range sample("watches", 2, slices.Sorted(maps.Keys(groups))) {
				t.Run(resource, func(t *testing.T) { blind(t, m, resource, how, groups[resource]) })
			}
			r.conclude()
		})
	}
}

func blind(t *testing.T, m manager, resource, how string, clean []*run) {
	if _, ok := m.watching.Load(resource); !ok {
		t.Fatal("the manager has no such watch")
	}
	d := dice(t.Name())
	var batch []*run
	for _, u := range clean {
		dealt, at := loseReply, 0
		switch {
		case how != "lossy":
		case u.flow.pivot > 0:
			dealt, at = stall, u.flow.pivot
		default:
			at = 1 + d.IntN(min(3, len(u.script.written()))) // Few flows get further while they are blind.
		}
		batch = append(batch, u.again(u.flow.name, dealt, at))
	}
	m.rig.play(t, batch, func() func(func()) {
		release := m.hold(resource, how == "expired")
		return func(func()) {
			// A moment's sight lets the flows go on, and the second hold meets their later steps.
			time.Sleep(staleness)
			release()
			time.Sleep(time.Duration(d.Int64N(int64(time.Second / 2))))
			defer m.hold(resource, how == "expired")()
			time.Sleep(staleness)
		}
	})
}

var election = []string{
	"--leader-elect=true", "--leader-elect-lease-duration=12s", "--leader-elect-renew-deadline=10s", "--leader-elect-retry-period=500ms",
}

// TestFailover stops the leader at a random write of each flow. The standby has seen nothing of those
// flows when it takes over, and gets its watches back one by one.
func TestFailover(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	leader := r.start(lab.Subject(), election...)
	clean := r.cleanRuns(t, sample("flows to hand over", 4, flows))
	ends := map[string]func(manager){
		"killed":     func(m manager) { m.Kill() },
		"terminated": func(m manager) { m.Signal(syscall.SIGTERM) },
		"cut-off":    func(m manager) { m.cutOff.Store(true) },
	}
	for _, end := range sample("ends", 1, slices.Sorted(maps.Keys(ends))) {
		for _, round := range sample("rounds", 1, []int{1, 2}) {
			t.Run(fmt.Sprint(end, "/", round), func(t *testing.T) {
				d := dice(t.Name())
				var batch []*run
				for _, u := range clean {
					batch = append(batch, u.again(u.flow.name, stop, 1+d.IntN(len(u.script.written()))))
				}
				standby := r.start(lab.Subject(), election...)
				resources := slices.Sorted(maps.Keys(byResource(clean)))
				lab.Within(t, lab.Startup, "the standby has filled its caches", func() error {
					return lab.Want(standby.standing.Load() && !slices.ContainsFunc(resources, func(resource string) bool {
						_, ok := standby.watching.Load(resource)
						return !ok
					}), "a watch missing")
				})
				r.play(t, batch, func() func(func()) {
					var releases []func()
					for _, i := range d.Perm(len(resources)) {
						releases = append(releases, standby.hold(resources[i], d.IntN(4) == 0))
					}
					return func(halted func()) {
						halted()
						ends[end](leader)
						lab.Eventually(t, "the standby leads", func() error { return lab.Want(r.leader.Load() == standby.gate, "another leader") })
						for _, release := range releases {
							time.Sleep(2 * staleness / time.Duration(len(releases)))
							release()
						}
					}
				})
				leader.Kill()
				leader = standby
				countBlows(t, batch)
			})
		}
	}
	r.conclude()
}
