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
		scene.Workload("ReplicaSet", "web", lab.ImageManual, "replicas: 20"),
		scene.StatefulSet("db", lab.ImageManual, "replicas: 20, podManagementPolicy: Parallel"),
		scene.DaemonSet("agent", lab.ImageManual, ""),
		scene.Job("batch", lab.ImageManual, selected),
	}
}

// warnings lists the Events of a reason, by the kind of their object.
func warnings(s scene.Scene, reason string) scene.View {
	return func() any {
		found := lab.OK(s.Client.CoreV1().Events(s.NS).List(s.T.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason}))(s.T)
		return scene.Words(found.Items, func(e corev1.Event) string { return e.InvolvedObject.Kind })
	}
}

// createsSlowly requires the manager to create no more than some of a resource during the next two seconds.
func createsSlowly(s scene.Scene, resource string, most int) {
	s.T.Helper()
	since := time.Now()
	lab.Stays(s.T, 2*time.Second, "few "+resource+" are created", func() error {
		creates := slices.DeleteFunc(s.Requests(since), func(r lab.Request) bool {
			return r.Verb != "create" || r.ObjectRef.Namespace != s.NS || r.ObjectRef.Resource != resource || r.ObjectRef.Subresource != ""
		})
		return lab.Want(len(creates) <= most, "%d creates", len(creates))
	})
}

func TestPodsThatAWebhookRelabelsDoNotPileUp(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.Shared(t)
	mutate(s, "pods", samplePod, func() string { return relabel })
	s.Apply(podOwners()...)
	s.AwaitValue("the warnings", "DaemonSet Job ReplicaSet StatefulSet", warnings(s, "WriteUndone"))
	createsSlowly(s, "pods", 16)
	s.AwaitValue("the strays, one for each owner", 4, func() any { return len(scene.Living(s.Pods("other"))) })
	s.ExpectValue("the other warnings", "", warnings(s, "FailedReconcile")())
}

func TestReplicaSetsThatAWebhookRelabelsDoNotPileUp(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.Shared(t)
	mutate(s, "replicasets", scene.Workload("ReplicaSet", "sample", "v1", ""), func() string { return relabel })
	s.Apply(scene.Deployment("web", "v1", "replicas: 1"))
	s.AwaitValue("the warnings", "Deployment", warnings(s, "WriteUndone"))
	createsSlowly(s, "replicasets", 4)
	s.AwaitValue("the strays", 1, func() any { return len(s.ReplicaSets("other")) })
}

func TestPodsThatAreDeletedAtOnceAreReplacedSlowly(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.Shared(t)
	pods := s.Client.CoreV1().Pods(s.NS)
	changes := lab.OK(pods.Watch(t.Context(), metav1.ListOptions{}))(t)
	defer changes.Stop()
	go func() {
		for change := range changes.ResultChan() {
			if p, ok := change.Object.(*corev1.Pod); ok && change.Type == watch.Added {
				_ = pods.Delete(t.Context(), p.Name, *metav1.NewDeleteOptions(0)) // A pod that is missed only ends the fight.
			}
		}
	}()
	s.Apply(scene.Workload("ReplicaSet", "web", lab.ImageManual, "replicas: 2"), scene.StatefulSet("db", lab.ImageManual, "replicas: 1"),
		scene.DaemonSet("agent", lab.ImageManual, "", scene.OnNode0))
	s.AwaitValue("the warnings", "DaemonSet ReplicaSet StatefulSet", warnings(s, "WriteUndone"))
	createsSlowly(s, "pods", 20)
	changes.Stop()
	s.AwaitValue("the pods, once they are left alone", 4, func() any { return len(scene.Living(s.Pods(""))) })
}

func TestDaemonSetMadeAgainReplacesPodsOfAnotherTemplate(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.Shared(t)
	makeAgain := func(image string) {
		scene.NextSecond()
		s.Do("delete", "ds/agent", "--cascade=orphan")
		s.Apply(scene.DaemonSet("agent", image, "", scene.OnNode0))
		s.AwaitRollout("ds/agent")
	}
	s.Apply(scene.DaemonSet("agent", "v1", "", scene.OnNode0))
	s.AwaitRollout("ds/agent")
	before := fmt.Sprint(s.PodIdentities("agent")())
	makeAgain("v1")
	s.ExpectValue("the pods of the same template", before, s.PodIdentities("agent")())
	makeAgain("v2")
	s.AwaitValue("the images", "v2", s.PodImages("agent"))
}
