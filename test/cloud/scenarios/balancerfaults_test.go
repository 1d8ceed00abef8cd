package scenarios

import (
	"testing"
	"time"

	"github.com/minikcm/minikcm/test/cloud/provider"
	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestFailedCallsForABalancerAreRetried(t *testing.T) {
	s := newStage(t)
	s.addNode("a", initialized)
	s.addService("undeletable")
	s.start()
	s.awaitServed("undeletable")

	// The waits of all these pass together.
	s.cloud.Inject(fault{Method: provider.DeleteBalancer, Error: "it is still in use", Times: 1})
	s.cloud.Inject(fault{Method: provider.EnsureBalancer, Subject: "blank", Nil: true, Times: 1})
	s.cloud.Inject(fault{Method: provider.EnsureBalancer, Subject: "refused", Error: "the quota is used up", Times: 1})
	s.cloud.Inject(fault{Method: provider.EnsureBalancer, Subject: "pending", Error: "wait", RetryAfter: 300 * time.Millisecond, Times: 8})
	s.Delete("svc/undeletable")
	for _, name := range []string{"blank", "refused", "pending"} {
		s.addService(name)
	}

	s.step("an error backs off", func(s *stage) {
		s.awaitWarning("refused", "SyncLoadBalancerFailed", "the quota is used up")
		s.awaitEvent("refused", "Warning SyncLoadBalancerFailed service-controller")
		s.awaitServed("refused")
		s.expectPauses(firstBackOff, s.cloud.Calls(provider.EnsureBalancer, "refused")[:2])
	})
	s.step("a nil status is an error", func(s *stage) {
		s.AwaitWarning("blank", "SyncLoadBalancerFailed")
		s.awaitServed("blank")
	})
	s.step("a RetryError sets the wait", func(s *stage) {
		// Eight waits that doubled would take far longer than a scenario waits.
		s.awaitServed("pending")
		s.expectPauses(300*time.Millisecond, s.cloud.Calls(provider.EnsureBalancer, "pending")[:9])
	})
	s.step("a failed deletion keeps the Service", func(s *stage) {
		s.AwaitGone("svc/undeletable")
		s.ExpectValue("the list of balancers", "blank[80]->a pending[80]->a refused[80]->a", s.balancers())
		s.awaitWarning("undeletable", "SyncLoadBalancerFailed", "it is still in use")
	})
	s.step("a failed update is made up for", func(s *stage) {
		s.cloud.Inject(fault{Method: provider.UpdateBalancer, Subject: "refused", Error: "it is busy", Times: 1})
		s.addNode("b", initialized)
		s.awaitEvent("refused", "Warning UpdateLoadBalancerFailed service-controller")
		s.awaitBalancers("blank[80]->a,b pending[80]->a,b refused[80]->a,b")
	})
}

func TestAnEditOrADeletionEndsTheWait(t *testing.T) {
	s := newStage(t)
	s.addNode("a", initialized)
	s.start()
	for _, name := range []string{"edited", "deleted"} {
		s.cloud.Inject(fault{Method: provider.EnsureBalancer, Subject: name, Error: "come back later", RetryAfter: time.Hour, Times: 1})
		s.addService(name)
		s.awaitCalls(1, provider.EnsureBalancer, name)
	}
	s.KeepValue("the list of balancers", "", s.balancers)
	s.Patch("svc/edited", "spec: {ports: [{name: http, port: 81}]}")
	s.Delete("svc/deleted")
	s.AwaitGone("svc/deleted")
	s.awaitBalancers("edited[81]->a")
}

func TestAnUpdateNeverBringsADeletedBalancerBack(t *testing.T) {
	lab.BeyondUpstream(t)
	s := newStage(t)
	s.addNode("a", initialized)
	s.addService("web")
	s.start()
	s.awaitServed("web")

	lift := s.cloud.Inject(fault{Method: provider.UpdateBalancer, Hang: true})
	before := len(s.cloud.Calls(provider.UpdateBalancer, "web"))
	s.addNode("b", initialized)
	s.awaitCalls(before+1, provider.UpdateBalancer, "web")
	s.Delete("svc/web")
	// A host that deletes beside the update has the time to do so. One that waits for the update is right too.
	_ = lab.Poll(lab.Quiet, s.Absent("svc/web"))
	lift()
	s.AwaitGone("svc/web")
	s.KeepValue("the list of balancers", "", s.balancers)
}

func TestOneSlowBalancerDelaysNoOther(t *testing.T) {
	lab.BeyondUpstream(t)
	s := newStage(t)
	s.addNode("a", initialized)
	s.start()
	for _, name := range []string{"one", "slow", "two"} {
		s.addService(name)
		s.awaitServed(name)
	}

	lift := s.cloud.Inject(fault{Subject: "slow", Hang: true})
	before := len(s.cloud.Calls("", "slow"))
	s.addNode("b", initialized)
	s.awaitCalls(before+1, "", "slow")
	s.addNode("c", initialized)
	s.Delete("node/a")
	s.step("the others follow the nodes", func(s *stage) { s.awaitBalancers("one[80]->b,c slow[80]->a two[80]->b,c") })
	lift()
	s.step("the slow one catches up", func(s *stage) { s.awaitBalancers("one[80]->b,c slow[80]->b,c two[80]->b,c") })

	s.step("a new Service is served", func(s *stage) {
		s.cloud.Inject(fault{Subject: "stuck", Hang: true})
		s.addService("stuck")
		s.awaitCalls(1, provider.EnsureBalancer, "stuck")
		s.addService("three")
		s.awaitServed("three")
	})
}

func TestNodesThatChangeDuringASlowCallAreNotMissed(t *testing.T) {
	lab.BeyondUpstream(t)
	s := newStage(t)
	s.addNode("a", initialized)
	s.cloud.Inject(fault{Method: provider.EnsureBalancer, Delay: 2 * time.Second, Times: 1})
	s.addService("web")
	s.start()
	s.awaitCalls(1, provider.EnsureBalancer, "web")
	s.addNode("b", initialized)
	s.Delete("node/a")
	s.awaitServed("web")
	s.SettleValue("the list of balancers", "web[80]->b", s.balancers)
}

func TestATerminatingServiceGetsNoFinalizerAndNoBalancer(t *testing.T) {
	lab.BeyondUpstream(t)
	s := newStage(t)
	s.addNode("a", initialized)
	s.Create("svc/going", "metadata: {"+scene.Pinned+"}, spec: {type: LoadBalancer, ports: [{port: 80}]}")
	s.Delete("svc/going")
	s.start()
	s.addService("witness")
	s.awaitServed("witness")
	s.KeepValue("the number of writes to the Service", 0, s.writes("services", "going"))
	s.ExpectValue("the list of balancers", "witness[80]->a", s.balancers())
}

func TestAHalfMadeBalancerIsDeleted(t *testing.T) {
	lab.BeyondUpstream(t)
	s := newStage(t)
	s.addNode("a", initialized)
	s.cloud.Inject(fault{Method: provider.EnsureBalancer, HalfMade: true})
	s.addService("web")
	s.start()
	s.AwaitWarning("web", "SyncLoadBalancerFailed")
	s.ExpectValue("the list of balancers", "web[80]->a", s.balancers())
	s.Delete("svc/web")
	s.AwaitGone("svc/web")
	s.ExpectValue("the list of balancers", "", s.balancers())
}
