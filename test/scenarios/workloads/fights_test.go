package workloads

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

const (
	relabel   = `[{"op":"add","path":"/metadata/labels/app","value":"other"}]`
	samplePod = `{apiVersion: v1, kind: Pod, metadata: {name: sample}, spec: {containers: [{name: app, image: v1}]}}`
)

// podOwners has a workload of each kind that makes pods, none of which gets ready.
func podOwners() []string {
	const selected = "parallelism: 20, completions: 20, manualSelector: true, selector: {matchLabels: {app: batch}}"
	return []string{
		workload("ReplicaSet", "web", lab.ImageManual, "replicas: 20"),
		statefulSet("db", lab.ImageManual, "replicas: 20, podManagementPolicy: Parallel"),
		daemonSet("agent", lab.ImageManual, ""),
		job("batch", lab.ImageManual, selected),
	}
}

// warnings lists the Events of a reason, by the kind of their object.
func (s space) warnings(reason string) view {
	return func() any {
		found := lab.OK(s.c.Client.CoreV1().Events(s.ns).List(s.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason}))(s.T)
		return words(found.Items, func(e corev1.Event) string { return e.InvolvedObject.Kind })
	}
}

// createsSlowly requires the manager to create no more than some of a resource during the next two seconds.
func (s space) createsSlowly(resource string, most int) {
	s.Helper()
	since := time.Now()
	lab.Stays(s.T, 2*time.Second, "few "+resource+" are created", func() error {
		creates := slices.DeleteFunc(s.c.Requests(since), func(r lab.Request) bool {
			return r.Verb != "create" || r.ObjectRef.Namespace != s.ns || r.ObjectRef.Resource != resource || r.ObjectRef.Subresource != ""
		})
		return lab.Want(len(creates) <= most, "%d creates", len(creates))
	})
}

func TestPodsThatAWebhookRelabelsDoNotPileUpBeyondUpstream(t *testing.T) {
	s := shared(t)
	s.webhook("pods", samplePod, func() string { return relabel })
	s.apply(podOwners()...)
	s.reaches("the warnings", "DaemonSet Job ReplicaSet StatefulSet", s.warnings("WriteUndone"))
	s.createsSlowly("pods", 16)
	s.reaches("the strays, one for each owner", 4, func() any { return len(living(s.pods("other"))) })
	s.is("the other warnings", "", s.warnings("FailedReconcile")())
}

func TestReplicaSetsThatAWebhookRelabelsDoNotPileUpBeyondUpstream(t *testing.T) {
	s := shared(t)
	s.webhook("replicasets", workload("ReplicaSet", "sample", "v1", ""), func() string { return relabel })
	s.apply(deployment("web", "v1", "replicas: 1"))
	s.reaches("the warnings", "Deployment", s.warnings("WriteUndone"))
	s.createsSlowly("replicasets", 4)
	s.reaches("the strays", 1, func() any { return len(s.replicaSets("other")) })
}

func TestPodsThatAreDeletedAtOnceAreReplacedSlowlyBeyondUpstream(t *testing.T) {
	s := shared(t)
	pods := s.c.Client.CoreV1().Pods(s.ns)
	changes := lab.OK(pods.Watch(t.Context(), metav1.ListOptions{}))(t)
	defer changes.Stop()
	go func() {
		for change := range changes.ResultChan() {
			if p, ok := change.Object.(*corev1.Pod); ok && change.Type == watch.Added {
				_ = pods.Delete(t.Context(), p.Name, *metav1.NewDeleteOptions(0)) // A pod that is missed only ends the fight.
			}
		}
	}()
	s.apply(workload("ReplicaSet", "web", lab.ImageManual, "replicas: 2"), statefulSet("db", lab.ImageManual, "replicas: 1"),
		daemonSet("agent", lab.ImageManual, "", onNode0))
	s.reaches("the warnings", "DaemonSet ReplicaSet StatefulSet", s.warnings("WriteUndone"))
	s.createsSlowly("pods", 20)
	changes.Stop()
	s.reaches("the pods, once they are left alone", 4, func() any { return len(living(s.pods(""))) })
}

func TestDaemonSetMadeAgainReplacesPodsOfAnotherTemplateBeyondUpstream(t *testing.T) {
	s := shared(t)
	makeAgain := func(image string) {
		scene.NextSecond()
		s.kubectl("delete", "ds/agent", "--cascade=orphan")
		s.apply(daemonSet("agent", image, "", onNode0))
		s.rolledOut("ds/agent")
	}
	s.apply(daemonSet("agent", "v1", "", onNode0))
	s.rolledOut("ds/agent")
	before := fmt.Sprint(s.podIdentities("agent")())
	makeAgain("v1")
	s.is("the pods of the same template", before, s.podIdentities("agent")())
	makeAgain("v2")
	s.reaches("the images", "v2", s.images("agent"))
}
