package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/cloud-provider/api"

	"github.com/minikcm/minikcm/test/cloud/rig"
	"github.com/minikcm/minikcm/test/cloud/testcloud"
	"github.com/minikcm/minikcm/test/lab"
)

// world is a cluster and its cloud.
type world struct {
	*lab.Cluster
	ctx                     context.Context
	cloud                   *testcloud.Cloud
	nodeCache, serviceCache cache.Store
}

func newWorld(ctx context.Context) *world {
	c := rig.StartCluster()
	nodes := coreinformers.NewNodeInformer(c.Client, 0, nil)
	services := coreinformers.NewServiceInformer(c.Client, metav1.NamespaceDefault, 0, nil)
	go nodes.RunWithContext(ctx)
	go services.RunWithContext(ctx)
	return &world{Cluster: c, ctx: ctx, cloud: testcloud.Start(), nodeCache: nodes.GetStore(), serviceCache: services.GetStore()}
}

func (w *world) stop() {
	w.Stop()
	w.cloud.Stop()
}

func inParallel(count int, do func(n int)) {
	const workers = 8
	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() {
			for n := worker; n < count; n += workers {
				do(n)
			}
		})
	}
	group.Wait()
}

func nodeName(n int) string { return fmt.Sprintf("worker-%04d.north.testcloud.example", n) }

// addNode registers a node with thirty images, and the labels and details of one in a managed pool.
func (w *world) addNode(n int) {
	name := nodeName(n)
	w.cloud.AddInstance(name, rig.Address(n))
	node := rig.NewNode(name, rig.PodCIDR(n))
	maps.Copy(node.Labels, map[string]string{
		"beta.kubernetes.io/os": "linux", "beta.kubernetes.io/arch": "amd64", "testcloud.example/pool": fmt.Sprint("pool-", n%10),
	})
	maps.Copy(node.Annotations, map[string]string{
		"node.alpha.kubernetes.io/ttl": "0", "csi.volume.kubernetes.io/nodeid": fmt.Sprintf(`{"disk.testcloud.example":%q}`, name),
	})
	info := &node.Status.NodeInfo
	info.MachineID = fmt.Sprintf("%032x", n)
	info.SystemUUID = fmt.Sprintf("%036x", n)
	info.BootID = fmt.Sprintf("%036d", n)
	info.KernelVersion = "6.8.0-60-generic"
	info.OSImage = "Ubuntu 24.04.2 LTS"
	info.ContainerRuntimeVersion = "containerd://2.1.3"
	must(w.Client.CoreV1().Nodes().Create(w.ctx, node, metav1.CreateOptions{FieldManager: "kubelet"}))
}

func (w *world) removeNode(n int) {
	check(w.Client.CoreV1().Nodes().Delete(w.ctx, nodeName(n), metav1.DeleteOptions{}))
	w.cloud.RemoveInstance(nodeName(n))
}

func (w *world) silence(n int) {
	w.Nodes.SetCondition(nodeName(n), corev1.NodeReady, corev1.ConditionUnknown)
}

func (w *world) reportStatus(n int) {
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","lastHeartbeatTime":%q}]}}`, time.Now().UTC().Format(time.RFC3339))
	must(w.Client.CoreV1().Nodes().PatchStatus(w.ctx, nodeName(n), patch))
}

func (w *world) addService(n int) {
	must(w.Client.CoreV1().Services(metav1.NamespaceDefault).Create(w.ctx, rig.NewService(fmt.Sprint("app-", n)), metav1.CreateOptions{}))
}

// settled is a check that exactly the nodes from first up to end are there, initialized, routed and behind each of the balancers.
func (w *world) settled(first, end, balancers int) func() error {
	var names []string
	for n := first; n < end; n++ {
		names = append(names, nodeName(n))
	}
	return func() error {
		nodes := w.nodeCache.List()
		atWork := count(nodes, func(obj any) bool { return isAtWork(obj.(*corev1.Node)) })
		routes := len(w.cloud.Routes())
		current := count(w.cloud.Balancers(), func(b testcloud.Balancer) bool { return slices.Equal(b.Backends, names) })
		served := count(w.serviceCache.List(), func(obj any) bool { return len(obj.(*corev1.Service).Status.LoadBalancer.Ingress) > 0 })
		return lab.Want(len(nodes) == len(names) && atWork == len(names) && routes == len(names) && current == balancers && served == balancers,
			"%d nodes, %d of them at work, %d routes, %d current balancers and %d Services served", len(nodes), atWork, routes, current, served)
	}
}

func isAtWork(node *corev1.Node) bool {
	tainted := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == api.TaintExternalCloudProvider })
	addressed := slices.ContainsFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP })
	routed := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeNetworkUnavailable && c.Status == corev1.ConditionFalse
	})
	return !tainted && addressed && routed
}

func count[T any](all []T, holds func(T) bool) (n int) {
	for _, item := range all {
		if holds(item) {
			n++
		}
	}
	return n
}
