package lab

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
)

// A pod's first image decides what its simulated kubelet does with it.
// Any other image runs and becomes ready. "lab/exit:N" ends with exit code N.
const (
	ImageNeverReady = "lab/never-ready" // runs, is never ready
	ImageRejected   = "lab/rejected"    // refused by the kubelet: Failed at once
	ImageManual     = "lab/manual"      // the test writes its status; the kubelet only finishes its deletion
	// HoldAnnotation on a pod keeps the kubelet from finishing its deletion.
	HoldAnnotation = "lab/hold"
)

// Nodes simulates kubelets: heartbeats, pod status and graceful deletion.
// The addresses it reports are data only: nothing connects to them.
type Nodes struct {
	Pods      cache.SharedIndexInformer
	Heartbeat time.Duration // set before the first Add

	ctx       context.Context
	client    kubernetes.Interface
	queue     workqueue.TypedRateLimitingInterface[string]
	alive     sync.Map // node name -> bool
	start     sync.Once
	podIPs    atomic.Uint32
	placement atomic.Pointer[placement]
	next      atomic.Uint32
}

func newNodes(ctx context.Context, client kubernetes.Interface) *Nodes {
	return &Nodes{
		ctx: ctx, client: client, Heartbeat: time.Second,
		Pods:  coreinformers.NewPodInformer(client, "", 0, cache.Indexers{}),
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](20*time.Millisecond, time.Second)),
	}
}

// Add registers a ready node that keeps up its heartbeat.
func (n *Nodes) Add(name string, labels map[string]string) {
	n.start.Do(n.run)
	all := map[string]string{"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
	maps.Copy(all, labels)
	node := must(n.client.CoreV1().Nodes().Create(n.ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: all}, Status: NodeStatus(name),
	}, metav1.CreateOptions{}))
	must(n.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Create(n.ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: name, UID: node.UID}}},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &name, LeaseDurationSeconds: ptr.To[int32](40), RenewTime: ptr.To(metav1.NowMicro())},
	}, metav1.CreateOptions{}))
	n.alive.Store(name, true)
	n.revisitPods()
	go func() {
		for tick := time.Tick(n.Heartbeat); n.ctx.Err() == nil; <-tick {
			if n.isAlive(name) {
				patch := fmt.Sprintf(`{"spec":{"renewTime":%q}}`, time.Now().UTC().Format(metav1.RFC3339Micro))
				_, _ = n.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Patch(n.ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
			}
		}
	}()
}

// AddThree registers node-0 to node-2, in the zones zone-0 to zone-2.
func (n *Nodes) AddThree() {
	for i := range 3 {
		n.Add(fmt.Sprint("node-", i), map[string]string{corev1.LabelTopologyZone: fmt.Sprint("zone-", i)})
	}
}

// Silence stops a node's kubelet, as a power cut would.
func (n *Nodes) Silence(name string) { n.alive.Store(name, false) }

// Revive brings a silenced kubelet back.
func (n *Nodes) Revive(name string) {
	n.alive.Store(name, true)
	for _, t := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		n.SetCondition(name, t, corev1.ConditionFalse)
	}
	n.SetCondition(name, corev1.NodeReady, corev1.ConditionTrue)
	n.revisitPods()
}

func (n *Nodes) revisitPods() {
	for _, key := range n.Pods.GetStore().ListKeys() {
		n.queue.Add(key)
	}
}

// SetCondition reports a node condition as its kubelet would.
func (n *Nodes) SetCondition(name string, t corev1.NodeConditionType, status corev1.ConditionStatus) {
	now := time.Now().UTC().Format(time.RFC3339)
	must(n.client.CoreV1().Nodes().PatchStatus(n.ctx, name, fmt.Appendf(nil,
		`{"status":{"conditions":[{"type":%q,"status":%q,"reason":"Kubelet","message":"","lastHeartbeatTime":%q,"lastTransitionTime":%q}]}}`, t, status, now, now)))
}

func (n *Nodes) isAlive(name string) bool {
	alive, known := n.alive.Load(name)
	return known && alive.(bool)
}

func (n *Nodes) run() {
	enqueue := func(obj any) { n.queue.Add(cache.MetaObjectToName(obj.(*corev1.Pod)).String()) }
	must(n.Pods.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, obj any) { enqueue(obj) }}))
	go n.Pods.RunWithContext(n.ctx)
	context.AfterFunc(n.ctx, n.queue.ShutDown)
	for range 16 {
		go func() {
			for key, stop := n.queue.Get(); !stop; key, stop = n.queue.Get() {
				if obj, ok, _ := n.Pods.GetStore().GetByKey(key); !ok {
					n.queue.Forget(key)
				} else if err := n.sync(obj.(*corev1.Pod)); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
					n.queue.AddRateLimited(key)
				}
				n.queue.Done(key)
			}
		}()
	}
}

func (n *Nodes) sync(pod *corev1.Pod) error {
	pods := n.client.CoreV1().Pods(pod.Namespace)
	if pod.Spec.NodeName == "" {
		return n.bind(pod)
	}
	if !n.isAlive(pod.Spec.NodeName) {
		return nil
	}
	image := pod.Spec.Containers[0].Image
	code, exits := strings.CutPrefix(image, "lab/exit:")
	ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	pod = pod.DeepCopy()
	switch {
	case pod.DeletionTimestamp != nil && pod.Annotations[HoldAnnotation] != "":
		return nil
	case pod.DeletionTimestamp != nil && ended:
		return pods.Delete(n.ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](0), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	case pod.DeletionTimestamp != nil:
		MarkExited(pod, 143)
	case ended, image == ImageManual:
		return nil
	case image == ImageRejected:
		pod.Status.Phase, pod.Status.Reason, pod.Status.Message = corev1.PodFailed, "OutOfcpu", "Pod was rejected: not enough cpu"
	case exits:
		MarkExited(pod, int32(must(strconv.Atoi(code))))
	case pod.Status.Phase == corev1.PodRunning && PodReady(pod) == (image != ImageNeverReady):
		return nil
	default:
		if pod.Status.PodIP == "" {
			i := n.podIPs.Add(1)
			pod.Status.PodIP = fmt.Sprintf("10.%d.%d.%d", 128+i>>16, i>>8&255, i&255)
			pod.Status.PodIPs = []corev1.PodIP{{IP: pod.Status.PodIP}}
		}
		MarkRunning(pod, image != ImageNeverReady)
	}
	_, err := pods.UpdateStatus(n.ctx, pod, metav1.UpdateOptions{FieldManager: "kubelet"})
	return err
}
