package workloads

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/test/lab"
)

func TestDeploymentNamesLabelsAndAnnotatesItsReplicaSet(t *testing.T) {
	s := shared(t)
	s.apply(deployment("web", "v1", "replicas: 4, minReadySeconds: 1"))
	s.rolledOut("deploy/web")
	s.kubectl("annotate", "deploy/web", "team=shop")
	s.reaches("the copied annotation", "shop", func() any { return s.replicaSets("web")[0].Annotations["team"] })
	s.reaches("the conditions", "map[Available:True/MinimumReplicasAvailable Progressing:True/NewReplicaSetAvailable]",
		func() any { return conditions(s.deployment("web").Status.Conditions) })
	s.is("the status", "replicas=4 updated=4 ready=4 available=4 unavailable=0", s.deploymentCounts("web")())
	s.is("the history", "1=v1", s.history("web")())

	d, rs := s.deployment("web"), s.replicaSets("web")[0]
	hash := rs.Labels["pod-template-hash"]
	s.controlledBy(&rs, "Deployment", d)
	s.is("the ReplicaSet's name", "web-"+hash, rs.Name)
	s.is("the hash in its selector", hash, rs.Spec.Selector.MatchLabels["pod-template-hash"])
	s.is("the hash on a pod", hash, s.pods("web")[0].Labels["pod-template-hash"])
	s.is("the hash in the Deployment's template", "", d.Spec.Template.Labels["pod-template-hash"])
	s.is("minReadySeconds", 1, rs.Spec.MinReadySeconds)
	s.is("the Deployment's revision", 1, d.Annotations[revisionAnnotation])
	s.is("desired-replicas", 4, rs.Annotations["deployment.kubernetes.io/desired-replicas"])
	s.is("max-replicas", 5, rs.Annotations["deployment.kubernetes.io/max-replicas"])
	s.is("kubectl's annotation on the ReplicaSet", "", rs.Annotations[corev1.LastAppliedConfigAnnotation])
}

func TestDeploymentStaysWithinMaxSurgeAndMaxUnavailable(t *testing.T) {
	s := shared(t)
	for name, tc := range map[string]struct {
		spec                  string
		replicas, least, most int
	}{
		"surge-only":   {rolling(4, "1", "0"), 4, 4, 5},
		"no-surge":     {rolling(4, "0", "1"), 4, 3, 4},
		"default-rule": {"replicas: 10", 10, 8, 13},
	} {
		s.run(name, func(s space) {
			s.apply(deployment(name, "v1", tc.spec))
			s.rolledOut("deploy/" + name)
			pods := s.alwaysServing(name, tc.least)
			s.neverMoreReplicas(name, int32(tc.most))
			s.release("deploy/"+name, "v2")
			s.reaches("the sizes", fmt.Sprint("v1=0 v2=", tc.replicas), s.sizes(name))
			s.reaches("the number of pods there have been", 2*tc.replicas, pods)
		})
	}
}

func TestDeploymentRecreateWaitsUntilTheOldPodsAreGone(t *testing.T) {
	s := shared(t)
	s.apply(deployment("web", "v1", "replicas: 3, strategy: {type: Recreate}"))
	s.rolledOut("deploy/web")
	letGo := s.hold(s.pods("web")[0].Name)
	s.alwaysPods("web", "old and new pods never run together", func(pods []corev1.Pod) error {
		old := where(where(pods, runs("v1")), func(p corev1.Pod) bool { return p.Status.Phase == corev1.PodRunning })
		return lab.Want(len(old) == 0 || len(where(pods, runs("v2"))) == 0, "%s", words(pods, imageOf))
	})
	s.setImage("deploy/web", "v2")
	s.settles("what is left", "v1", s.images("web"))
	s.reaches("Available", "False/MinimumReplicasUnavailable", s.deploymentCondition("web", "Available"))
	letGo()
	s.rolledOut("deploy/web")
	s.reaches("the images", "v2 v2 v2", s.images("web"))
}

func TestDeploymentRollsOverAStuckRollout(t *testing.T) {
	s := shared(t)
	s.apply(deployment("web", "v1", rolling(4, "1", "1")))
	s.rolledOut("deploy/web")
	s.alwaysServing("web", 3)
	s.neverMoreReplicas("web", 5)
	s.setImage("deploy/web", lab.ImageNeverReady)
	s.settles("the sizes", "lab/never-ready=2 v1=3", s.sizes("web"))
	s.reaches("the status", "replicas=5 updated=2 ready=3 available=3 unavailable=2", s.deploymentCounts("web"))
	s.reaches("Progressing", "True/ReplicaSetUpdated", s.deploymentCondition("web", "Progressing"))
	s.reaches("Available", "True/MinimumReplicasAvailable", s.deploymentCondition("web", "Available"))
	s.release("deploy/web", "v3")
	s.reaches("the sizes", "lab/never-ready=0 v1=0 v3=4", s.sizes("web"))
}

func TestDeploymentScalesProportionallyDuringARollout(t *testing.T) {
	s := shared(t)
	s.apply(deployment("web", "v1", rolling(10, "3", "2")))
	s.rolledOut("deploy/web")
	s.setImage("deploy/web", lab.ImageNeverReady)
	s.settles("the sizes", "lab/never-ready=5 v1=8", s.sizes("web"))
	s.kubectl("scale", "deploy/web", "--replicas=15")
	s.settles("the sizes", "lab/never-ready=7 v1=11", s.sizes("web"))
	for _, rs := range s.replicaSets("web") {
		s.is("desired-replicas", 15, rs.Annotations["deployment.kubernetes.io/desired-replicas"])
		s.is("max-replicas", 18, rs.Annotations["deployment.kubernetes.io/max-replicas"])
	}
	s.kubectl("scale", "deploy/web", "--replicas=0")
	s.reaches("the sizes", "lab/never-ready=0 v1=0", s.sizes("web"))
}

func TestDeploymentScalesButDoesNotRollWhilePaused(t *testing.T) {
	s := shared(t)
	s.apply(deployment("web", "v1", "replicas: 2"))
	s.rolledOut("deploy/web")
	s.kubectl("rollout", "pause", "deploy/web")
	s.setImage("deploy/web", "v2")
	s.setImage("deploy/web", "v3")
	s.kubectl("scale", "deploy/web", "--replicas=3")
	s.settles("the sizes", "v1=3", s.sizes("web"))
	s.reaches("Progressing", "Unknown/DeploymentPaused", s.deploymentCondition("web", "Progressing"))
	s.kubectl("rollout", "resume", "deploy/web")
	s.rolledOut("deploy/web")
	s.is("the history", "1=v1 2=v3", s.history("web")())
	s.reaches("Progressing", "True/NewReplicaSetAvailable", s.deploymentCondition("web", "Progressing"))
}

func TestDeploymentUndoReusesTheOldReplicaSet(t *testing.T) {
	s := shared(t)
	s.apply(deployment("web", "v1", "replicas: 2"))
	s.kubectl("annotate", "deploy/web", "kubernetes.io/change-cause=first-release")
	s.rolledOut("deploy/web")
	s.patch("deploy/web", `{"metadata":{"annotations":{"kubernetes.io/change-cause":"second-release"}},
		"spec":{"template":{"spec":{"containers":[{"name":"app","image":"v2"}]}}}}`)
	s.rolledOut("deploy/web")
	before := identities(s.replicaSets("web"))
	for _, want := range []string{"2=v2 3=v1", "3=v1 4=v2", "4=v2 5=v1"} {
		s.kubectl("rollout", "undo", "deploy/web")
		s.rolledOut("deploy/web")
		s.reaches("the history", want, s.history("web"))
	}
	s.is("the ReplicaSets", before, identities(s.replicaSets("web")))
	s.reaches("the Deployment's revision", 5, func() any { return s.deployment("web").Annotations[revisionAnnotation] })
	s.is("the earlier revisions of each", "1,3 2", words(s.replicaSets("web"), func(rs appsv1.ReplicaSet) string {
		return rs.Annotations["deployment.kubernetes.io/revision-history"]
	}))
	if out := strings.Join(strings.Fields(s.kubectl("rollout", "history", "deploy/web")), " "); !strings.HasSuffix(out, "4 second-release 5 first-release") {
		t.Errorf("kubectl rollout history printed %q", out)
	}
}

func TestDeploymentTrimsItsHistoryButNeverAReplicaSetInUse(t *testing.T) {
	s := shared(t)
	s.apply(deployment("web", "v1", "replicas: 1, revisionHistoryLimit: 2"))
	s.rolledOut("deploy/web")
	s.release("deploy/web", "v2", "v3", "v1", "v4")
	s.reaches("the history", "3=v3 4=v1 5=v4", s.history("web"))
	s.patch("deploy/web", `{"spec":{"revisionHistoryLimit":0}}`)
	s.reaches("the history", "5=v4", s.history("web"))
	s.setImage("deploy/web", lab.ImageNeverReady)
	s.settles("the sizes", "lab/never-ready=1 v4=1", s.sizes("web"))
}

func TestDeploymentReportsAMissedProgressDeadlineAndRecovers(t *testing.T) {
	s := shared(t)
	s.apply(deployment("web", lab.ImageManual, "replicas: 1, progressDeadlineSeconds: 5"))
	s.reaches("Progressing", "False/ProgressDeadlineExceeded", s.deploymentCondition("web", "Progressing"))
	if d := s.deployment("web"); time.Since(d.CreationTimestamp.Time) < 5*time.Second {
		t.Error("the deadline was reported early")
	}
	if out, _ := s.c.Kubectl("", "-n", s.ns, "rollout", "status", "deploy/web", "--timeout=1m"); !strings.Contains(out, "progress deadline") {
		t.Errorf("kubectl rollout status printed %q", out)
	}
	pod := s.active("web", 1)[0].Name
	s.ready(pod, true)
	s.reaches("Progressing", "True/NewReplicaSetAvailable", s.deploymentCondition("web", "Progressing"))

	// The deadline is about rollouts: a pod that falls ill afterwards does not set it off.
	s.ready(pod, false)
	s.reaches("Available", "False/MinimumReplicasUnavailable", s.deploymentCondition("web", "Available"))
	lab.Stays(t, 8*time.Second, "the rollout counts as done", func() error {
		return same(s.deploymentCondition("web", "Progressing")(), "True/NewReplicaSetAvailable")
	})
}

func TestDeploymentAdoptsAReplicaSetWithTheSameTemplateWhateverItsHash(t *testing.T) {
	s := shared(t)
	s.apply(strings.ReplaceAll(workload("ReplicaSet", "web", "v1", "replicas: 2"), "{app: web}", "{app: web, pod-template-hash: elsewhere}"))
	pods := identities(s.active("web", 2))
	s.apply(deployment("web", "v1", "replicas: 2"))
	s.rolledOut("deploy/web")
	s.keeps("the pods", pods, s.podIdentities("web"))
	s.is("the ReplicaSets", "web", names(s.replicaSets("web")))
	s.is("the history", "1=v1", s.history("web")())
	s.controlledBy(&s.replicaSets("web")[0], "Deployment", s.deployment("web"))
}

// A ReplicaSet that admission has altered is no reason to make another without end: five at most.
func TestDeploymentMakesFewReplicaSetsWhenAWebhookAltersThemBeyondUpstream(t *testing.T) {
	s := shared(t)
	s.webhook("replicasets", workload("ReplicaSet", "sample", "v1", ""), func() string {
		return `[{"op":"add","path":"/spec/template/spec/containers/0/env","value":[{"name":"INJECTED","value":"yes"}]}]`
	})
	made := s.alwaysReplicaSets("web", "", func([]appsv1.ReplicaSet) error { return nil })
	s.apply(deployment("web", "v1", "replicas: 1"))
	s.eventually("an altered ReplicaSet exists", func() error {
		all := s.replicaSets("web")
		return lab.Want(len(all) > 0 && len(all[0].Spec.Template.Spec.Containers[0].Env) == 1, "%d ReplicaSets", len(all))
	})
	lab.Stays(t, time.Minute, "at most five ReplicaSets have been made", func() error { return lab.Want(made().(int) <= 5, "%d", made()) })
}
