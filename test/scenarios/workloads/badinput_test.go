package workloads

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func writesAtMost(s scene.Scene, limit int) {
	s.T.Helper()
	since := time.Now()
	lab.Stays(s.T, lab.Quiet, fmt.Sprintf("there are at most %d writes", limit), func() error {
		all := s.WriteAttempts(since)
		return lab.Want(len(all) <= limit, "%q", all)
	})
}

func TestMillionsOfRefusedPodsCostAFewRequests(t *testing.T) {
	s := scene.Shared(t)
	s.Do("label", "namespace", s.NS, "pod-security.kubernetes.io/enforce=restricted")
	s.Eventually("admission refuses the pods", func() error {
		_, err := s.Kubectl("", "-n", s.NS, "run", "sample", "--image=v1", "--dry-run=server")
		return lab.Want(err != nil, "it does not")
	})
	s.Apply(scene.Deployment("web", "v1", "replicas: 5000000"), scene.DaemonSet("agent", "v1", ""),
		scene.Job("work", "v1", "completionMode: Indexed, completions: 50000000, parallelism: 100000"))
	for _, name := range []string{"agent", "work"} {
		s.AwaitWarning(name, "FailedCreate")
	}
	s.AwaitValue("ReplicaFailure", "True/FailedCreate", s.DeploymentCondition("web", "ReplicaFailure"))
	s.Step("AStatefulSetToo", func(s scene.Scene) {
		lab.BeyondUpstream(s.T)
		s.Apply(scene.StatefulSet("db", "v1", "replicas: 2000000000, podManagementPolicy: Parallel"))
		s.AwaitWarning("db", "FailedCreate")
		writesAtMost(s, 60)
	})
	s.Do("delete", "deploy/web", "ds/agent", "job/work", "sts/db", "--ignore-not-found")
}

func TestHandEditedAnnotationsDrawAWarning(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.Shared(t)
	s.Apply(scene.Deployment("web", "v1", "replicas: 1"), scene.Job("work", lab.ImageManual, "completionMode: Indexed, completions: 1"))
	s.AwaitRollout("deploy/web")
	s.Do("annotate", "--overwrite", "rs/"+s.ReplicaSets("web")[0].Name, scene.RevisionAnnotation+"=first",
		"deployment.kubernetes.io/desired-replicas=%s")
	s.AwaitWarning("web", "InvalidAnnotation")
	s.RollOut("deploy/web", "v2")
	s.ExpectValue("the history", "1=v1 2=v2", s.History("web")())

	s.Do("annotate", "--overwrite", "pod/"+s.AwaitActive("work", 1)[0].Name, "batch.kubernetes.io/job-completion-index=zero")
	s.AwaitWarning("work", "InvalidAnnotation")
	s.AwaitValue("the active indexes", "0", s.ActiveIndexes("work"))
	s.AwaitValue("the state", "active=1", s.JobState("work"))
}

func TestADamagedOrDeletedRevisionRestartsNoPod(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.Shared(t)
	s.Apply(scene.StatefulSet("db", "v1", "replicas: 2"), scene.DaemonSet("agent", "v1", ""))
	s.AwaitActive("", 5)
	s.AwaitRollout("sts/db", "ds/agent")
	pods := scene.Identities(s.Pods(""))
	for _, app := range []string{"db", "agent"} {
		s.Do("delete", "controllerrevision", s.Revisions(app)[0].Name)
		s.AwaitValue("the history", "1=v1", s.History(app))
		s.Apply(fmt.Sprintf("{apiVersion: apps/v1, kind: ControllerRevision, metadata: {name: %[1]s-junk, labels: {app: %[1]s}}, "+
			"revision: 7, data: {spec: {template: 3}}}", app))
		s.AwaitWarning(app, "InvalidRevision")
	}
	writesAtMost(s, 2) // the good revisions become the newest again
	s.ExpectValue("the pods", pods, scene.Identities(s.Pods("")))
}

func TestDeploymentSettlesOnAnAlteredReplicaSet(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.Shared(t)
	mutate(s, "replicasets", scene.Workload("ReplicaSet", "sample", "v1", ""), func() string {
		return `[{"op":"add","path":"/spec/template/spec/hostname","value":"altered"}]`
	})
	made := s.AlwaysReplicaSets("web", "", func([]appsv1.ReplicaSet) error { return nil })
	s.Apply(scene.Deployment("web", "v1", "replicas: 1, revisionHistoryLimit: 0"))
	s.AwaitWarning("web", "ReplicaSetAltered")
	s.AwaitRollout("deploy/web")
	s.RollOut("deploy/web", "v2")
	s.AwaitValue("the sizes", "v2=1", s.ReplicaSetSizes("web"))
	s.ExpectValue("the number of ReplicaSets there have been", 3, made())
}

func TestRejectedPodsAreReplacedEverMoreSlowly(t *testing.T) {
	lab.BeyondUpstream(t)
	s := scene.Shared(t)
	began, made := time.Now(), s.PodsEverSeen("")
	s.Apply(scene.StatefulSet("db", lab.ImageRejected, "replicas: 1"), scene.DaemonSet("agent", lab.ImageRejected, "", scene.OnNode0))
	s.AwaitWarning("db", "RecreatingFailedPod")
	s.AwaitWarning("agent", "FailedDaemonPod")
	s.Eventually("both have tried again and again", func() error { return lab.Want(made().(int) >= 8, "%d pods", made()) })
	if took := time.Since(began); took < 3*time.Second {
		t.Errorf("four pods each took %v, though the pauses are one second and two", took)
	}
	s.Do("delete", "sts/db", "ds/agent")
}
