package scenarios

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cloud-provider/api"

	"github.com/minikcm/minikcm/test/cloud/provider"
	"github.com/minikcm/minikcm/test/cloud/rig"
	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

const (
	finalizer = "service.kubernetes.io/load-balancer-cleanup"

	// These are JSONPath templates.
	ingress       = "{.status.loadBalancer.ingress[*].hostname}"
	addresses     = "{range .status.addresses[*]}{.type}={.address} {end}"
	uninitialized = `{.spec.taints[?(@.key=="` + api.TaintExternalCloudProvider + `")].effect}`
	shutdown      = `{.spec.taints[?(@.key=="` + api.TaintNodeShutdown + `")].effect}`
)

// trait changes a node before it is registered.
type trait func(*corev1.Node)

// initialized makes a node one that a host has already initialized.
func initialized(node *corev1.Node) {
	node.Spec.Taints = nil
	node.Spec.ProviderID = provider.IDPrefix + node.Name
}

func untainted(node *corev1.Node) { node.Spec.Taints = nil }

func ready(status corev1.ConditionStatus) trait {
	return func(node *corev1.Node) {
		for i, condition := range node.Status.Conditions {
			if condition.Type == corev1.NodeReady {
				node.Status.Conditions[i].Status = status
			}
		}
	}
}

// silent makes a node one whose kubelet has stopped reporting.
var silent = ready(corev1.ConditionUnknown)

func podCIDRs(ranges ...string) trait {
	return func(node *corev1.Node) { node.Spec.PodCIDRs = ranges }
}

func nodeIP(address string) trait {
	return func(node *corev1.Node) { node.Annotations[api.AnnotationAlphaProvidedIPAddr] = address }
}

// addNode makes an instance and registers its node. The first of a stage has the address 10.0.0.1 and the range 10.128.0.0/24.
func (s *stage) addNode(name string, traits ...trait) *corev1.Node {
	s.T.Helper()
	s.cloud.AddInstance(name, rig.Address(s.nodes))
	return s.register(name, traits...)
}

// register makes a node, and no instance.
func (s *stage) register(name string, traits ...trait) *corev1.Node {
	s.T.Helper()
	node := rig.NewNode(name, rig.PodCIDR(s.nodes))
	s.nodes++
	for _, apply := range traits {
		apply(node)
	}
	return lab.OK(s.Client.CoreV1().Nodes().Create(s.T.Context(), node, metav1.CreateOptions{}))(s.T)
}

// addHealthy adds nodes that need nothing, so that the others are a minority.
func (s *stage) addHealthy(n int) {
	s.T.Helper()
	for i := range n {
		s.addNode(fmt.Sprint("healthy-", i), initialized)
	}
}

func (s *stage) awaitInitialized(name string) {
	s.T.Helper()
	s.Await("node/"+name, "{.spec.providerID}"+uninitialized, provider.IDPrefix+name)
}

// intact is a check that nobody has deleted these nodes.
func (s *stage) intact(nodes ...*corev1.Node) func() error {
	var checks []func() error
	for _, node := range nodes {
		checks = append(checks, func() error {
			uid := s.Read("node/"+node.Name, scene.UID)
			return lab.Want(uid == string(node.UID), "that node %s is %s", node.Name, uid)
		})
	}
	return lab.All(checks...)
}

// addLease gives a node the Lease of its kubelet, renewed just now.
func (s *stage) addLease(name string) {
	s.T.Helper()
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &name, LeaseDurationSeconds: new(int32(40)), RenewTime: new(metav1.NowMicro())},
	}
	lab.OK(s.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Create(s.T.Context(), lease, metav1.CreateOptions{}))(s.T)
}

// keepRenewing renews a node's Lease until the scenario ends.
func (s *stage) keepRenewing(name string) {
	s.addLease(name)
	s.everySecond(func(ctx context.Context) {
		patch := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, time.Now().UTC().Format(metav1.RFC3339Micro))
		_, _ = s.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	})
}

// keepReporting moves the heartbeat of a node's Ready condition until the scenario ends.
func (s *stage) keepReporting(name string) {
	s.everySecond(func(ctx context.Context) {
		patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","lastHeartbeatTime":%q}]}}`, time.Now().UTC().Format(time.RFC3339))
		_, _ = s.Client.CoreV1().Nodes().PatchStatus(ctx, name, patch)
	})
}

func (s *stage) everySecond(f func(context.Context)) {
	ctx := s.T.Context()
	go func() {
		for tick := time.Tick(time.Second); ctx.Err() == nil; <-tick {
			f(ctx)
		}
	}()
}

// addService makes a Service of type LoadBalancer on port 80.
func (s *stage) addService(name string) {
	s.T.Helper()
	lab.OK(s.Client.CoreV1().Services(s.NS).Create(s.T.Context(), rig.NewService(name), metav1.CreateOptions{}))(s.T)
}

// served is a check that a Service has the finalizer, and the address of its balancer.
func (s *stage) served(name string) func() error {
	return func() error {
		for _, balancer := range s.cloud.Balancers() {
			if balancer.Service == name {
				return s.Shows("svc/"+name, scene.Finalizers+" "+ingress, finalizer+" "+balancer.Hostname)()
			}
		}
		return fmt.Errorf("saw no balancer for %s", name)
	}
}

func (s *stage) awaitServed(names ...string) {
	s.T.Helper()
	for _, name := range names {
		s.Eventually(name+" has the finalizer and its balancer's address", s.served(name))
	}
}
