package scenarios

import (
	"fmt"
	"slices"
	"testing"

	"github.com/minikcm/minikcm/test/cloud/provider"
	"github.com/minikcm/minikcm/test/cloud/rig"
	"github.com/minikcm/minikcm/test/cloud/testcloud"
	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// identities is a view of what tells a balancer or a route from one that has replaced it.
func (s *stage) identities() any {
	return fmt.Sprint(scene.Words(s.cloud.Balancers(), func(b testcloud.Balancer) string { return b.Hostname }), s.cloud.Routes())
}

func TestTakeoverFromUpstreamAndBackReplacesNothing(t *testing.T) {
	rig.Upstream.Path() // This builds it before any scenario's clock runs.
	s := newStage(t)
	s.addNode("a")
	s.addNode("b", podCIDRs("10.128.1.0/24", "fd00:128:0:1::/64"))
	s.addService("web")
	s.addService("old")
	host := s.startProgram(rig.Upstream, electing...)
	s.awaitServed("web", "old")
	for _, node := range []string{"node/a", "node/b"} {
		s.Await(node, network, routed)
		s.Await(node, `{.status.addresses[0].type}`, "InternalIP")
	}

	for _, next := range []struct {
		program        rig.Program
		deletes, makes string
	}{{rig.Subject(), "old", "new"}, {rig.Upstream, "new", "newer"}} {
		successor := s.startProgram(next.program, electing...)
		s.kill(host)
		host = successor
		versions := func() any {
			return fmt.Sprint(s.ReadEach("node", "", "{.metadata.resourceVersion}"), s.ReadEach("svc", "", "{.metadata.resourceVersion}"))
		}
		identities, before := s.identities(), versions()
		called := func(method provider.Method, subject string) func() error {
			return func() error {
				found := slices.ContainsFunc(s.cloud.Calls(method, subject), func(c testcloud.Call) bool { return c.Caller == host.Caller })
				return lab.Want(found, "no %s by %s", method, host.Caller)
			}
		}
		s.Eventually("the successor has looked at the balancers and routes",
			lab.All(called(provider.EnsureBalancer, "web"), called(provider.EnsureBalancer, next.deletes), called(provider.ListRoutes, "")))
		s.KeepValue("the balancers' and routes' identities", identities, s.identities)
		s.ExpectValue("the nodes' and Services' resource versions", before, versions())
		for _, method := range []provider.Method{provider.CreateRoute, provider.DeleteRoute, provider.DeleteBalancer} {
			if called(method, "")() == nil {
				t.Errorf("%s has called %s", host.Caller, method)
			}
		}

		s.Delete("svc/" + next.deletes)
		s.addService(next.makes)
		s.AwaitGone("svc/" + next.deletes)
		s.awaitServed(next.makes)
		s.awaitBalancers(next.makes + "[80]->a,b web[80]->a,b")
	}
}
