package scenarios

import (
	"context"
	"fmt"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/cloud/provider"
	"github.com/minikcm/minikcm/test/cloud/rig"
	"github.com/minikcm/minikcm/test/cloud/testcloud"
	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

// secondLook is a little less than the pause before a host asks again about an instance that does not exist.
const secondLook = 29 * time.Second

func TestANodeIsTaintedWhileItsInstanceIsShutDown(t *testing.T) {
	onBothInterfaces(t, func(s *stage) {
		s.addNode("a", initialized)
		s.addNode("b", initialized)
		s.cloud.EditInstance("a", func(i *testcloud.Instance) { i.Shutdown = true })
		s.start()
		s.Nodes.SetCondition("a", corev1.NodeReady, corev1.ConditionUnknown)
		s.Await("node/a", shutdown, "NoSchedule")

		s.cloud.EditInstance("a", func(i *testcloud.Instance) { i.Shutdown = false })
		s.Nodes.SetCondition("a", corev1.NodeReady, corev1.ConditionTrue)
		s.Await("node/a", shutdown, "")
		s.ExpectValue("the number of questions about the ready node", 0, s.calls(provider.InstanceExists, "b")())
	})
}

func TestANodeGoesWithItsInstance(t *testing.T) {
	onBothInterfaces(t, func(s *stage) {
		s.cloud.Inject(fault{Subject: "unknowable", Error: "the cloud is down"})
		s.addHealthy(3)
		spared := []*corev1.Node{
			s.addNode("unreachable", initialized, silent), s.register("unknowable", initialized, silent), s.register("ready", initialized),
		}
		s.register("never-initialized", silent)
		s.addNode("lost", initialized)
		s.start()

		s.cloud.RemoveInstance("lost")
		s.Nodes.SetCondition("lost", corev1.NodeReady, corev1.ConditionUnknown)
		s.AwaitGone("node/lost")
		s.AwaitGone("node/never-initialized")
		s.awaitEvent("lost", "Normal DeletingNode cloud-node-lifecycle-controller")
		s.stays("the other nodes are there", s.intact(spared...))
		s.Expect("node/unreachable", shutdown, "")
	})
}

// letHostsReadHeartbeats grants what stock RBAC does not, until the scenario ends.
func (s *stage) letHostsReadHeartbeats() {
	const name, nodeController = "read-heartbeats", "system:serviceaccount:kube-system:node-controller"
	leases := s.In(corev1.NamespaceNodeLease)
	leases.Do("create", "role", name, "--verb=get", "--resource=leases")
	leases.Do("create", "rolebinding", name, "--role="+name, "--user="+rig.User, "--user="+nodeController)
	allowed := func() any {
		review, err := s.Client.AuthorizationV1().SubjectAccessReviews().Create(context.Background(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: rig.User, ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: "get", Group: "coordination.k8s.io", Resource: "leases", Namespace: corev1.NamespaceNodeLease,
			}},
		}, metav1.CreateOptions{})
		return lab.OK(review, err)(s.T).Status.Allowed
	}
	s.AwaitValue("the right to read Leases", true, allowed)
	s.T.Cleanup(func() {
		leases.Do("delete", "role,rolebinding", name)
		s.AwaitValue("the right to read Leases", false, allowed)
	})
}

// The steps share one host, since each has to outlast the pause before the second look.
func TestOneDoesNotExistDeletesNoLivingNode(t *testing.T) {
	lab.BeyondUpstream(t)
	s := newStage(t)
	s.letHostsReadHeartbeats()
	s.addHealthy(8)
	s.cloud.Inject(fault{Method: provider.InstanceExists, Subject: "overlooked", Nil: true, Times: 1})
	overlooked := s.addNode("overlooked", initialized, silent)
	renewing := s.register("renewing", initialized, silent)
	s.keepRenewing("renewing")
	reporting := s.register("reporting", initialized, ready(corev1.ConditionFalse))
	s.keepReporting("reporting")
	outsider := s.register("outsider", untainted, silent)
	s.register("lost", initialized, silent)
	s.addLease("lost")
	s.start()

	s.step("a node that is really gone is deleted after a second look", func(s *stage) {
		s.AwaitGone("node/lost")
		asked := s.cloud.Calls(provider.InstanceExists, "lost")
		if len(asked) < 2 {
			s.T.Fatalf("the cloud was asked %d times", len(asked))
		}
		s.expectPauses(secondLook, []testcloud.Call{asked[0], asked[len(asked)-1]})
		s.awaitEvent("lost", "Warning InstanceNotFound cloud-node-lifecycle-controller")
	})
	s.step("the cloud was wrong once", func(s *stage) {
		lab.Must(s.T, s.intact(overlooked)())
		s.awaitCalls(2, provider.InstanceExists, "overlooked")
		s.stays("the node is there", s.intact(overlooked))
	})
	for name, node := range map[string]*corev1.Node{
		"the Lease is renewed": renewing, "the Ready condition has heartbeats": reporting, "the node is outside the cloud": outsider,
	} {
		s.step(name, func(s *stage) {
			lab.Must(s.T, s.intact(node)())
			s.awaitEvent(node.Name, "Warning NodeKept cloud-node-lifecycle-controller")
			lab.Must(s.T, s.intact(node)())
		})
	}
}

func TestOnStockRightsANodeThatRenewsItsLeaseStays(t *testing.T) {
	lab.BeyondUpstream(t)
	s := newStage(t)
	s.addHealthy(2)
	unwell := s.register("unwell", initialized, ready(corev1.ConditionFalse))
	s.keepRenewing("unwell")
	s.register("lost", initialized, silent)
	s.start()
	s.AwaitGone("node/lost")
	s.stays("the node is there", s.intact(unwell))
	s.AwaitWarning("unwell", "NodeKept")
}

func TestNoNodeIsDeletedWhileMostSeemGone(t *testing.T) {
	lab.BeyondUpstream(t)
	s := newStage(t)
	s.addHealthy(1)
	lift := s.cloud.Inject(fault{Method: provider.InstanceExists, Nil: true})
	nodes := []*corev1.Node{s.addNode("a", initialized, silent), s.addNode("b", initialized, silent), s.register("lost", initialized, silent)}
	s.start()
	for _, node := range nodes {
		s.awaitCalls(1, provider.InstanceExists, node.Name)
	}
	s.stays("the nodes are there", s.intact(nodes...))
	for _, node := range nodes {
		s.AwaitWarning(node.Name, "NodeKept")
	}
	s.stays("the nodes are there", s.intact(nodes...))

	s.step("the one that is gone is deleted once the cloud sees the others", func(s *stage) {
		lab.Slow(s.T)
		lift()
		lab.Within(s.T, 3*lab.Patience, "the lost node is deleted", s.Absent("node/lost"))
		lab.Must(s.T, s.intact(nodes[:2]...)())
	})
}

func TestDeletionsOfNodesAreRationed(t *testing.T) {
	lab.BeyondUpstream(t)
	const atOnce, lost, thenEvery = 10, 12, 5 * time.Second
	s := newStage(t)
	s.addHealthy(lost + 1)
	for i := range lost {
		s.register(fmt.Sprint("lost-", i), initialized, silent)
	}
	s.start("--configure-cloud-routes=false")
	var deletions []lab.Request
	lab.Within(t, 2*lab.Patience, "the lost nodes are deleted", func() error {
		deletions = scene.Where(s.Requests(s.began), func(r lab.Request) bool {
			return r.Verb == "delete" && r.ObjectRef.Resource == "nodes" && r.ResponseStatus.Code == 200
		})
		return lab.Want(len(deletions) == lost, "%d deletions", len(deletions))
	})
	// One interval is allowed for the time that the first deletion took to arrive.
	if took := deletions[lost-1].StageTimestamp.Sub(deletions[0].StageTimestamp); took < (lost-atOnce-1)*thenEvery {
		t.Errorf("%d nodes were deleted within %v", lost, took)
	}
}

func TestANodeThatTakesALostOnesNameStays(t *testing.T) {
	lab.BeyondUpstream(t)
	s := newStage(t)
	s.addHealthy(2)
	s.register("a", initialized, silent)

	// The node is replaced while the answer that condemns it is on its way.
	answers, arrived := 2, make(chan struct{})
	if lab.OnUpstream() {
		answers = 1
	}
	replaced, release := context.WithCancel(t.Context())
	defer release()
	s.cloud.AfterEach(func(call testcloud.Call) {
		if call.Method == provider.InstanceExists && len(s.cloud.Calls(provider.InstanceExists, "a")) == answers && replaced.Err() == nil {
			close(arrived)
			<-replaced.Done()
		}
	})
	s.start()
	s.Eventually("the cloud has given its last answer", func() error { return lab.Want(isClosed(arrived), "no such call") })
	s.Delete("node/a")
	successor := s.addNode("a", initialized)
	release()
	s.stays("the new node is there", s.intact(successor))
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
