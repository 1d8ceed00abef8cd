package lab

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// A placement lists the nodes that a pod may be bound to.
type placement func(*corev1.Pod) []string

// StartScheduler runs the real kube-scheduler. Where there is none, the lab binds pods itself,
// by node selector, required node affinity and taints.
func (c *Cluster) StartScheduler() {
	if !hasTool("kube-scheduler") {
		c.Nodes.BindWhereFit()
		return
	}
	c.Run(Tool("kube-scheduler"), "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=500",
		"--kubeconfig="+c.Kubeconfig("scheduler.conf", c.addr, "system:kube-scheduler"))
}

// BindTo places unscheduled pods on these nodes in turn, in place of a scheduler.
func (n *Nodes) BindTo(names []string) { n.placeBy(func(*corev1.Pod) []string { return names }) }

// BindWhereFit places unscheduled pods by selector, affinity and taints, in place of a scheduler.
func (n *Nodes) BindWhereFit() {
	nodes := coreinformers.NewNodeInformer(n.client, 0, cache.Indexers{})
	go nodes.RunWithContext(n.ctx)
	n.placeBy(func(pod *corev1.Pod) (names []string) {
		for _, obj := range nodes.GetStore().List() {
			if node := obj.(*corev1.Node); fits(pod, node) {
				names = append(names, node.Name)
			}
		}
		slices.Sort(names)
		return names
	})
}

func (n *Nodes) placeBy(p placement) {
	n.placement.Store(&p)
	n.revisitPods()
}

func fits(pod *corev1.Pod, node *corev1.Node) bool {
	taints := slices.Clone(node.Spec.Taints)
	if node.Spec.Unschedulable {
		taints = append(taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	_, repelled := scheduling.FindMatchingUntoleratedTaint(klog.Background(), taints, pod.Spec.Tolerations,
		func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }, false)
	matches, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return err == nil && matches && !repelled
}

func (n *Nodes) bind(pod *corev1.Pod) error {
	place := n.placement.Load()
	if place == nil || pod.DeletionTimestamp != nil || pod.Spec.SchedulerName != corev1.DefaultSchedulerName {
		return nil
	}
	names := (*place)(pod)
	if len(names) == 0 {
		return errors.New("no node fits yet")
	}
	return n.client.CoreV1().Pods(pod.Namespace).Bind(n.ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name},
		Target:     corev1.ObjectReference{Kind: "Node", Name: names[int(n.next.Add(1))%len(names)]},
	}, metav1.CreateOptions{})
}
