// Package provider stands between the cloud loops and a [cloudprovider.Interface].
//
// It starts the provider as upstream's host does. Each later call goes through [loop.Outside], has a time limit, and backs off if it fails.
package provider

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/loop"
)

// informerPatience bounds the wait for the provider's informers, one of which may lack the right to list.
const informerPatience = 10 * time.Second

// Config says how a provider is called.
type Config struct {
	ClusterName string
	// CallTimeout is the longest that a call may take.
	CallTimeout time.Duration
	// Informers comes from [NewInformers]. It may be nil for a provider that uses none.
	Informers informers.SharedInformerFactory
}

// Provider is one cloud provider, for one term as leader.
type Provider struct {
	config Config
	cloud  cloudprovider.Interface

	// The parts are set before the first pass. Each is nil if the provider lacks it.
	Instances *Instances
	Balancers *Balancers
	Routes    *Routes

	starting sync.Once
	started  atomic.Bool
	startErr error
	// abandoned has a key of the type loop.Outside for each call that has outlasted its time and still runs.
	abandoned sync.Map
}

// New calls no method of the provider.
func New(cloud cloudprovider.Interface, config Config) *Provider {
	return &Provider{cloud: cloud, config: config}
}

var errSecondTerm = errors.New("a cloud provider can be initialized only once, so the process has to be started again")

// Attach has the provider started before the loop's first pass. Call it in Setup.
func (c *Provider) Attach(l *loop.Loop) {
	if c.started.Load() {
		// Upstream exits when it loses the Lease, so no provider works again once its stop channel has been closed.
		refuse := func(context.Context) error { return errSecondTerm }
		l.Background(refuse)
		l.BeforeFirstPass(refuse)
		return
	}
	nodes := loop.Watch(l, Nodes)
	l.BeforeFirstPass(func(term context.Context) error {
		c.starting.Do(func() {
			c.started.Store(true)
			_, c.startErr = limited(term, c, loop.Outside{}, c.config.CallTimeout+informerPatience, func(context.Context) (none, error) {
				return none{}, c.start(term, l, nodes)
			})
		})
		if c.startErr != nil {
			return fmt.Errorf("starting the cloud provider: %w", c.startErr)
		}
		return nil
	})
}

func (c *Provider) start(term context.Context, l *loop.Loop, nodes *loop.Kind[*corev1.Node]) error {
	// A provider may start loops of its own in Initialize, and those would change the cloud.
	if !l.DryRun() {
		c.cloud.Initialize(clientBuilder{l}, term.Done())
	}
	if factory := c.config.Informers; factory != nil {
		if user, ok := c.cloud.(cloudprovider.InformerUser); ok {
			user.SetInformers(factory)
		}
		if l.DryRun() {
			if err := fillSnapshot(factory, nodes.List("")); err != nil {
				return err
			}
		} else {
			startInformers(term, factory)
		}
	}
	c.findParts(klog.FromContext(term), l.DryRun())
	return nil
}

// findParts comes after Initialize, because some providers build their parts from the clients that they get there.
func (c *Provider) findParts(logger klog.Logger, dryRun bool) {
	if source := instanceSourceOf(c.cloud); source != nil {
		c.Instances = &Instances{c, source}
	}
	if part, offered := c.cloud.LoadBalancer(); offered && part != nil {
		c.Balancers = &Balancers{c, part}
	}
	if part, offered := c.cloud.Routes(); offered && part != nil {
		c.Routes = &Routes{provider: c, cloud: part, mayNotList: dryRun && c.cloud.ProviderName() == "azure"}
	}
	logger.Info("Started the cloud provider. A loop whose part it lacks does nothing", "provider", c.cloud.ProviderName(),
		"instances", c.Instances != nil, "loadBalancers", c.Balancers != nil, "routes", c.Routes != nil)
}
