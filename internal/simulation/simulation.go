// Package simulation runs the loops together with all else that a cluster has and a test's API server lacks:
// nodes, kubelets, a scheduler, storage and load balancers. Each is a loop in a package below this one.
//
// It may be given a real cluster by mistake. So it refuses to start beside a live kubelet or
// another manager, and the simulated parts write only to the nodes that they have made and to those nodes' pods.
package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/controllers/nodelifecycle"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/simulation/kubelet"
	"github.com/minikcm/minikcm/internal/simulation/nodes"
	"github.com/minikcm/minikcm/internal/simulation/provider"
	"github.com/minikcm/minikcm/internal/simulation/rules"
	"github.com/minikcm/minikcm/internal/simulation/scheduler"
	"github.com/minikcm/minikcm/internal/simulation/timeline"
	"github.com/minikcm/minikcm/internal/supervisor"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

// Needs names the built-in loops without which a silent node would lose no pod, and a PVC would not be bound.
var Needs = []string{"nodelifecycle", "taint-eviction-controller", "persistentvolume-binder", "ephemeral-volume"}

// Lifecycle is what the node lifecycle loop has to know of a simulation.
var Lifecycle = nodelifecycle.Simulated{Selector: nodes.Label, Answers: func(n *corev1.Node) bool { return !rules.IsSilent(n) }}

// Config says what cluster to simulate.
type Config struct {
	Nodes     int
	Scheduler scheduler.Config
}

// Check returns an error for a cluster that cannot be simulated.
func (c Config) Check() error {
	if c.Nodes < 1 || c.Nodes > nodes.Most {
		return fmt.Errorf("a simulation has from 1 to %d nodes, not %d", nodes.Most, c.Nodes)
	}
	return nil
}

// Simulation is a running set of loops, the simulated parts among them.
type Simulation struct {
	Supervisor *supervisor.Supervisor
	Clock      *timeline.Clock

	lease *lease
	// life ends when the simulation is to stop, and done is closed when it has.
	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	done    chan struct{}
	// skipping has one place, which the skip that runs takes.
	skipping chan struct{}
}

// Start runs the given loops and the simulated parts until ctx ends. It returns when pods can be run.
// The loops must have been set up with [Lifecycle].
func Start(ctx context.Context, loops supervisor.Config, config Config) (*Simulation, error) {
	client, disconnect, err := Connect(loops)
	if err != nil {
		return nil, err
	}
	s := &Simulation{Clock: timeline.NewClock(loops.Clock, 0), done: make(chan struct{}), skipping: make(chan struct{}, 1)}
	s.lease, err = enter(ctx, client)
	if err != nil {
		disconnect()
		return nil, err
	}
	s.life, s.stop = context.WithCancel(ctx)
	s.running.Go(func() { s.lease.renew(s.life) })
	err = s.run(client, loops, config)
	go func() {
		defer close(s.done)
		defer disconnect()
		s.running.Wait()
		leave(context.WithoutCancel(ctx), s.lease)
	}()
	if err != nil {
		s.stop()
		<-s.done
		return nil, err
	}
	return s, nil
}

// Connect returns a client of the loops' cluster that outlasts their sessions.
func Connect(loops supervisor.Config) (_ *kube.Client, disconnect func(), err error) {
	shared, err := loops.REST()
	if err != nil {
		return nil, nil, err
	}
	config, disconnect := kube.WithOwnConnections(shared)
	cluster, err := kube.Connect(config, kube.Options{Metrics: prometheus.NewRegistry()})
	if err != nil {
		return nil, nil, err
	}
	return cluster.Unfenced("simulation"), disconnect, nil
}

func (s *Simulation) run(client *kube.Client, loops supervisor.Config, config Config) error {
	if err := furnish(s.life, client, config, s.Clock.Now()); err != nil {
		return err
	}
	requests := make(chan struct{}, 1)
	loops.Clock = s.Clock
	loops.Loops = append(slices.Clone(loops.Loops),
		loop.Spec{Name: "simulated-node", Setup: nodes.Setup},
		loop.Spec{Name: "simulated-kubelet", Setup: kubelet.Setup, Workers: 16},
		loop.Spec{Name: "simulated-scheduler", Setup: config.Scheduler.Setup, Workers: 16},
		loop.Spec{Name: "simulated-storage", Setup: provider.Storage{}.Setup},
		loop.Spec{Name: "simulated-balancers", Setup: provider.SetupBalancers},
		loop.Spec{Name: "simulated-clock", Setup: func(l *loop.Loop) { watchRequests(l, requests) }},
	)
	var err error
	s.Supervisor, err = supervisor.Start(s.life, loops)
	if err != nil {
		return err
	}
	s.running.Go(func() {
		<-s.Supervisor.Done()
		s.stop()
	})
	if err := s.Supervisor.AwaitLoops(s.life); err != nil {
		return err
	}
	s.running.Go(func() { s.lease.serve(s.life, requests, s.Skip) })
	_, err = s.Supervisor.Manager().Settle(s.life)
	return err
}

// watchRequests signals whenever the simulation's Lease asks for a skip.
func watchRequests(l *loop.Loop, requests chan<- struct{}) {
	loop.Watch(l, kinds.Leases).OnChange(func(_, lease *coordinationv1.Lease) {
		if lease == nil || lease.Namespace != timeline.Lease.Namespace || lease.Name != timeline.Lease.Name {
			return
		}
		if _, asked := lease.Annotations[timeline.SkipAnnotation]; asked {
			select {
			case requests <- struct{}{}:
			default:
			}
		}
	})
}

var errStopped = errors.New("the simulation has stopped")

// Skip lets d pass, and returns when the loops have done all that fell due in that time.
func (s *Simulation) Skip(ctx context.Context, d time.Duration) error {
	if err := timeline.CheckSkip(d); err != nil {
		return err
	}
	if s.life.Err() != nil {
		return errStopped
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.life, func() { cancel(errStopped) })()
	select {
	case s.skipping <- struct{}{}:
		defer func() { <-s.skipping }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := s.Clock.Skip(ctx, s.Supervisor.Manager(), d); err != nil {
		return fmt.Errorf("skipping %v: %w", d, err)
	}
	return s.lease.annotate(ctx, loop.Fields{timeline.AheadAnnotation: s.Clock.Ahead().String()})
}

// Wait returns when the loops have ended and the Lease is released. Its error is that of [supervisor.Supervisor.Wait].
func (s *Simulation) Wait() error {
	<-s.done
	return s.Supervisor.Wait()
}
