package cloud

import (
	"github.com/minikcm/minikcm/cloud/internal/balancer"
	"github.com/minikcm/minikcm/cloud/internal/cloudnode"
	"github.com/minikcm/minikcm/cloud/internal/lifecycle"
	"github.com/minikcm/minikcm/cloud/internal/route"
	"github.com/minikcm/minikcm/controllers"
	"github.com/minikcm/minikcm/options"
)

// routeWorkers is far more than the other loops have, because a node runs no pod until it has its route.
const routeWorkers = 20

// controllers is the table of the cloud loops.
func (p *program) controllers(s options.CloudSettings) []controllers.Controller {
	var routesOff string
	if !s.ConfigureRoutes {
		routesOff = "--configure-cloud-routes is false"
	}
	return []controllers.Controller{{
		Name: "cloud-node-controller", Alias: "cloud-node", Account: "node-controller",
		Setup:   cloudnode.Config{Provider: p.provider, RefreshPeriod: s.AddressPeriod}.Setup,
		Workers: s.NodeWorkers + s.AddressWorkers,
	}, {
		Name: "cloud-node-lifecycle-controller", Alias: "cloud-node-lifecycle", Account: "node-controller",
		Setup:   lifecycle.Config{Provider: p.provider, MonitorPeriod: s.MonitorPeriod}.Setup,
		Workers: s.LifecycleWorkers,
	}, {
		Name: "node-route-controller", Alias: "route", Account: "route-controller",
		Setup:   route.Config{Provider: p.provider, ClusterCIDRs: s.ClusterCIDRs, Period: s.RoutePeriod}.Setup,
		Workers: routeWorkers, SwitchedOff: routesOff,
	}, {
		Name: "service-lb-controller", Alias: "service", Account: "service-controller",
		Setup:   balancer.Config{Provider: p.provider}.Setup,
		Workers: s.ServiceWorkers,
	}}
}
