package minikcm

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/internal/simulation"
	"github.com/minikcm/minikcm/internal/simulation/scheduler"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/options"
)

// An Option changes what [Start] does.
type Option func(*settings)

type settings struct {
	loops, flags []string
	extra        []loop.Spec
	settle       *time.Duration
	lease        bool
	cluster      string
	keys         []func(*options.Flags) error
	clock        loop.Clock
	metrics      prometheus.Registerer
	simulation   *simulation.Config
}

// Loops adds built-in loops to the default ones, by the names that --controllers takes: "deployment",
// "*" for all that the command runs by default, or "-namespace" to leave one out.
// Naming a loop without one that it needs, such as "deployment" without "replicaset" or "-replicaset", is an error.
func Loops(names ...string) Option {
	return func(s *settings) { s.loops = append(s.loops, names...) }
}

// Add runs loops of the caller's own.
func Add(specs ...loop.Spec) Option {
	return func(s *settings) { s.extra = append(s.extra, specs...) }
}

// SimulatedNode runs a simulated cluster of one Node, "minikcm", which takes every pod whatever its selectors and requests.
// In all else it is [SimulatedNodes].
func SimulatedNode() Option {
	return func(s *settings) {
		s.simulation = &simulation.Config{Nodes: 1, Scheduler: scheduler.Config{Lenient: true}}
	}
}

// SimulatedNodes runs what "minikcm simulate" runs beside the loops: n nodes in three zones with their kubelets,
// a scheduler, storage and load balancers. It adds the loops that look after nodes and bind PVCs. No container is ever run.
// Annotations make pods, PVCs and nodes fail on cue, as docs/simulation.md describes.
//
// [Start] then fails on a cluster that has a live kubelet, a leading manager or another simulation.
func SimulatedNodes(n int) Option {
	return func(s *settings) { s.simulation = &simulation.Config{Nodes: n} }
}

// Flags sets up the loops with the command's flags, such as "--service-account-private-key-file=sa.key".
// Those for the kubeconfig and the ports have no effect, and those for the Lease have one only with [Lease].
func Flags(flags ...string) Option {
	return func(s *settings) { s.flags = append(s.flags, flags...) }
}

// Clock gives the loops their time, so that a test can step past a deadline. Retries, batching
// and the API server's own timestamps keep to the real clock, so start a fake one at the present.
func Clock(c loop.Clock) Option { return func(s *settings) { s.clock = c } }

// Metrics registers the manager's metrics until it stops. Managers that share a registry need a [Cluster] each.
// Some names are also controller-runtime's, so wrap its registry in [prometheus.WrapRegistererWithPrefix].
func Metrics(r prometheus.Registerer) Option { return func(s *settings) { s.metrics = r } }

// NamespaceSettle delays the emptying of a deleted namespace. With several API servers, give
// them 5 seconds to stop admitting content, as the command does. That is the default with [Lease], and otherwise it is 0.
func NamespaceSettle(d time.Duration) Option { return func(s *settings) { s.settle = &d } }

// apply gathers what the options say.
func apply(opts []Option) (*settings, error) {
	s := &settings{clock: clock.RealClock{}, metrics: prometheus.NewRegistry()}
	for _, option := range opts {
		if option == nil {
			return nil, errors.New("an Option is nil")
		}
		option(s)
	}
	if s.clock == nil || s.metrics == nil {
		return nil, errors.New("the clock and the metrics registry may not be nil")
	}
	if s.lease && s.simulation != nil {
		return nil, errors.New("a simulation cannot stand by for a Lease")
	}
	if s.cluster != "" {
		s.metrics = prometheus.WrapRegistererWith(prometheus.Labels{"cluster": s.cluster}, s.metrics)
	}
	return s, nil
}

// resolve checks the settings without sending a request.
func (s *settings) resolve(config *rest.Config) (*options.Config, error) {
	if config == nil {
		return nil, errors.New("the rest.Config is nil")
	}
	flags := options.New(s.extra...)
	// The first mention of a loop decides, so the caller's names come before the default ones.
	names := slices.Concat(s.loops, flags.Defaults())
	for _, spec := range s.extra {
		if spec.Name == "" || spec.Setup == nil {
			return nil, fmt.Errorf("the loop %q needs a Name and a Setup", spec.Name)
		}
		names = append(names, spec.Name)
	}
	if s.simulation != nil {
		if err := s.simulation.Check(); err != nil {
			return nil, err
		}
		flags.Simulate(simulation.Lifecycle)
		names = append(names, simulation.Needs...)
	}
	if err := flags.Parse(s.flags); err != nil {
		return nil, err
	}
	if err := flags.Select(names...); err != nil {
		return nil, err
	}
	for _, use := range s.keys {
		if err := use(flags); err != nil {
			return nil, err
		}
	}
	var settle time.Duration
	if s.lease {
		flags.Campaign()
		settle = options.NamespaceSettle
	}
	resolved, err := flags.ConfigFor(config, ptr.Deref(s.settle, settle))
	if err != nil {
		return nil, err
	}
	resolved.Clock, resolved.Metrics = s.clock, s.metrics
	return resolved, flags.CheckNeeds()
}
