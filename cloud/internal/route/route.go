// Package route keeps a route in the cloud from each pod range to its Node, and says in the
// Node's condition NetworkUnavailable whether it has them.
//
// It works from a copy of the cloud's routes, which it lists again after a change of its own or of a node, and seldom otherwise.
// Each range is a key of its own, so a route that fails backs off alone.
package route

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/minikcm/minikcm/cloud/internal/provider"
	"github.com/minikcm/minikcm/loop"
)

// Config holds the loop's settings.
type Config struct {
	Provider *provider.Provider
	// ClusterCIDRs holds the only destinations whose routes may be deleted.
	ClusterCIDRs []netip.Prefix
	// Period is the least time between two lists of the routes.
	Period time.Duration
}

type controller struct {
	Config
	nodes  *loop.Kind[*corev1.Node]
	owners loop.Index[*corev1.Node, netip.Prefix]
	table  *table

	lists      *loop.Queue[allRoutes]
	ranges     *loop.Queue[netip.Prefix]
	conditions *loop.Queue[string]

	// nodesChanged is set if a node has changed since the last list, in a way that may have changed its routes.
	nodesChanged atomic.Bool
	// Only the passes of lists use these, and those never overlap.
	listedAt time.Time
	interval time.Duration
	listErr  error // Explain reads it when the passes have ended.
}

// Setup watches Nodes. It reconciles a range when its node or its routes change.
func (config Config) Setup(l *loop.Loop) {
	config.Provider.Attach(l)
	l.ReportAs("route_controller")
	l.BeforeFirstPass(func(context.Context) error {
		if config.Provider.Routes != nil && len(config.ClusterCIDRs) == 0 {
			return errors.New("the provider has routes: give --cluster-cidr, or --configure-cloud-routes=false")
		}
		return nil
	})
	c := &controller{Config: config, nodes: loop.Watch(l, provider.Nodes), table: newTable()}
	c.owners = loop.NewIndex(c.nodes, "ranges", rangesOf)
	c.lists = loop.NewQueue(l, "route_lists", c.list)
	c.ranges = loop.NewQueue(l, "Routes", c.reconcile)
	c.conditions = loop.NewQueue(l, "route_conditions", c.reconcileCondition)
	c.lists.Add(allRoutes{})
	c.nodes.OnLaterChange(c.nodeChanged)
	loop.Explainer(c.nodes, c.explain)
}

func (c *controller) nodeChanged(old, current *corev1.Node) {
	before, after := rangesOf(old), rangesOf(current)
	if len(before)+len(after) == 0 {
		return
	}
	if current == nil {
		c.table.noteDeparture(old)
	}
	// Many providers cannot make a route until the node has been initialized, so that ends a back-off too.
	if !slices.Equal(before, after) || !sameMachine(old, current) {
		for _, destination := range slices.Concat(before, after) {
			c.ranges.Reset(destination)
		}
		c.listSoon()
		return
	}
	if readiness(old) != readiness(current) {
		c.listSoon() // Some clouds drop the routes of an instance that stops.
	}
	if networkUnavailable(old) != networkUnavailable(current) {
		c.conditions.Add(current.Name)
	}
}

// reconcile makes the routes of one destination lead to the node that has it as a pod range.
func (c *controller) reconcile(p *loop.Pass, destination netip.Prefix) error {
	held, listed := c.table.get(destination)
	if !listed {
		return nil // The first list wakes every range.
	}
	owners := c.owners.Get(destination)
	err := c.apply(p, destination, held, planFor(held, owners, within(c.ClusterCIDRs, destination)))
	if !loop.Routine(err) {
		c.table.setFailing(destination, err != nil)
	}
	for _, node := range owners {
		c.conditions.Add(node.Name)
		if err != nil && !loop.Routine(err) {
			c.nodes.Warn(p, node, "FailedToCreateRoute", "The pod range %s has no route to the node: %s", destination, provider.Brief(err))
		}
	}
	return err
}

// apply creates nothing while a stale route is in the way, since the cloud might send traffic down either.
func (c *controller) apply(p *loop.Pass, destination netip.Prefix, held []route, steps plan) error {
	if len(steps.stale)+len(steps.unrouted) == 0 {
		c.table.forgetDeparture(destination)
		return nil
	}
	// Even a call that fails may have changed the cloud.
	defer c.lists.Add(allRoutes{})

	for _, stale := range steps.stale {
		if deleted, err := c.delete(p, destination, stale); !deleted {
			return err
		}
		held = slices.DeleteFunc(held, stale.equal)
		c.table.set(destination, held)
	}
	c.table.forgetDeparture(destination)
	for _, node := range steps.unrouted {
		wanted := cloudprovider.Route{
			TargetNode: types.NodeName(node.Name), TargetNodeAddresses: slices.Clone(node.Status.Addresses),
			DestinationCIDR: destination.String(),
		}
		if err := c.Provider.Routes.Create(p, wanted, node.UID); err != nil {
			return fmt.Errorf("creating the route: %w", err)
		}
		held = append(held, route{Route: wanted, unlisted: true})
		c.table.set(destination, held)
	}
	return nil
}

func (c *controller) delete(p *loop.Pass, destination netip.Prefix, stale staleRoute) (deleted bool, err error) {
	if stale.unlisted {
		return false, nil // A provider deletes only what it has listed. The next list wakes this key.
	}
	if stale.flaw == ownerMissing && stale.TargetNode != "" {
		unowned, err := c.nodes.ConfirmByList(p, loop.Key{Name: string(stale.TargetNode)}, func(live *corev1.Node, found bool) bool {
			return !found || !slices.Contains(rangesOf(live), destination)
		})
		if !unowned {
			return false, err
		}
	}
	code, cause, formerNode := c.causeOf(destination, stale)
	why := p.Because(code, cause, "the route for %s %s", destination, stale.flaw.text)
	if err := c.Provider.Routes.Delete(why, stale.Route, formerNode); err != nil {
		return false, fmt.Errorf("deleting a route that %s: %w", stale.flaw.text, err)
	}
	return true, nil
}

// causeOf gives the record a reason, and the node that has led to a route's deletion if there is one.
func (c *controller) causeOf(destination netip.Prefix, stale staleRoute) (code string, _ loop.Cause, formerNode string) {
	target := loop.Key{Name: string(stale.TargetNode)}
	if departed := c.table.departedFrom(destination); departed != nil && (stale.Blackhole || departed.Name == target.Name) {
		return "NodeDeleted", c.nodes.Cause(departed).Deleted(), departed.Name
	}
	if _, exists := c.nodes.Get("", target.Name); exists || target.Name == "" {
		return stale.flaw.code, loop.Itself, ""
	}
	return "NodeMissing", loop.CauseAt(c.nodes.API(), target).Deleted(), ""
}
