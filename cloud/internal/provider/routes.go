package provider

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/minikcm/minikcm/loop"
)

// Routes is a provider's routes.
type Routes struct {
	provider *Provider
	cloud    cloudprovider.Routes
	// mayNotList is set in a dry run with a provider whose ListRoutes is known to write.
	mayNotList bool
}

const routeKind = "CloudRoute"

// routeOf names a route after its node, which is what a person would ask about, or else after its destination.
func routeOf(route cloudprovider.Route, node string) loop.Outside {
	name := cmp.Or(node, string(route.TargetNode), strings.ReplaceAll(route.DestinationCIDR, "/", "-"))
	return loop.Outside{Kind: routeKind, Key: loop.Key{Name: name}, Part: route.DestinationCIDR}
}

// List returns copies of the cluster's routes, since a provider may go on changing its own.
func (r *Routes) List(p *loop.Pass) ([]cloudprovider.Route, error) {
	if r.mayNotList {
		return nil, errors.New("this provider may change the route table's tags when it lists, so a dry run leaves the routes out")
	}
	return read(r.provider, p, loop.Outside{Kind: routeKind}, func(ctx context.Context) (routes []cloudprovider.Route, _ error) {
		listed, err := r.cloud.ListRoutes(ctx, r.provider.config.ClusterName)
		for _, route := range listed {
			if route != nil {
				copied := *route
				copied.TargetNodeAddresses = slices.Clone(route.TargetNodeAddresses)
				routes = append(routes, copied)
			}
		}
		return routes, err
	})
}

// Create makes a route. The provider may name it after the node's UID.
func (r *Routes) Create(p *loop.Pass, route cloudprovider.Route, node types.UID) error {
	return r.provider.write(p, loop.Outside.Create, routeOf(route, ""), func(ctx context.Context) error {
		return r.cloud.CreateRoute(ctx, r.provider.config.ClusterName, string(node), &route)
	})
}

// Delete removes a route, which must be as List has returned it. The record names it after formerNode, unless that is empty.
func (r *Routes) Delete(p *loop.Pass, route cloudprovider.Route, formerNode string) error {
	return r.provider.write(p, loop.Outside.Delete, routeOf(route, formerNode), func(ctx context.Context) error {
		return r.cloud.DeleteRoute(ctx, r.provider.config.ClusterName, &route)
	})
}
