package testcloud

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/minikcm/minikcm/test/cloud/provider"
)

// Instance is a machine. Its addresses are data only: nothing connects to them.
type Instance struct {
	cloudprovider.InstanceMetadata
	Shutdown bool
}

// Balancer is a load balancer. One that is made again gets another Hostname.
type Balancer struct {
	Service  string
	Hostname string
	Ports    []int32
	Backends []string
	HalfMade bool
}

// AddInstance makes a running instance with one internal address.
func (c *Cloud) AddInstance(name, address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.instances[name] = &Instance{InstanceMetadata: cloudprovider.InstanceMetadata{
		ProviderID: provider.IDPrefix + name, InstanceType: "small", Zone: "north-a", Region: "north",
		NodeAddresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}},
	}}
}

// EditInstance changes an instance. The change must replace a slice or a map, not write into it.
func (c *Cloud) EditInstance(name string, change func(*Instance)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(c.instances[name])
}

// RemoveInstance destroys an instance, and leaves its routes.
func (c *Cloud) RemoveInstance(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.instances, name)
}

// Balancers lists the balancers, by Service.
func (c *Cloud) Balancers() (all []Balancer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, balancer := range c.balancers {
		all = append(all, *balancer)
	}
	slices.SortFunc(all, func(a, b Balancer) int {
		return cmp.Or(cmp.Compare(a.Service, b.Service), cmp.Compare(a.Hostname, b.Hostname))
	})
	return all
}

// Routes lists the routes, the oldest first. One that is made again gets another Name.
func (c *Cloud) Routes() []cloudprovider.Route {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.routes)
}

// SetRoutes replaces all routes, as somebody else with access to the cloud might.
func (c *Cloud) SetRoutes(routes ...cloudprovider.Route) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.routes = routes
}

func (c *Cloud) apply(request provider.Request) (answer provider.Answer) {
	instance, balancer := c.instances[request.Subject], c.balancers[request.Balancer]
	switch request.Method {
	case provider.InstanceExists:
		answer.Yes = instance != nil
	case provider.InstanceShutdown:
		answer.Yes = instance != nil && instance.Shutdown
	case provider.InstanceMetadata, provider.InstanceID, provider.InstanceType, provider.NodeAddresses, provider.GetZone:
		if instance == nil {
			return provider.Answer{Error: cloudprovider.InstanceNotFound.Error()}
		}
		answer.Instance = new(instance.InstanceMetadata)
	case provider.GetBalancer:
		if balancer != nil && !balancer.HalfMade {
			return provider.Answer{Yes: true, Status: balancer.status()}
		}
	case provider.EnsureBalancer:
		answer.Status = c.ensureBalancer(request).status()
	case provider.UpdateBalancer:
		if !c.everMade[request.Balancer] {
			return provider.Answer{Error: "there is no balancer " + request.Balancer}
		}
		// Several real providers answer an update by ensuring, and so bring back a balancer that was deleted.
		c.ensureBalancer(request)
	case provider.DeleteBalancer:
		delete(c.balancers, request.Balancer)
	case provider.ListRoutes:
		for _, route := range c.routes {
			answer.Routes = append(answer.Routes, &route)
		}
	case provider.CreateRoute:
		return c.createRoute(*request.Route)
	case provider.DeleteRoute:
		// A route is found by the name that the list gave it, as on clouds where that is its only key.
		c.routes = slices.DeleteFunc(c.routes, func(r cloudprovider.Route) bool { return r.Name == request.Route.Name })
	}
	return answer
}

func (c *Cloud) ensureBalancer(request provider.Request) *Balancer {
	balancer := c.balancers[request.Balancer]
	if balancer == nil {
		c.serial++
		balancer = &Balancer{Service: request.Subject, Hostname: fmt.Sprintf("lb-%d.testcloud.example", c.serial)}
		c.balancers[request.Balancer] = balancer
		c.everMade[request.Balancer] = true
	}
	balancer.Ports = request.Ports
	balancer.Backends = slices.Sorted(slices.Values(request.Backends))
	balancer.HalfMade = false
	return balancer
}

func (b *Balancer) status() *corev1.LoadBalancerStatus {
	return &corev1.LoadBalancerStatus{Ingress: []corev1.LoadBalancerIngress{{Hostname: b.Hostname}}}
}

// createRoute refuses a second route for one range, as a route table does.
func (c *Cloud) createRoute(route cloudprovider.Route) provider.Answer {
	if slices.ContainsFunc(c.routes, func(r cloudprovider.Route) bool { return r.DestinationCIDR == route.DestinationCIDR }) {
		return provider.Answer{Error: "there is already a route to " + route.DestinationCIDR}
	}
	c.serial++
	route.Name = fmt.Sprint("route-", c.serial)
	c.routes = append(c.routes, route)
	return provider.Answer{}
}
