package workloads

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
	"github.com/minikcm/minikcm/test/scene"
)

func TestDeploymentNamesLabelsAndAnnotatesItsReplicaSet(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.Deployment("web", "v1", "replicas: 4, minReadySeconds: 1"))
	s.AwaitRollout("deploy/web")
	s.Do("annotate", "deploy/web", "team=shop")
	s.AwaitValue("the copied annotation", "shop", func() any { return s.ReplicaSets("web")[0].Annotations["team"] })
	s.AwaitValue("the conditions", "map[Available:True/MinimumReplicasAvailable Progressing:True/NewReplicaSetAvailable]",
		func() any { return scene.Conditions(s.Deployment("web").Status.Conditions) })
	s.ExpectValue("the status", "replicas=4 updated=4 ready=4 available=4 unavailable=0", s.DeploymentCounts("web")())
	s.ExpectValue("the history", "1=v1", s.History("web")())

	d, rs := s.Deployment("web"), s.ReplicaSets("web")[0]
	hash := rs.Labels["pod-template-hash"]
	s.ExpectController(&rs, "Deployment", d)
	s.ExpectValue("the ReplicaSet's name", "web-"+hash, rs.Name)
	s.ExpectValue("the hash in its selector", hash, rs.Spec.Selector.MatchLabels["pod-template-hash"])
	s.ExpectValue("the hash on a pod", hash, s.Pods("web")[0].Labels["pod-template-hash"])
	s.ExpectValue("the hash in the Deployment's template", "", d.Spec.Template.Labels["pod-template-hash"])
	s.ExpectValue("minReadySeconds", 1, rs.Spec.MinReadySeconds)
	s.ExpectValue("the Deployment's revision", 1, d.Annotations[scene.RevisionAnnotation])
	s.ExpectValue("desired-replicas", 4, rs.Annotations["deployment.kubernetes.io/desired-replicas"])
	s.ExpectValue("max-replicas", 5, rs.Annotations["deployment.kubernetes.io/max-replicas"])
	s.ExpectValue("kubectl's annotation on the ReplicaSet", "", rs.Annotations[corev1.LastAppliedConfigAnnotation])
}

func TestDeploymentStaysWithinMaxSurgeAndMaxUnavailable(t *testing.T) {
	s := scene.Shared(t)
	for name, tc := range map[string]struct {
		spec                  string
		replicas, least, most int
	}{
		"surge-only":   {scene.Rolling(4, "1", "0"), 4, 4, 5},
		"no-surge":     {scene.Rolling(4, "0", "1"), 4, 3, 4},
		"default-rule": {"replicas: 10", 10, 8, 13},
	} {
		s.Step(name, func(s scene.Scene) {
			s.Apply(scene.Deployment(name, "v1", tc.spec))
			s.AwaitRollout("deploy/" + name)
			pods := s.AlwaysServing(name, tc.least)
			s.NeverMoreReplicas(name, int32(tc.most))
			s.RollOut("deploy/"+name, "v2")
			s.AwaitValue("the sizes", fmt.Sprint("v1=0 v2=", tc.replicas), s.ReplicaSetSizes(name))
			s.AwaitValue("the number of pods there have been", 2*tc.replicas, pods)
		})
	}
}

func TestDeploymentRecreateWaitsUntilTheOldPodsAreGone(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.Deployment("web", "v1", "replicas: 3, strategy: {type: Recreate}"))
	s.AwaitRollout("deploy/web")
	letGo := s.HoldTerminating(s.Pods("web")[0].Name)
	s.AlwaysPods("web", "old and new pods never run together", func(pods []corev1.Pod) error {
		old := scene.Where(scene.Where(pods, scene.Runs("v1")), func(p corev1.Pod) bool { return p.Status.Phase == corev1.PodRunning })
		return lab.Want(len(old) == 0 || len(scene.Where(pods, scene.Runs("v2"))) == 0, "%s", scene.Words(pods, scene.ImageOf))
	})
	s.SetImage("deploy/web", "v2")
	s.SettleValue("what is left", "v1", s.PodImages("web"))
	s.AwaitValue("Available", "False/MinimumReplicasUnavailable", s.DeploymentCondition("web", "Available"))
	letGo()
	s.AwaitRollout("deploy/web")
	s.AwaitValue("the images", "v2 v2 v2", s.PodImages("web"))
}

func TestDeploymentRollsOverAStuckRollout(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.Deployment("web", "v1", scene.Rolling(4, "1", "1")))
	s.AwaitRollout("deploy/web")
	s.AlwaysServing("web", 3)
	s.NeverMoreReplicas("web", 5)
	s.SetImage("deploy/web", lab.ImageNeverReady)
	s.SettleValue("the sizes", "lab/never-ready=2 v1=3", s.ReplicaSetSizes("web"))
	s.AwaitValue("the status", "replicas=5 updated=2 ready=3 available=3 unavailable=2", s.DeploymentCounts("web"))
	s.AwaitValue("Progressing", "True/ReplicaSetUpdated", s.DeploymentCondition("web", "Progressing"))
	s.AwaitValue("Available", "True/MinimumReplicasAvailable", s.DeploymentCondition("web", "Available"))
	s.RollOut("deploy/web", "v3")
	s.AwaitValue("the sizes", "lab/never-ready=0 v1=0 v3=4", s.ReplicaSetSizes("web"))
}

func TestDeploymentScalesProportionallyDuringARollout(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.Deployment("web", "v1", scene.Rolling(10, "3", "2")))
	s.AwaitRollout("deploy/web")
	s.SetImage("deploy/web", lab.ImageNeverReady)
	s.SettleValue("the sizes", "lab/never-ready=5 v1=8", s.ReplicaSetSizes("web"))
	s.Do("scale", "deploy/web", "--replicas=15")
	s.SettleValue("the sizes", "lab/never-ready=7 v1=11", s.ReplicaSetSizes("web"))
	for _, rs := range s.ReplicaSets("web") {
		s.ExpectValue("desired-replicas", 15, rs.Annotations["deployment.kubernetes.io/desired-replicas"])
		s.ExpectValue("max-replicas", 18, rs.Annotations["deployment.kubernetes.io/max-replicas"])
	}
	s.Do("scale", "deploy/web", "--replicas=0")
	s.AwaitValue("the sizes", "lab/never-ready=0 v1=0", s.ReplicaSetSizes("web"))
}

func TestDeploymentScalesButDoesNotRollWhilePaused(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.Deployment("web", "v1", "replicas: 2"))
	s.AwaitRollout("deploy/web")
	s.Do("rollout", "pause", "deploy/web")
	s.SetImage("deploy/web", "v2")
	s.SetImage("deploy/web", "v3")
	s.Do("scale", "deploy/web", "--replicas=3")
	s.SettleValue("the sizes", "v1=3", s.ReplicaSetSizes("web"))
	s.AwaitValue("Progressing", "Unknown/DeploymentPaused", s.DeploymentCondition("web", "Progressing"))
	s.Do("rollout", "resume", "deploy/web")
	s.AwaitRollout("deploy/web")
	s.ExpectValue("the history", "1=v1 2=v3", s.History("web")())
	s.AwaitValue("Progressing", "True/NewReplicaSetAvailable", s.DeploymentCondition("web", "Progressing"))
}

func TestDeploymentUndoReusesTheOldReplicaSet(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.Deployment("web", "v1", "replicas: 2"))
	s.Do("annotate", "deploy/web", "kubernetes.io/change-cause=first-release")
	s.AwaitRollout("deploy/web")
	s.Patch("deploy/web", `"metadata":{"annotations":{"kubernetes.io/change-cause":"second-release"}},
		"spec":{"template":{"spec":{"containers":[{"name":"app","image":"v2"}]}}}`)
	s.AwaitRollout("deploy/web")
	before := scene.Identities(s.ReplicaSets("web"))
	for _, want := range []string{"2=v2 3=v1", "3=v1 4=v2", "4=v2 5=v1"} {
		s.Do("rollout", "undo", "deploy/web")
		s.AwaitRollout("deploy/web")
		s.AwaitValue("the history", want, s.History("web"))
	}
	s.ExpectValue("the ReplicaSets", before, scene.Identities(s.ReplicaSets("web")))
	s.AwaitValue("the Deployment's revision", 5, func() any { return s.Deployment("web").Annotations[scene.RevisionAnnotation] })
	s.ExpectValue("the earlier revisions of each", "1,3 2", scene.Words(s.ReplicaSets("web"), func(rs appsv1.ReplicaSet) string {
		return rs.Annotations["deployment.kubernetes.io/revision-history"]
	}))
	if out := strings.Join(strings.Fields(s.Do("rollout", "history", "deploy/web")), " "); !strings.HasSuffix(out, "4 second-release 5 first-release") {
		t.Errorf("kubectl rollout history printed %q", out)
	}
}

func TestDeploymentTrimsItsHistoryButNeverAReplicaSetInUse(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.Deployment("web", "v1", "replicas: 1, revisionHistoryLimit: 2"))
	s.AwaitRollout("deploy/web")
	s.RollOut("deploy/web", "v2", "v3", "v1", "v4")
	s.AwaitValue("the history", "3=v3 4=v1 5=v4", s.History("web"))
	s.Patch("deploy/web", `"spec":{"revisionHistoryLimit":0}`)
	s.AwaitValue("the history", "5=v4", s.History("web"))
	s.SetImage("deploy/web", lab.ImageNeverReady)
	s.SettleValue("the sizes", "lab/never-ready=1 v4=1", s.ReplicaSetSizes("web"))
}

func TestDeploymentReportsAMissedProgressDeadlineAndRecovers(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.Deployment("web", lab.ImageManual, "replicas: 1, progressDeadlineSeconds: 2"))
	s.AwaitValue("Progressing", "False/ProgressDeadlineExceeded", s.DeploymentCondition("web", "Progressing"))
	if d := s.Deployment("web"); time.Since(d.CreationTimestamp.Time) < 2*time.Second {
		t.Error("the deadline was reported early")
	}
	if out, _ := s.Kubectl("", "-n", s.NS, "rollout", "status", "deploy/web", "--timeout=1m"); !strings.Contains(out, "progress deadline") {
		t.Errorf("kubectl rollout status printed %q", out)
	}
	pod := s.AwaitActive("web", 1)[0].Name
	s.Report(pod, true)
	s.AwaitValue("Progressing", "True/NewReplicaSetAvailable", s.DeploymentCondition("web", "Progressing"))
}

func TestDeploymentAdoptsAReplicaSetWithTheSameTemplateWhateverItsHash(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(strings.ReplaceAll(scene.Workload("ReplicaSet", "web", "v1", "replicas: 2"), "{app: web}",
		"{app: web, pod-template-hash: elsewhere}"))
	pods := scene.Identities(s.AwaitActive("web", 2))
	s.Apply(scene.Deployment("web", "v1", "replicas: 2"))
	s.AwaitRollout("deploy/web")
	s.KeepValue("the pods", pods, s.PodIdentities("web"))
	s.ExpectValue("the ReplicaSets", "web", scene.Names(s.ReplicaSets("web")))
	s.ExpectValue("the history", "1=v1", s.History("web")())
	s.ExpectController(&s.ReplicaSets("web")[0], "Deployment", s.Deployment("web"))
}

func TestDeploymentCountsAHashCollision(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.Deployment("web", "v1", "replicas: 1"))
	s.AwaitRollout("deploy/web")
	s.SetImage("rs/"+s.ReplicaSets("web")[0].Name, "edited")
	s.AwaitValue("the sizes", "edited=0 v1=1", s.ReplicaSetSizes("web"))
	s.ExpectValue("collisionCount", 1, ptr.Deref(s.Deployment("web").Status.CollisionCount, 0))
}

func TestDeploymentRollsBackByAnnotation(t *testing.T) {
	s := scene.Shared(t)
	s.Apply(scene.Deployment("web", "v1", "replicas: 1"))
	s.AwaitRollout("deploy/web")
	s.RollOut("deploy/web", "v2")
	s.Do("annotate", "deploy/web", appsv1.DeprecatedRollbackTo+"=0")
	s.AwaitValue("the history", "2=v2 3=v1", s.History("web"))
	s.ExpectValue("the annotation", "", s.Deployment("web").Annotations[appsv1.DeprecatedRollbackTo])
}
