package fakecloud

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"
)

// Address is that of every balancer.
const Address = "192.0.2.1"

// Initialize does nothing.
func (*Cloud) Initialize(cloudprovider.ControllerClientBuilder, <-chan struct{}) {}

// ProviderName is "fake".
func (*Cloud) ProviderName() string { return "fake" }

// HasClusterID is true.
func (*Cloud) HasClusterID() bool { return true }

// InstancesV2 has the calls Exists, ShutDown and Metadata.
func (c *Cloud) InstancesV2() (cloudprovider.InstancesV2, bool) { return instances{c}, true }

// LoadBalancer has the calls Ensure, Update and Delete.
func (c *Cloud) LoadBalancer() (cloudprovider.LoadBalancer, bool) { return balancers{cloud: c}, true }

// Routes has the calls List, CreateRoute and DeleteRoute.
func (c *Cloud) Routes() (cloudprovider.Routes, bool) { return routes{c}, true }

type instances struct{ cloud *Cloud }

func (i instances) InstanceExists(ctx context.Context, node *corev1.Node) (exists bool, err error) {
	err = i.cloud.call(ctx, "Exists", node.Name, func(s *State) { _, exists = s.Instances[node.Name] })
	return exists, err
}

func (i instances) InstanceShutdown(ctx context.Context, node *corev1.Node) (shutDown bool, err error) {
	err = i.cloud.call(ctx, "ShutDown", node.Name, func(s *State) { shutDown = s.Instances[node.Name].ShutDown })
	return shutDown, err
}

func (i instances) InstanceMetadata(ctx context.Context, node *corev1.Node) (*cloudprovider.InstanceMetadata, error) {
	var instance Instance
	var exists bool
	err := i.cloud.call(ctx, "Metadata", node.Name, func(s *State) { instance, exists = s.Instances[node.Name] })
	if err == nil && !exists {
		err = cloudprovider.InstanceNotFound
	}
	return instance.Metadata, err
}

type balancers struct {
	cloudprovider.LoadBalancer // It is nil, since no loop may go by GetLoadBalancer.

	cloud *Cloud
}

// EnsureLoadBalancer returns no status for a Service that has the annotation "no-status".
func (b balancers) EnsureLoadBalancer(
	ctx context.Context, _ string, service *corev1.Service, nodes []*corev1.Node,
) (*corev1.LoadBalancerStatus, error) {
	err := b.cloud.call(ctx, "Ensure", service.Name, func(s *State) { s.Balancers[string(service.UID)] = namesOf(nodes) })
	if _, withheld := service.Annotations["no-status"]; withheld || err != nil {
		return nil, err
	}
	return &corev1.LoadBalancerStatus{Ingress: []corev1.LoadBalancerIngress{{IP: Address}}}, nil
}

// UpdateLoadBalancer makes a balancer that is missing, as some providers do.
func (b balancers) UpdateLoadBalancer(ctx context.Context, _ string, service *corev1.Service, nodes []*corev1.Node) error {
	return b.cloud.call(ctx, "Update", service.Name, func(s *State) { s.Balancers[string(service.UID)] = namesOf(nodes) })
}

func (b balancers) EnsureLoadBalancerDeleted(ctx context.Context, _ string, service *corev1.Service) error {
	return b.cloud.call(ctx, "Delete", service.Name, func(s *State) { delete(s.Balancers, string(service.UID)) })
}

type routes struct{ cloud *Cloud }

func (r routes) ListRoutes(ctx context.Context, _ string) (listed []*cloudprovider.Route, err error) {
	// The routes are read before any delay, so that a slow list is a stale one.
	r.cloud.With(func(s *State) {
		for _, route := range s.Routes {
			listed = append(listed, &route)
		}
	})
	return listed, r.cloud.call(ctx, "List", "", func(*State) {})
}

func (r routes) CreateRoute(ctx context.Context, _, nameHint string, route *cloudprovider.Route) error {
	return r.cloud.call(ctx, "CreateRoute", route.DestinationCIDR, func(s *State) {
		made := *route
		made.Name, made.EnableNodeAddresses = nameHint, s.RouteAddresses
		s.Routes = append(s.Routes, made)
	})
}

func (r routes) DeleteRoute(ctx context.Context, _ string, route *cloudprovider.Route) error {
	return r.cloud.call(ctx, "DeleteRoute", route.DestinationCIDR, func(s *State) {
		s.Routes = slices.DeleteFunc(s.Routes, func(held cloudprovider.Route) bool {
			return held.Name == route.Name && held.DestinationCIDR == route.DestinationCIDR
		})
	})
}
