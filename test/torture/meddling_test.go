package torture

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
	"github.com/minikcm/minikcm/test/torture/witness"
)

// While the kubelets are stalled, no pod starts or stops unless the user advances it.
// So an edit can fall at any point of a rollout, and at the same point in both clusters.
const (
	stallKubelets  verb = "stall kubelets"
	resumeKubelets verb = "resume kubelets"
	advancePod     verb = "advance pod"
	succeedPod     verb = "succeed pod"
	failPod        verb = "fail pod"
	relabelPod     verb = "relabel pod"
	deleteClaim    verb = "delete claim"
	backdate       verb = "backdate"
	pressNode      verb = "press node"
	giveIPv6       verb = "give pod an IPv6 address"
)

// A meddling is what a user, a kubelet or another program does to the objects that the managers keep.
type meddling func(s *side, nth int) error

var meddlings = map[verb]meddling{
	stallKubelets:  toNodes((*lab.Nodes).Silence),
	resumeKubelets: toNodes((*lab.Nodes).Revive),
	advancePod:     toPod(awaitsKubelet, (*side).advance),
	succeedPod:     toPod(started, func(s *side, p *corev1.Pod, _ int) error { return s.exit(p, 0) }),
	failPod:        toPod(started, func(s *side, p *corev1.Pod, nth int) error { return s.exit(p, []int32{1, 1, 42, -1}[nth/15%4]) }),
	backdate:       (*side).backdate,

	"delete pod": toPod(living, func(s *side, p *corev1.Pod, _ int) error {
		return s.Client.CoreV1().Pods(s.name).Delete(s.t.Context(), p.Name, metav1.DeleteOptions{})
	}),
	"evict pod":  toPod(living, func(s *side, p *corev1.Pod, _ int) error { return s.evict(p.Name) }),
	relabelPod:   patchPod(`{"metadata": {"labels": {"app": "stray"}}}`),
	"disown pod": patchPod(`{"metadata": {"ownerReferences": null}}`),
	"sicken pod": patchPod(`{"spec": {"containers": [{"name": "app", "image": "` + lab.ImageNeverReady + `"}]}}`),
	"restart pod": toPod(started, func(s *side, p *corev1.Pod, _ int) error {
		p.Status.ContainerStatuses[0].RestartCount++
		return s.report(p)
	}),
	giveIPv6: toPod(started, func(s *side, p *corev1.Pod, nth int) error {
		p.Status.PodIPs = []corev1.PodIP{{IP: p.Status.PodIP}, {IP: fmt.Sprint("2001:db8::1:", nth)}}
		return s.report(p)
	}),
	pressNode: func(s *side, nth int) error {
		condition := []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable}[nth%3]
		s.Nodes.SetCondition(s.nodes[0], condition, []corev1.ConditionStatus{corev1.ConditionTrue, corev1.ConditionFalse}[nth%2])
		return nil
	},
	"delete ReplicaSet": toNth(func(s *side, set *appsv1.ReplicaSet) error {
		return s.Client.AppsV1().ReplicaSets(s.name).Delete(s.t.Context(), set.Name, metav1.DeleteOptions{})
	}),
	deleteClaim: toNth(func(s *side, claim *corev1.PersistentVolumeClaim) error {
		return s.Client.CoreV1().PersistentVolumeClaims(s.name).Delete(s.t.Context(), claim.Name, metav1.DeleteOptions{})
	}),
	"delete slices": func(s *side, _ int) error {
		all := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName}
		return s.Client.DiscoveryV1().EndpointSlices(s.name).DeleteCollection(s.t.Context(), metav1.DeleteOptions{}, all)
	},
	"delete the namespace's own objects": func(s *side, _ int) error {
		s.lookup("configmaps", "kube-root-ca.crt").Delete(s.t, scene.Background)
		s.lookup("serviceaccounts", "default").Delete(s.t, scene.Background)
		return nil
	},
}

func toNodes(do func(*lab.Nodes, string)) meddling {
	return func(s *side, _ int) error {
		for _, name := range s.nodes {
			do(s.Nodes, name)
		}
		return nil
	}
}

// toNth is for kinds whose names are the same in both clusters.
func toNth[T witness.Object](do func(*side, T) error) meddling {
	return func(s *side, nth int) error {
		all := witness.All[T](s.view())
		if len(all) == 0 {
			return nil
		}
		return do(s, all[nth%len(all)])
	}
}

func toPod(eligible func(*corev1.Pod) bool, do func(s *side, p *corev1.Pod, nth int) error) meddling {
	return func(s *side, nth int) error {
		all := pods(s.view(), eligible)
		if len(all) == 0 {
			return nil
		}
		slices.SortStableFunc(all, func(a, b *corev1.Pod) int {
			return cmp.Or(cmp.Compare(traits(a), traits(b)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
		})
		return do(s, all[nth%len(all)].DeepCopy(), nth)
	}
}

func patchPod(patch string) meddling {
	return toPod(living, func(s *side, p *corev1.Pod, _ int) error {
		_, err := s.Client.CoreV1().Pods(s.name).Patch(s.t.Context(), p.Name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{})
		return err
	})
}

// traits are the same for a pod and its counterpart in the other cluster.
func traits(p *corev1.Pod) string {
	name, labels := p.GenerateName, p.DeepCopy().Labels
	if name == "" {
		name = p.Name
	}
	delete(labels, batchv1.ControllerUidLabel)
	delete(labels, "controller-uid")
	return fmt.Sprintf("%.20s %s on %q, %s, ready %t, living %t, %d owners, %d finalizers, %d addresses, %d restarts, %v",
		name, p.Spec.Containers[0].Image, p.Spec.NodeName, p.Status.Phase, lab.PodReady(p), living(p),
		len(p.OwnerReferences), len(p.Finalizers), len(p.Status.PodIPs), restarts(p), labels)
}

func restarts(p *corev1.Pod) (count int32) {
	for _, c := range p.Status.ContainerStatuses {
		count += c.RestartCount
	}
	return count
}

func started(p *corev1.Pod) bool { return p.Status.Phase == corev1.PodRunning }

func awaitsKubelet(p *corev1.Pod) bool {
	return p.Spec.NodeName != "" && (p.Status.Phase == corev1.PodPending || ptr.Deref(p.DeletionGracePeriodSeconds, 0) > 0)
}

// advance starts a pod, or ends one that is being deleted.
func (s *side) advance(p *corev1.Pod, _ int) error {
	if living(p) {
		s.started++
		p.Status.PodIP = fmt.Sprint("198.51.100.", s.started)
		p.Status.PodIPs = []corev1.PodIP{{IP: p.Status.PodIP}}
		lab.MarkRunning(p, !of(lab.ImageNeverReady)(p))
		return s.report(p)
	}
	if witness.Running(p) {
		if err := s.exit(p, 143); err != nil {
			return err
		}
	}
	return s.Client.CoreV1().Pods(s.name).Delete(s.t.Context(), p.Name, *metav1.NewDeleteOptions(0))
}

// exit dates the end an hour back, so that a Job has no back-off left to wait out.
func (s *side) exit(p *corev1.Pod, code int32) error {
	lab.MarkExited(p, code)
	for _, c := range p.Status.ContainerStatuses {
		c.State.Terminated.FinishedAt = metav1.NewTime(time.Now().Add(-time.Hour))
	}
	return s.report(p)
}

func (s *side) report(p *corev1.Pod) error {
	_, err := s.Client.CoreV1().Pods(s.name).UpdateStatus(s.t.Context(), p, metav1.UpdateOptions{})
	return err
}

// backdate makes the CronJob's last run so old that it has missed one, or hundreds.
// It leaves one that has Jobs alone, since minikcm would recover the time of the last run from them.
func (s *side) backdate(nth int) error {
	cron := sole[*batchv1.CronJob](s.view()).DeepCopy()
	if cron == nil || len(witness.All[*batchv1.Job](s.view())) > 0 {
		return nil
	}
	cron.Status.LastScheduleTime = ptr.To(metav1.NewTime(time.Now().AddDate(0, 0, -[]int{40, 400, 4000}[nth%3])))
	_, err := s.Client.BatchV1().CronJobs(s.name).UpdateStatus(s.t.Context(), cron, metav1.UpdateOptions{})
	return err
}

// evict asks once, where the client would wait out a budget's Retry-After ten times.
func (tr *trial) evict(name string) error {
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: tr.name}}
	return tr.Client.CoreV1().RESTClient().Post().Namespace(tr.name).Resource("pods").Name(name).SubResource("eviction").
		MaxRetries(0).Body(eviction).Do(tr.t.Context()).Error()
}
