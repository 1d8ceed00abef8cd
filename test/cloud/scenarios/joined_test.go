package scenarios

import (
	"testing"

	"github.com/minikcm/minikcm/test/cloud/rig"
	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// onlyOurs skips a scenario about a program or a command that upstream does not have.
func onlyOurs(t *testing.T) {
	if lab.OnUpstream() {
		t.Skip("upstream's host has no such thing")
	}
}

func TestOneProcessRunsTheOrdinaryLoopsAndTheClouds(t *testing.T) {
	onlyOurs(t)
	rig.Joined.Path() // This builds it before any scenario's clock runs.
	// The ordinary loops leave too much behind for the cluster to be used again.
	s := stageOn(t, scene.Private(t))
	s.config.NodeInformer = true
	s.addNode("a", podCIDRs())
	s.keepRenewing("a")
	s.startProgram(rig.Joined, "--leader-elect=true", "--allocate-node-cidrs=true", "--cluster-cidr=10.128.0.0/12")

	s.awaitInitialized("a")
	s.Await("node/a", network, routed)
	s.ExpectValue("the list of routes", "a="+s.Read("node/a", "{.spec.podCIDR}"), s.routes())

	shop := *s
	shop.Scene = scene.Fresh(t, s.Cluster)
	shop.addService("web")
	shop.awaitServed("web")
	shop.Await("endpoints/web", "{.metadata.name}", "web")
	s.awaitBalancers("web[80]->a")
	s.Delete("ns/" + shop.NS)
	s.AwaitGone("ns/" + shop.NS)
	s.ExpectValue("the list of balancers", "", s.balancers())
}
