package minikcm

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/minikcm/minikcm/internal/simulation"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/options"
)

// An Option changes what [Start] does.
type Option func(*settings)

type settings struct {
	loops, flags []string
	extra        []loop.Spec
	settle       time.Duration
	clock        loop.Clock
	metrics      prometheus.Registerer
}

// Loops adds built-in loops to the default ones, by the names that --controllers takes: "deployment",
// "*" for all that the command runs by default, or "-namespace" to leave one out.
func Loops(names ...string) Option {
	return func(s *settings) { s.loops = append(s.loops, names...) }
}

// Add runs loops of the caller's own.
func Add(specs ...loop.Spec) Option {
	return func(s *settings) { s.extra = append(s.extra, specs...) }
}

// SimulatedNode stands in for the scheduler and a kubelet. It registers the Node "minikcm", binds pods to it,
// makes them ready, and finishes their deletion. It runs no container, and leaves a running pod's status to the test.
// It never touches another node's pods, and beside real kubelets it takes only the pods that ask for its node.
func SimulatedNode() Option { return Add(loop.Spec{Name: "simulated-node", Setup: simulation.Setup}) }

// Flags sets up the loops with the command's flags, such as "--service-account-private-key-file=sa.key".
// Those for the kubeconfig, the Lease and the ports have no effect.
func Flags(flags ...string) Option {
	return func(s *settings) { s.flags = append(s.flags, flags...) }
}

// Clock gives the loops their time, so that a test can step past a deadline. Retries, batching
// and the API server's own timestamps keep to the real clock, so start a fake one at the present.
func Clock(c loop.Clock) Option { return func(s *settings) { s.clock = c } }

// Metrics registers the manager's metrics until it stops. A registry serves one manager at a time. Some names are
// also controller-runtime's, so wrap its registry in [prometheus.WrapRegistererWithPrefix].
func Metrics(r prometheus.Registerer) Option { return func(s *settings) { s.metrics = r } }

// NamespaceSettle delays the emptying of a deleted namespace. With several API servers, give
// them 5 seconds to stop admitting content, as the command does.
func NamespaceSettle(d time.Duration) Option { return func(s *settings) { s.settle = d } }

// resolve applies the options, and checks them without sending a request.
func resolve(config *rest.Config, opts []Option) (*options.Config, error) {
	if config == nil {
		return nil, errors.New("the rest.Config is nil")
	}
	s := settings{clock: clock.RealClock{}, metrics: prometheus.NewRegistry()}
	for _, apply := range opts {
		if apply == nil {
			return nil, errors.New("an Option is nil")
		}
		apply(&s)
	}
	if s.clock == nil || s.metrics == nil {
		return nil, errors.New("the clock and the metrics registry may not be nil")
	}

	flags := options.New(s.extra...)
	// The first mention of a loop decides, so the caller's names come before the default ones.
	names := slices.Clone(s.loops)
	for _, c := range flags.Controllers() {
		if c.FinishesDeletions {
			names = append(names, c.Name)
		}
	}
	for _, spec := range s.extra {
		if spec.Name == "" || spec.Setup == nil {
			return nil, fmt.Errorf("the loop %q needs a Name and a Setup", spec.Name)
		}
		names = append(names, spec.Name)
	}
	if err := flags.Parse(s.flags); err != nil {
		return nil, err
	}
	if err := flags.Select(names...); err != nil {
		return nil, err
	}
	resolved, err := flags.ConfigFor(config, s.settle)
	if err != nil {
		return nil, err
	}
	resolved.Clock, resolved.Metrics = s.clock, s.metrics
	return resolved, nil
}
