package provider

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/minikcm/minikcm/loop"
)

// Balancers is a provider's load balancers. A balancer that is implemented elsewhere counts as done.
//
// The provider gets a copy of the Service. Some write to its annotations, and other loops read the same cache.
type Balancers struct {
	provider *Provider
	cloud    cloudprovider.LoadBalancer
}

func balancerOf(service *corev1.Service) loop.Outside {
	return loop.Outside{Kind: "LoadBalancer", Key: loop.KeyOf(service)}
}

// Ensure makes or updates a Service's balancer. The status is nil if the Service's own is to be left as it is.
func (b *Balancers) Ensure(p *loop.Pass, service *corev1.Service, nodes []*corev1.Node) (*corev1.LoadBalancerStatus, error) {
	c := b.provider
	ensure := func(ctx context.Context) (*corev1.LoadBalancerStatus, error) {
		status, err := b.cloud.EnsureLoadBalancer(ctx, c.config.ClusterName, service.DeepCopy(), nodes)
		switch {
		case err != nil:
			return nil, unlessElsewhere(err)
		case status == nil:
			return nil, errors.New("the provider has returned no status")
		default:
			return status.DeepCopy(), nil
		}
	}
	return invoke(c, p, loop.Outside.Create, balancerOf(service), c.config.CallTimeout, ensure)
}

// Update gives a Service's balancer other backends.
func (b *Balancers) Update(p *loop.Pass, service *corev1.Service, nodes []*corev1.Node) error {
	return b.provider.write(p, loop.Outside.Update, balancerOf(service), func(ctx context.Context) error {
		return unlessElsewhere(b.cloud.UpdateLoadBalancer(ctx, b.provider.config.ClusterName, service.DeepCopy(), nodes))
	})
}

// Delete removes a Service's balancer. It does not ask first whether there is one, since GetLoadBalancer may not see one that is half made.
func (b *Balancers) Delete(p *loop.Pass, service *corev1.Service) error {
	return b.provider.write(p, loop.Outside.Delete, balancerOf(service), func(ctx context.Context) error {
		return unlessElsewhere(b.cloud.EnsureLoadBalancerDeleted(ctx, b.provider.config.ClusterName, service.DeepCopy()))
	})
}

func unlessElsewhere(err error) error {
	if errors.Is(err, cloudprovider.ImplementedElsewhere) {
		return nil
	}
	return err
}
