package options

import (
	"math"
	"net/netip"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"github.com/minikcm/minikcm/controllers"
)

// Cloud is how the module github.com/minikcm/minikcm/cloud adds its loops, so that this one needs none of its dependencies.
type Cloud struct {
	// Controllers returns the loops' rows. Their Setup is called only after Open.
	Controllers func(CloudSettings) []controllers.Controller
	// Open makes the provider. Its error begins with a flag.
	Open func(CloudSettings, *rest.Config) error
}

// CloudSettings is what the flags say about the cloud loops.
type CloudSettings struct {
	Provider, ConfigFile, ClusterName string
	ClusterCIDRs                      []netip.Prefix
	AllowUntagged, ConfigureRoutes    bool

	RoutePeriod, AddressPeriod, MonitorPeriod, CallTimeout        time.Duration
	ServiceWorkers, NodeWorkers, AddressWorkers, LifecycleWorkers int

	// Inspecting is set for plan, explain and status.
	Inspecting bool
}

// named is false for "external" too, by which a manager leaves the cloud to another process.
func (s CloudSettings) named() bool { return s.Provider != "" && s.Provider != "external" }

func (f *Flags) cloudRows() []row {
	c := &f.cloud
	workers := between(1, math.MaxInt16)
	return []row{
		{"cloud-provider", "", text.into(&c.Provider), "Name of the provider"},
		{"cloud-config", "", path.into(&c.ConfigFile), "The provider's configuration"},
		{"cluster-name", "kubernetes", text.into(&c.ClusterName), "Name by which the provider knows the cluster"},
		{"allow-untagged-cloud", "false", boolean.into(&c.AllowUntagged), "Run although the provider has no cluster ID"},
		{"cloud-call-timeout", "15m", period.into(&c.CallTimeout),
			"How long a call to the provider may take; one that only reads gets 1m at most"},
		{"configure-cloud-routes", "true", boolean.into(&c.ConfigureRoutes),
			"Give each node's pod ranges a route, if the provider has routes"},
		{"route-reconciliation-period", "10s", period.into(&c.RoutePeriod).of(routeLoop),
			"Least time between lists of the routes; it grows thirtyfold while nothing changes"},
		{"node-status-update-frequency", "5m", period.into(&c.AddressPeriod), "Time between refreshes of a node's addresses"},
		{"concurrent-service-syncs", "1", workers.into(&c.ServiceWorkers), "Load balancers worked on at once, not counting slow ones"},
		{"concurrent-node-syncs", "1", workers.into(&c.NodeWorkers), "Workers that initialize nodes"},
		{"concurrent-node-status-updates", "1", workers.into(&c.AddressWorkers),
			"Further workers of that loop, for refreshing addresses"},
		{"concurrent-node-lifecycle-syncs", "1", workers.into(&c.LifecycleWorkers), "Nodes that are not ready and are asked about at once"},
	}
}

// borrowedRows are the flags that the cloud loops share with the built-in ones, for a program that lacks those.
func (f *Flags) borrowedRows() []row {
	return []row{
		{"cluster-cidr", "", rangesInto(&f.ipam.cluster).of(routeLoop), "Range of the pods; no route outside it is deleted"},
		{"node-monitor-period", "5s", period.into(&f.loops.NodeLifecycle.MonitorPeriod),
			"Least time between questions about a node that is not ready"},
	}
}

// cloudLoops returns the names, if the program has the cloud loops.
func (f *Flags) cloudLoops(names ...string) []string {
	if f.program.cloud == nil {
		return nil
	}
	return names
}

func (f *Flags) cloudSettings() CloudSettings {
	settings := f.cloud
	settings.ClusterCIDRs, settings.MonitorPeriod = f.ipam.cluster, f.loops.NodeLifecycle.MonitorPeriod
	return settings
}

func (f *Flags) cloudControllers() []controllers.Controller {
	if f.program.cloud == nil {
		return nil
	}
	rows := f.program.cloud.Controllers(f.cloudSettings())
	if !f.cloud.named() {
		for i := range rows {
			rows[i].Lacks = "--cloud-provider"
		}
	}
	return rows
}

// resolveCloud makes the provider, unless no loop would use it.
func (f *Flags) resolveCloud(cfg *Config) error {
	if !f.cloud.named() || !slices.ContainsFunc(f.cloudControllers(), func(c controllers.Controller) bool { return f.runs(c.Name) }) {
		return nil
	}
	config, err := cfg.REST()
	if err != nil {
		return err
	}
	return f.program.cloud.Open(f.cloudSettings(), config)
}
