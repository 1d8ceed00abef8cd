package scenarios

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/minikcm/minikcm/test/cloud/provider"
	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

var network = scene.Condition(string(corev1.NodeNetworkUnavailable))

const (
	routed   = "False RouteCreated"
	unrouted = "True NoRouteCreated"
)

func TestRoutesFollowTheNodes(t *testing.T) {
	s := newStage(t)
	a := s.addNode("a", initialized)
	s.addNode("rangeless", initialized, podCIDRs())
	s.start("--cluster-name=shop")
	s.Await("node/a", network, routed)
	s.ExpectValue("the list of routes", "a=10.128.0.0/24", s.routes())
	created := s.cloud.Calls(provider.CreateRoute, "a")[0]
	s.ExpectValue("the name hint", a.UID, created.NameHint)
	s.ExpectValue("the cluster's name", "shop", created.Cluster)

	s.addNode("dual", initialized, podCIDRs("10.128.9.0/24", "fd00:128:0:9::/64"))
	s.Await("node/dual", network, routed)
	s.ExpectValue("the list of routes", "a=10.128.0.0/24 dual=10.128.9.0/24 dual=fd00:128:0:9::/64", s.routes())
	s.Expect("node/rangeless", network, "")

	s.Delete("node/dual")
	s.awaitRoutes("a=10.128.0.0/24")
	s.Patch("node/rangeless", "spec: {podCIDR: 10.128.7.0/24, podCIDRs: [10.128.7.0/24]}")
	s.awaitRoutes("a=10.128.0.0/24 rangeless=10.128.7.0/24")

	s.step("a range passes to another node", func(s *stage) {
		s.Delete("node/a")
		s.addNode("heir", initialized, podCIDRs("10.128.0.0/24"))
		s.awaitRoutes("heir=10.128.0.0/24 rangeless=10.128.7.0/24")
		s.Await("node/heir", network, routed)
	})
}

func TestStrayRoutesAreDeletedAndOthersAreNot(t *testing.T) {
	s := newStage(t)
	s.addNode("a", initialized)
	s.cloud.SetRoutes(
		cloudprovider.Route{Name: "sound", TargetNode: "a", DestinationCIDR: "10.128.0.0/24"},
		cloudprovider.Route{Name: "outdated", TargetNode: "a", DestinationCIDR: "10.128.5.0/24"},
		cloudprovider.Route{Name: "orphaned", TargetNode: "gone", DestinationCIDR: "10.128.6.0/24"},
		cloudprovider.Route{Name: "hole", DestinationCIDR: "10.128.7.0/24", Blackhole: true},
		cloudprovider.Route{Name: "foreign", TargetNode: "vpn", DestinationCIDR: "172.16.0.0/16"},
		cloudprovider.Route{Name: "foreign-hole", DestinationCIDR: "172.17.0.0/16", Blackhole: true},
		cloudprovider.Route{Name: "default", TargetNode: "nat", DestinationCIDR: "0.0.0.0/0"},
	)
	s.start("--route-reconciliation-period=200ms")
	s.SettleValue("the list of routes", "=172.17.0.0/16 a=10.128.0.0/24 nat=0.0.0.0/0 vpn=172.16.0.0/16", s.routes)
	s.ExpectValue("the number of creates", 0, s.calls(provider.CreateRoute, "")())
	s.Await("node/a", network, routed)

	s.step("a route that somebody has deleted is made again", func(s *stage) {
		s.cloud.SetRoutes()
		s.awaitRoutes("a=10.128.0.0/24")
	})
	s.step("a route that reaches beyond the cluster's range stays", func(s *stage) {
		lab.BeyondUpstream(s.T)
		s.cloud.SetRoutes(append(s.cloud.Routes(),
			cloudprovider.Route{Name: "wider", TargetNode: "peer", DestinationCIDR: "10.128.0.0/9"},
			cloudprovider.Route{Name: "witness", TargetNode: "gone", DestinationCIDR: "10.128.6.0/24"})...)
		s.awaitCalls(2, provider.DeleteRoute, "gone")
		s.SettleValue("the list of routes", "a=10.128.0.0/24 peer=10.128.0.0/9", s.routes)
	})
}

func TestARouteToAnOldAddressIsMadeAgain(t *testing.T) {
	s := newStage(t)
	s.addNode("a")
	s.cloud.SetRoutes(cloudprovider.Route{
		Name: "old", TargetNode: "a", DestinationCIDR: "10.128.0.0/24",
		EnableNodeAddresses: true, TargetNodeAddresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "10.9.9.9"}},
	})
	// The node has its addresses before any route is looked at.
	first := s.start("--configure-cloud-routes=false")
	s.Await("node/a", addresses, "InternalIP=10.0.0.1 Hostname=a")
	s.kill(first)
	s.ExpectValue("the number of lists with routes turned off", 0, s.calls(provider.ListRoutes, "")())

	s.start()
	s.AwaitValue("the routes' targets", "[[{InternalIP 10.0.0.1} {Hostname a}]]", func() any {
		var targets [][]corev1.NodeAddress
		for _, route := range s.cloud.Routes() {
			targets = append(targets, route.TargetNodeAddresses)
		}
		return targets
	})
}

func TestARouteThatCannotBeMadeShowsOnItsNode(t *testing.T) {
	s := newStage(t)
	s.cloud.Inject(fault{Method: provider.ListRoutes, Error: "the cloud is down", Times: 1})
	lift := s.cloud.Inject(fault{Method: provider.CreateRoute, Subject: "a", Error: "the table is full"})
	s.addNode("a", initialized)
	s.addNode("b", initialized)
	s.start()
	s.Await("node/a", network, unrouted)
	s.awaitWarning("a", "FailedToCreateRoute", "the table is full")
	s.awaitEvent("a", "Warning FailedToCreateRoute route_controller")
	s.Await("node/b", network, routed)
	attempts := s.awaitCalls(2, provider.CreateRoute, "a")
	lift()
	s.Await("node/a", network, routed)
	s.ExpectValue("the list of routes", "a=10.128.0.0/24 b=10.128.1.0/24", s.routes())

	s.step("failed creates back off", func(s *stage) {
		lab.BeyondUpstream(s.T)
		s.expectPauses(firstBackOff, attempts)
	})
}

func TestRoutesAreListedLessOftenInQuietTimes(t *testing.T) {
	lab.BeyondUpstream(t)
	const period, periods = 100 * time.Millisecond, 50
	s := newStage(t)
	s.addNode("a", initialized)
	s.start("--route-reconciliation-period=" + period.String())
	s.Await("node/a", network, routed)
	before := len(s.cloud.Calls(provider.ListRoutes, ""))
	s.keepReporting("a")
	// Intervals that double fit six times into the spell, and the list that follows the create may be late.
	lab.Stays(t, periods*period, "the routes are seldom listed", func() error {
		lists := len(s.cloud.Calls(provider.ListRoutes, "")) - before
		return lab.Want(lists <= 10, "%d lists", lists)
	})
}

func TestANewNodeDoesNotWaitForThePeriod(t *testing.T) {
	lab.BeyondUpstream(t)
	s := newStage(t)
	s.addNode("a", initialized)
	s.start("--route-reconciliation-period=1h")
	s.Await("node/a", network, routed)
	s.addNode("b", initialized)
	s.Await("node/b", network, routed)
	s.ExpectValue("the list of routes", "a=10.128.0.0/24 b=10.128.1.0/24", s.routes())
	s.ExpectValue("the number of lists", 1, s.calls(provider.ListRoutes, "")())
}
