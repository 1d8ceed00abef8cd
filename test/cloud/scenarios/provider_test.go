package scenarios

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/cloud/provider"
	"github.com/minikcm/minikcm/test/cloud/testcloud"
	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestALoopIsSkippedIfTheProviderLacksItsPart(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		without                []provider.Part
		node, balancer, routes string
	}{
		"no balancers and no zones": {
			[]provider.Part{provider.LoadBalancer, provider.InstancesV2, provider.Zones}, "testcloud://a", "", "a=10.128.0.0/24",
		},
		"no routes":    {[]provider.Part{provider.Routes, provider.Instances, provider.Zones}, "testcloud://a north-a", "web[80]->a", ""},
		"no instances": {[]provider.Part{provider.InstancesV2, provider.Instances}, "NoSchedule", "web[80]->a", "a=10.128.0.0/24"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.config.Without = test.without
			s.addNode("a")
			s.addService("web")
			host := s.start()
			done := lab.All(
				running(host),
				s.Shows("node/a", "{.spec.providerID} "+scene.Label(corev1.LabelTopologyZone)+uninitialized, test.node),
				func() error { return scene.Same(s.balancers(), test.balancer) },
				func() error { return scene.Same(s.routes(), test.routes) })
			s.Eventually("the other loops have done their work", done)
			s.stays("nothing more is done", done)
		})
	}
}

func TestLoopsCanBeChosenByTheirAliases(t *testing.T) {
	s := newStage(t)
	s.addNode("a")
	s.addService("web")
	s.start("--controllers=*,-service,-node-route-controller")
	s.awaitInitialized("a")
	s.Keep("svc/web", scene.Finalizers, "")
	s.ExpectValue("the number of lists of routes", 0, s.calls(provider.ListRoutes, "")())
}

func TestAProviderGetsAClientsetAndInformers(t *testing.T) {
	s := newStage(t)
	s.config = provider.Config{Clientset: true, NodeInformer: true}
	before := s.addNode("before")
	s.start()
	s.Await("node/before", scene.Label(provider.InformerLabel), string(before.UID))
	after := s.addNode("after")
	s.Await("node/after", scene.Label(provider.InformerLabel), string(after.UID))

	s.addService("web")
	s.awaitServed("web")
	s.Expect("svc/web", scene.Annotation(provider.BalancerAnnotation), s.cloud.Calls(provider.EnsureBalancer, "web")[0].Balancer)
	s.ExpectValue("the number of calls of Initialize", 1, s.calls(provider.Initialize, "")())
	s.ExpectValue("the first call", provider.Initialize, s.cloud.Calls("", "")[0].Method)
}

func TestEachLoopWritesAsItsStockAccount(t *testing.T) {
	s := newStage(t)
	s.addNode("a")
	s.addService("web")
	s.start()
	s.awaitInitialized("a")
	s.awaitServed("web")
	s.Await("node/a", network, routed)
	const account = "system:serviceaccount:kube-system:"
	s.AwaitValue("who has written what", map[string]bool{
		account + "node-controller nodes/": true, account + "node-controller nodes/status": true,
		account + "route-controller nodes/status": true, account + "service-controller services/status": true,
	}, func() any {
		seen := map[string]bool{}
		for _, r := range s.Requests(s.began) {
			if resource := r.ObjectRef.Resource; r.IsWrite() && (resource == "nodes" || resource == "services") {
				seen[r.User.Username+" "+resource+"/"+r.ObjectRef.Subresource] = true
			}
		}
		return seen
	})
}

// The list of images and the managed fields are left out of the comparison, since a host may drop them to save memory.
func TestAProviderGetsWholeServicesAndNodes(t *testing.T) {
	s := newStage(t)
	s.config.Echo = true
	want := s.addNode("a", initialized, silent, nodeIP("10.0.0.1"))
	s.Create("svc/web", `metadata: {labels: {team: shop}, annotations: {example.com/tier: gold}}, `+
		`spec: {type: LoadBalancer, selector: {app: web}, externalTrafficPolicy: Local, ports: [{port: 80, appProtocol: http}]}`)
	service := lab.OK(s.Client.CoreV1().Services(s.NS).Get(t.Context(), "web", metav1.GetOptions{}))(t)
	s.start("--controllers=service,cloud-node-lifecycle")

	same := func(what string, want, got any) {
		t.Helper()
		if !equality.Semantic.DeepEqual(want, got) {
			t.Errorf("%s should be %+v, not %+v", what, want, got)
		}
	}
	ensured := s.awaitCalls(1, provider.EnsureBalancer, "web")[0]
	same("the Service's spec", service.Spec, ensured.Service.Spec)
	same("the Service's labels", service.Labels, ensured.Service.Labels)
	same("the Service's annotations", service.Annotations, ensured.Service.Annotations)
	want.ManagedFields = nil
	want.Status.Images = nil
	for _, call := range []testcloud.Call{ensured, s.awaitCalls(1, provider.InstanceExists, "a")[0]} {
		got := call.Nodes[0]
		got.ManagedFields = nil
		got.Status.Images = nil
		same("the node's metadata in "+string(call.Method), want.ObjectMeta, got.ObjectMeta)
		same("the node's spec in "+string(call.Method), want.Spec, got.Spec)
		same("the node's status in "+string(call.Method), want.Status, got.Status)
	}
}

func TestAPanicInTheProviderFailsOnePass(t *testing.T) {
	lab.BeyondUpstream(t)
	s := newStage(t)
	methods := []provider.Method{
		provider.InstanceMetadata, provider.InstanceExists, provider.InstanceShutdown, provider.ListRoutes, provider.CreateRoute,
		provider.DeleteRoute, provider.EnsureBalancer, provider.UpdateBalancer, provider.DeleteBalancer,
	}
	for _, method := range methods {
		s.cloud.Inject(fault{Method: method, Panic: true, Times: 1})
	}
	s.addNode("a")
	s.addNode("stopped", initialized, silent)
	s.cloud.EditInstance("stopped", func(i *testcloud.Instance) { i.Shutdown = true })
	s.addService("web")
	s.addService("brief")
	host := s.start()
	s.awaitCalls(1, "", "")
	s.stays("the host runs", running(host))

	s.awaitInitialized("a")
	s.awaitServed("web", "brief")
	s.Delete("svc/brief")
	s.Await("node/stopped", shutdown, "NoSchedule")
	s.awaitRoutes("a=10.128.0.0/24 stopped=10.128.1.0/24")
	s.Delete("node/stopped")
	s.awaitBalancers("web[80]->a")
	s.awaitRoutes("a=10.128.0.0/24")
	lab.Must(t, running(host)())
	for _, method := range methods {
		s.awaitCalls(1, method, "")
	}
}

// callTimeout is the flag that gives up a call, or none for upstream's host, which has no such limit.
func callTimeout() []string {
	if lab.OnUpstream() {
		return nil
	}
	return []string{"--cloud-call-timeout=2s"}
}

func TestACallThatHangsIsGivenUp(t *testing.T) {
	lab.BeyondUpstream(t)
	s := newStage(t)
	for _, method := range []provider.Method{
		provider.InstanceMetadata, provider.InstanceExists, provider.ListRoutes, provider.CreateRoute, provider.EnsureBalancer,
	} {
		s.cloud.Inject(fault{Method: method, Hang: true, Times: 1})
	}
	s.addNode("a", silent)
	s.cloud.EditInstance("a", func(i *testcloud.Instance) { i.Shutdown = true })
	s.addService("web")
	s.start(callTimeout()...)
	s.awaitInitialized("a")
	s.awaitServed("web")
	s.Await("node/a", shutdown, "NoSchedule")
	s.awaitRoutes("a=10.128.0.0/24")
	s.AwaitWarning("web", "SyncLoadBalancerFailed")
}

func TestACallThatIgnoresItsDeadlineHoldsOnlyItsOwnService(t *testing.T) {
	lab.BeyondUpstream(t)
	s := newStage(t)
	s.config.IgnoreContext = true
	lift := s.cloud.Inject(fault{Method: provider.EnsureBalancer, Subject: "stuck", Hang: true})
	s.addNode("a", initialized)
	s.addService("stuck")
	s.start(callTimeout()...)
	s.AwaitWarning("stuck", "SyncLoadBalancerFailed")

	s.Delete("svc/stuck")
	s.addService("web")
	s.awaitServed("web")
	s.Keep("svc/stuck", scene.Finalizers, finalizer)
	s.ExpectValue("the number of calls for the stuck Service", 1, s.calls("", "stuck")())

	// The abandoned call now makes its balancer after all.
	lift()
	s.AwaitGone("svc/stuck")
	s.ExpectValue("the list of balancers", "web[80]->a", s.balancers())
}
