package inspect

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/runtime/host"
	"github.com/minikcm/minikcm/loop/meta"
)

// reportsOfOthers adds what others have said and a dry run cannot find out: the scheduler's and the kubelet's word
// on a pod, and the latest warning about an object that is stuck, such as admission's answer to a create.
func (c *Cluster) reportsOfOthers(ctx context.Context, ref meta.Ref, notes []host.Note) (reasons []Reason) {
	if ref.API.GroupResource().String() == "pods" {
		pod, err := kube.Exchange[corev1.Pod](ctx, c.reader, http.MethodGet, targetOf(ref), nil)
		if err != nil {
			return []Reason{{Text: fmt.Sprintf("cannot read the pod: %v", err)}}
		}
		reasons = podReasons(pod)
	}
	if len(reasons) > 0 || !slices.ContainsFunc(notes, func(n host.Note) bool { return n.Stuck }) {
		return reasons
	}
	warning, err := c.latestWarning(ctx, ref)
	switch {
	case err != nil:
		return []Reason{{Text: fmt.Sprintf("cannot read its events: %v", err)}}
	case warning == nil || slices.ContainsFunc(notes, func(n host.Note) bool {
		return n.Warning == warning.Reason || strings.Contains(n.Text, strings.TrimPrefix(warning.Message, "Error creating: "))
	}):
		return nil
	}
	return []Reason{{Text: fmt.Sprintf("the latest warning, %s: %s: %s", when(lastSeen(warning), c.Clock.Now()), warning.Reason, warning.Message)}}
}

func lastSeen(e *corev1.Event) time.Time {
	return cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time)
}

func (c *Cluster) latestWarning(ctx context.Context, ref meta.Ref) (latest *corev1.Event, err error) {
	about := fields.Set{"involvedObject.kind": ref.API.Kind, "involvedObject.name": ref.Name, "type": corev1.EventTypeWarning}
	selection := kube.Selection{API: kube.Events, Namespace: cmp.Or(ref.Namespace, metav1.NamespaceDefault), Fields: about.AsSelector().String()}
	_, err = c.reader.List(ctx, selection, 0, func(raw kube.Raw) error {
		event := &corev1.Event{}
		err := raw.Into(event)
		if latest == nil || !lastSeen(event).Before(lastSeen(latest)) {
			latest = event
		}
		return err
	})
	return latest, err
}

func podReasons(pod *corev1.Pod) (reasons []Reason) {
	add := func(advice string, parts ...string) {
		text := strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ": ")
		reasons = append(reasons, Reason{Text: text, Advice: advice, Stuck: true})
	}
	describe := fmt.Sprintf("kubectl describe pod %s -n %s", pod.Name, pod.Namespace)
	condition := func(kind corev1.PodConditionType) corev1.PodCondition {
		i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
		if i < 0 {
			return corev1.PodCondition{}
		}
		return pod.Status.Conditions[i]
	}
	switch scheduled, ready := condition(corev1.PodScheduled), condition(corev1.PodReady); {
	case pod.DeletionTimestamp != nil, pod.Status.Phase == corev1.PodSucceeded, ready.Status == corev1.ConditionTrue:
	case pod.Status.Phase == corev1.PodFailed:
		add(describe, "it has failed", pod.Status.Reason, pod.Status.Message)
	case pod.Spec.NodeName == "" && scheduled.Reason == "":
		add("check that the scheduler "+pod.Spec.SchedulerName+" is running", "no scheduler has looked at it")
	case pod.Spec.NodeName == "":
		add("make room on a node, or relax what the pod asks for", "it is not scheduled", scheduled.Reason, scheduled.Message)
	default:
		for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			logs := fmt.Sprintf("kubectl logs %s -n %s -c %s", pod.Name, pod.Namespace, c.Name)
			if waiting := c.State.Waiting; waiting != nil && c.RestartCount > 0 {
				add(logs+" --previous", "the container "+c.Name+" keeps ending", waiting.Reason, waiting.Message)
			} else if waiting != nil && waiting.Reason != "PodInitializing" {
				add(describe, "the container "+c.Name+" has not started", waiting.Reason, waiting.Message)
			} else if c.State.Running != nil && !c.Ready {
				add("check its readiness probe, and "+logs, "the container "+c.Name+" runs but is not ready")
			}
		}
		if len(reasons) == 0 {
			add(describe, "it is not ready on the node "+pod.Spec.NodeName, ready.Reason, ready.Message)
		}
	}
	return reasons
}
