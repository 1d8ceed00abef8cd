package route

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	cloudprovider "k8s.io/cloud-provider"

	"github.com/minikcm/minikcm/cloud/internal/fakecloud"
	"github.com/minikcm/minikcm/cloud/internal/provider"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/looptest"
)

type (
	world = looptest.World
	cloud = fakecloud.Cloud
	step  = fakecloud.Step
	calls = []looptest.Call
)

const (
	period         = 10 * time.Second
	rangeA, rangeB = "10.244.1.0/24", "10.244.2.0/24"
	available      = `{status: {conditions: [{type: NetworkUnavailable, status: "False", reason: RouteCreated}]}}`
	unavailable    = `{status: {conditions: [{type: NetworkUnavailable, status: "True", reason: NoRouteCreated}]}}`
)

var errCloud = errors.New("the quota is used up")

func setup(p *provider.Provider, l *loop.Loop) {
	cluster := []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16"), netip.MustParsePrefix("fd00::/56")}
	Config{Provider: p, ClusterCIDRs: cluster, Period: period}.Setup(l)
}

func node(name, ranges string) string {
	return fmt.Sprintf(`{kind: Node, metadata: {name: %s}, spec: {podCIDRs: [%s]}}`, name, ranges)
}

func holding(routes ...cloudprovider.Route) func(*world, *cloud) {
	return func(_ *world, c *cloud) { c.With(func(s *fakecloud.State) { s.Routes = slices.Clone(routes) }) }
}

func TestRoutes(t *testing.T) {
	routed := looptest.With(node("a", rangeA), available)
	toA := cloudprovider.Route{Name: "r", TargetNode: "a", DestinationCIDR: rangeA}
	takeOver := step{Do: holding(toA), Calls: []string{"List"}}
	createA, deleteA := "CreateRoute "+rangeA, "DeleteRoute "+rangeA
	conditionA := looptest.PatchStatus("node/a")

	fakecloud.Run(t, setup, []fakecloud.Row{{
		Name:  "each range gets a route, and a node without one is left alone",
		Given: []string{node("a", rangeA+`, "fd00:0:0:1::/64"`), node("b", "")},
		Steps: []step{{Calls: []string{"List", createA, "CreateRoute fd00:0:0:1::/64"}, Want: calls{conditionA.With(available)}}},
	}, {
		Name:  "in a quiet cluster the lists grow rare, and still find a route that somebody has deleted",
		Given: []string{routed},
		Steps: []step{
			takeOver,
			{For: 310 * time.Second, Calls: slices.Repeat([]string{"List"}, 5)},
			{For: time.Hour, Calls: slices.Repeat([]string{"List"}, 12)},
			{Do: holding(), For: quietPeriods * period, Calls: []string{"List", createA}},
		},
	}, {
		Name:  "a new node does not wait for a list",
		Given: []string{routed},
		Steps: []step{takeOver, {
			Do:    func(w *world, _ *cloud) { w.Add(node("b", rangeB)) },
			Calls: []string{"CreateRoute " + rangeB}, Want: calls{looptest.PatchStatus("node/b").With(available)},
		}},
	}, {
		Name:  "a list that began before a create does not repeat it",
		Given: []string{routed},
		Steps: []step{
			takeOver,
			{Do: func(_ *world, c *cloud) { c.Inject("List", fakecloud.Delay(5*time.Second)) }, For: period, Calls: []string{"List"}},
			{
				Do: func(w *world, _ *cloud) { w.Add(looptest.With(node("b", rangeB), available)) }, For: period,
				Calls: []string{"CreateRoute " + rangeB},
			},
		},
	}, {
		Name:  "a route goes with its node, even before a list has shown it",
		Given: []string{routed},
		Steps: []step{
			{Calls: []string{"List", createA}},
			{Do: func(w *world, _ *cloud) { w.Delete("node/a") }},
			{For: period, Calls: []string{"List", deleteA}},
		},
	}, {
		Name:  "a deleted node's route is deleted as the next list has it, and recorded under the node's name",
		Given: []string{routed},
		Steps: []step{takeOver, {Do: func(w *world, c *cloud) {
			w.Delete("node/a")
			holding(cloudprovider.Route{Name: "renamed", TargetNode: "10.0.0.1", Blackhole: true, DestinationCIDR: rangeA})(w, c)
		}}, {For: period, Calls: []string{"List", deleteA}, Check: func(w *world, _ *cloud) {
			if !strings.Contains(w.Log(), `object="cloudroute/a"`) || !strings.Contains(w.Log(), `causeUID="node-a"`) {
				w.T.Error("the record does not lead from the route to its node")
			}
		}}},
	}, {
		Name:  "a route stays if only the cache lacks its node",
		Given: []string{routed},
		Steps: []step{takeOver, {
			Do: func(w *world, c *cloud) {
				w.HoldWatch("node")
				w.Add(node("b", rangeB))
				holding(toA, cloudprovider.Route{TargetNode: "b", DestinationCIDR: rangeB})(w, c)
			},
			For: period, Calls: []string{"List"},
		}},
	}, {
		Name:  "only routes that lie wholly in the cluster's range are deleted",
		Given: []string{routed},
		Steps: []step{{
			Do: holding(toA,
				cloudprovider.Route{TargetNode: "gone", DestinationCIDR: rangeB},
				cloudprovider.Route{Blackhole: true, DestinationCIDR: "10.244.3.0/24"},
				cloudprovider.Route{TargetNode: "gone", DestinationCIDR: "10.244.0.0/14"},
				cloudprovider.Route{Blackhole: true, DestinationCIDR: "0.0.0.0/0"},
				cloudprovider.Route{TargetNode: "gone", DestinationCIDR: "nonsense"}),
			Calls: []string{"List", "DeleteRoute " + rangeB, "DeleteRoute 10.244.3.0/24"},
		}},
	}, {
		Name:  "a range that has passed to another node is routed only when the old route is gone",
		Given: []string{routed},
		Steps: []step{{
			Do: func(w *world, c *cloud) {
				holding(cloudprovider.Route{TargetNode: "gone", DestinationCIDR: rangeA})(w, c)
				c.Inject("DeleteRoute", fakecloud.Fail(errCloud))
			},
			Calls: []string{"List", deleteA}, Want: calls{conditionA.With(unavailable), looptest.Warning("node/a", "FailedToCreateRoute")},
		}, {
			Do: func(_ *world, c *cloud) { c.Inject("DeleteRoute", nil) }, For: 5 * time.Second,
			Calls: []string{deleteA, createA}, Want: calls{conditionA.With(available)},
		}},
	}, {
		Name:  "a route with addresses is made again when they change",
		Given: []string{routed},
		Steps: []step{
			{Do: func(_ *world, c *cloud) { c.With(func(s *fakecloud.State) { s.RouteAddresses = true }) }, Calls: []string{"List", createA}},
			{For: period, Calls: []string{"List"}},
			{
				Do: func(w *world, _ *cloud) {
					w.Edit("node/a", `{status: {addresses: [{type: InternalIP, address: 10.0.0.1}]}}`)
				},
				Calls: []string{deleteA, createA},
			},
			{For: period, Calls: []string{"List"}},
		},
	}, {
		Name:  "nothing is changed while the routes cannot be listed",
		Given: []string{node("a", rangeA)},
		Steps: []step{{Do: func(_ *world, c *cloud) { c.Inject("List", fakecloud.Fail(errCloud)) }, Calls: []string{"List"}}},
	}, {
		Name:  "a create that hangs delays no other",
		Given: []string{node("a", rangeA), node("b", rangeB)},
		Steps: []step{{
			Do:    func(_ *world, c *cloud) { c.Inject(createA, fakecloud.Hang) },
			Calls: []string{"List", createA, "CreateRoute " + rangeB}, Want: calls{looptest.PatchStatus("node/b")},
		}},
	}, {
		Name:  "explain tells of a route that is missing",
		Given: []string{routed},
		Steps: []step{takeOver, {Calls: []string{"List", "List"}, Do: func(w *world, c *cloud) {
			w.Stop()
			w.ExpectFindings("node/a")
			holding()(w, c)
			w.ExpectFindings("node/a", "the cloud has no route for its pod range "+rangeA)
		}}},
	}, {
		Name:  "a plan only lists",
		Given: []string{routed},
		Steps: []step{takeOver, {Calls: []string{"List"}, Do: func(w *world, _ *cloud) {
			w.Stop()
			w.Delete("node/a")
			w.Add(looptest.With(node("b", rangeB), available))
			w.ExpectPlan(looptest.Delete("cloudroute/a").Subresource(rangeA), looptest.Create("cloudroute/b").Subresource(rangeB))
		}}},
	}})
}

func TestACreateThatKeepsFailingSparesTheQuota(t *testing.T) {
	looptest.Test(t, func(w *world) {
		fake := fakecloud.New()
		fake.Inject("CreateRoute", fakecloud.Fail(errCloud))
		w.Add(node("a", rangeA))
		w.Start(fake.Spec(setup))
		w.Advance(time.Hour)
		// A list and a create in each period would be 720.
		if n := len(fake.TakeCalls()); n < 30 || n > 60 {
			t.Errorf("an hour has had %d calls, want 30 to 60", n)
		}
		w.ExpectObject("node/a", unavailable)
	})
}
