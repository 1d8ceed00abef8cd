// Package fakecloud is a cloud in memory, for the tables of the cloud loops.
package fakecloud

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/minikcm/minikcm/cloud/internal/provider"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

// CallTimeout is the limit that [Cloud.Spec] gives a call.
const CallTimeout = 10 * time.Minute

// Instance is a machine, known by its node's name.
type Instance struct {
	// Metadata is returned as it is, even if it is nil.
	Metadata *cloudprovider.InstanceMetadata
	ShutDown bool
}

// State is what a cloud holds.
type State struct {
	Instances map[string]Instance
	// Balancers holds the names of each balancer's backends, by the UID of its Service.
	Balancers map[string][]string
	Routes    []cloudprovider.Route
	// RouteAddresses sets EnableNodeAddresses on new routes.
	RouteAddresses bool
}

// Cloud has every part but the older ones.
type Cloud struct {
	cloudprovider.Interface // It is nil, so a call that no loop should make panics.

	mu     sync.Mutex
	state  State
	calls  []string
	faults map[string]Fault
}

// A Fault runs before a call. If it returns an error, the call fails with that and changes nothing.
type Fault func(context.Context) error

// New returns an empty cloud.
func New() *Cloud {
	return &Cloud{state: State{Instances: map[string]Instance{}, Balancers: map[string][]string{}}, faults: map[string]Fault{}}
}

// Spec makes a loop that gets the cloud afresh with each leader, as a new process would.
func (c *Cloud) Spec(setup func(*provider.Provider, *loop.Loop)) loop.Spec {
	return loop.Spec{Workers: 1, Setup: func(l *loop.Loop) {
		setup(provider.New(c, provider.Config{ClusterName: "test", CallTimeout: CallTimeout}), l)
	}}
}

// With lets a test read or change the state.
func (c *Cloud) With(use func(*State)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	use(&c.state)
}

// Inject sets the fault of a call, such as "Ensure web", or of a method, such as "Ensure". Nil ends it.
func (c *Cloud) Inject(call string, fault Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults[call] = fault
}

// Fail is the fault of a call that fails at once.
func Fail(err error) Fault { return func(context.Context) error { return err } }

// Delay is the fault of a call that takes its time, whatever its context says.
func Delay(d time.Duration) Fault {
	return func(context.Context) error {
		time.Sleep(d)
		return nil
	}
}

// Hang is the fault of a call that returns only when its context ends.
func Hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// TakeCalls returns the calls that have begun since it was last called, in their order.
func (c *Cloud) TakeCalls() (calls []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	calls, c.calls = c.calls, nil
	return calls
}

// Expect checks [Cloud.TakeCalls], in any order.
func (c *Cloud) Expect(w *looptest.World, want ...string) {
	w.T.Helper()
	got := c.TakeCalls()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		w.T.Fatalf("after %v the cloud has had the calls %q, want %q", time.Since(looptest.Epoch).Round(time.Second), got, want)
	}
}

// call notes a call and meets its fault, and then carries it out.
func (c *Cloud) call(ctx context.Context, method, subject string, carryOut func(*State)) error {
	name := strings.TrimSpace(method + " " + subject)
	c.mu.Lock()
	c.calls = append(c.calls, name)
	faults := []Fault{c.faults[name], c.faults[method]}
	c.mu.Unlock()
	if i := slices.IndexFunc(faults, func(f Fault) bool { return f != nil }); i >= 0 {
		if err := faults[i](ctx); err != nil {
			return err
		}
	}
	c.With(carryOut)
	return nil
}

func namesOf(nodes []*corev1.Node) []string {
	names := []string{}
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return names
}
