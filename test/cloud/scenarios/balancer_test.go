package scenarios

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/minikcm/minikcm/test/cloud/provider"
	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestABalancerLivesAsLongAsItsService(t *testing.T) {
	s := newStage(t)
	s.addNode("a", initialized)
	s.Create("svc/plain", "spec: {ports: [{port: 80}]}")
	s.Create("svc/classy", "spec: {type: LoadBalancer, loadBalancerClass: example.com/other, ports: [{port: 80}]}")
	s.start("--cluster-name=shop")

	lift := s.cloud.Inject(fault{Method: provider.EnsureBalancer, Hang: true})
	s.addService("web")
	s.ExpectValue("the cluster's name", "shop", s.awaitCalls(1, provider.EnsureBalancer, "web")[0].Cluster)
	s.Expect("svc/web", scene.Finalizers+ingress, finalizer)
	lift()
	s.awaitServed("web")
	s.awaitBalancers("web[80]->a")
	s.awaitEvent("web", "Normal EnsuringLoadBalancer service-controller")
	s.awaitEvent("web", "Normal EnsuredLoadBalancer service-controller")

	s.Patch("svc/web", "spec: {type: ClusterIP}")
	s.awaitBalancers("")
	s.Await("svc/web", scene.Finalizers+ingress, "")
	s.Patch("svc/web", "spec: {type: LoadBalancer}")
	s.awaitServed("web")

	lift = s.cloud.Inject(fault{Method: provider.DeleteBalancer, Hang: true})
	s.Delete("svc/web")
	s.awaitCalls(2, provider.DeleteBalancer, "web")
	s.Expect("svc/web", scene.Finalizers, finalizer)
	lift()
	s.AwaitGone("svc/web")
	s.ExpectValue("the list of balancers", "", s.balancers())
	s.awaitEvent("web", "Normal DeletingLoadBalancer service-controller")
	s.awaitEvent("web", "Normal DeletedLoadBalancer service-controller")

	for _, other := range []string{"plain", "classy"} {
		s.ExpectValue("the number of calls for "+other, 0, s.calls("", other)())
		s.Expect("svc/"+other, scene.Finalizers+ingress, "")
	}
}

func TestABalancerIsEnsuredWhenWhatItDependsOnChanges(t *testing.T) {
	s := newStage(t)
	s.addNode("a", initialized)
	s.addService("web")
	s.start()
	s.awaitServed("web")
	for _, change := range []string{
		"metadata: {annotations: {example.com/tier: gold}}",
		"spec: {ports: [{name: http, port: 8080}]}",
		"spec: {sessionAffinity: ClientIP}",
		"spec: {loadBalancerSourceRanges: [192.0.2.0/24]}",
		"spec: {loadBalancerIP: 192.0.2.7}",
		"spec: {externalIPs: [192.0.2.8]}",
		"spec: {externalTrafficPolicy: Local}",
		"spec: {ipFamilyPolicy: RequireDualStack}",
	} {
		before := len(s.cloud.Calls(provider.EnsureBalancer, "web"))
		s.Patch("svc/web", change)
		s.AwaitValue("the number of calls after "+change, before+1, s.calls(provider.EnsureBalancer, "web"))
	}
	s.awaitBalancers("web[8080]->a")

	before := s.calls(provider.EnsureBalancer, "web")()
	s.Patch("svc/web", "metadata: {labels: {team: shop}}, spec: {selector: {app: other}}")
	s.KeepValue("the number of calls after a change of labels", before, s.calls(provider.EnsureBalancer, "web"))
}

func TestBackendsFollowTheNodes(t *testing.T) {
	const exclude = corev1.LabelNodeExcludeBalancers
	s := newStage(t)
	s.start()
	s.addService("web")
	s.awaitEvent("web", "Warning UnAvailableLoadBalancer service-controller")
	s.awaitServed("web")

	s.addNode("doomed", initialized, func(n *corev1.Node) {
		n.Spec.Taints = []corev1.Taint{{Key: "ToBeDeletedByClusterAutoscaler", Effect: corev1.TaintEffectNoSchedule}}
	})
	s.addNode("a", initialized)
	s.addNode("unready", initialized, silent)
	s.awaitBalancers("web[80]->a,unready")
	s.awaitEvent("web", "Normal UpdatedLoadBalancer service-controller")

	s.Patch("node/a", fmt.Sprintf(`metadata: {labels: {%s: ""}}`, exclude))
	s.awaitBalancers("web[80]->unready")
	s.Patch("node/a", fmt.Sprintf(`metadata: {labels: {%s: "false"}}`, exclude))
	s.awaitBalancers("web[80]->a,unready")
	s.Delete("node/unready")
	s.awaitBalancers("web[80]->a")

	s.addNode("b", untainted)
	s.awaitBalancers("web[80]->a,b")
	before := len(s.cloud.Calls(provider.UpdateBalancer, "web"))
	s.Patch("node/b", "spec: {providerID: "+provider.IDPrefix+"b}")
	s.awaitCalls(before+1, provider.UpdateBalancer, "web")

	calls := s.calls("", "web")()
	s.Nodes.SetCondition("a", corev1.NodeReady, corev1.ConditionFalse)
	s.Patch("node/b", "metadata: {labels: {team: shop}}")
	s.KeepValue("the number of calls after changes that leave the backends alone", calls, s.calls("", "web"))
}

func TestAServiceThatVanishesWithoutItsFinalizerLosesItsBalancer(t *testing.T) {
	lab.BeyondUpstream(t)
	s := newStage(t)
	s.addNode("a", initialized)
	s.addService("web")
	host := s.start()
	s.awaitServed("web")
	s.whileFrozen(host, func() {
		s.Patch("svc/web", "metadata: {finalizers: null}")
		s.Delete("svc/web")
	})
	s.awaitBalancers("")
}

func TestABalancerThatIsImplementedElsewhereIsLeftAlone(t *testing.T) {
	s := newStage(t)
	s.addNode("a", initialized)
	s.cloud.Inject(fault{Subject: "web", Error: cloudprovider.ImplementedElsewhere.Error()})
	s.addService("web")
	s.Patch("svc/web", "status: {loadBalancer: {ingress: [{hostname: other.example}]}}", "status")
	s.start()
	s.awaitCalls(1, provider.EnsureBalancer, "web")
	s.Keep("svc/web", scene.Finalizers+" "+ingress, finalizer+" other.example")
	for _, event := range s.events("web") {
		lab.Must(t, lab.Want(event.Type == corev1.EventTypeNormal, "the warning %s", event.Reason))
	}
}
