package workloads

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/minikcm/minikcm/test/lab"
)

func (s space) warned(name, reason string) {
	s.Helper()
	s.eventually(fmt.Sprintf("%s has a %s warning", name, reason), func() error {
		selector := fmt.Sprintf("involvedObject.name=%s,reason=%s,type=Warning", name, reason)
		events := lab.OK(s.c.Client.CoreV1().Events(s.ns).List(s.Context(), metav1.ListOptions{FieldSelector: selector}))(s.T)
		return lab.Want(len(events.Items) > 0, "none")
	})
}

// writes lists the manager's writes in the namespace, bar events.
func (s space) writes(since time.Time) (all []string) {
	for _, r := range s.c.Requests(since) {
		if o := r.ObjectRef; o.Namespace == s.ns && r.IsWrite() && o.Resource != "events" {
			all = append(all, fmt.Sprintf("%s %s/%s", r.Verb, o.Resource, o.Name))
		}
	}
	return all
}

func (s space) writesAtMost(limit int) {
	s.Helper()
	since := time.Now()
	lab.Stays(s.T, lab.Quiet, fmt.Sprintf("there are at most %d writes", limit), func() error {
		all := s.writes(since)
		return lab.Want(len(all) <= limit, "%q", all)
	})
}

func TestMillionsOfRefusedPodsCostAFewRequests(t *testing.T) {
	s := shared(t)
	s.kubectl("label", "namespace", s.ns, "pod-security.kubernetes.io/enforce=restricted")
	s.eventually("admission refuses the pods", func() error {
		_, err := s.c.Kubectl("", "-n", s.ns, "run", "sample", "--image=v1", "--dry-run=server")
		return lab.Want(err != nil, "it does not")
	})
	s.apply(deployment("web", "v1", "replicas: 5000000"), daemonSet("agent", "v1", ""),
		job("work", "v1", "completionMode: Indexed, completions: 50000000, parallelism: 100000"))
	for _, name := range []string{"agent", "work"} {
		s.warned(name, "FailedCreate")
	}
	s.reaches("ReplicaFailure", "True/FailedCreate", s.deploymentCondition("web", "ReplicaFailure"))
	s.run("AStatefulSetTooBeyondUpstream", func(s space) {
		s.apply(statefulSet("db", "v1", "replicas: 2000000000, podManagementPolicy: Parallel"))
		s.warned("db", "FailedCreate")
		s.writesAtMost(60)
	})
	s.kubectl("delete", "deploy/web", "ds/agent", "job/work", "sts/db", "--ignore-not-found")
}

func TestHandEditedAnnotationsDrawAWarningBeyondUpstream(t *testing.T) {
	s := shared(t)
	s.apply(deployment("web", "v1", "replicas: 1"), job("work", lab.ImageManual, "completionMode: Indexed, completions: 1"))
	s.rolledOut("deploy/web")
	s.kubectl("annotate", "--overwrite", "rs/"+s.replicaSets("web")[0].Name, revisionAnnotation+"=first", "deployment.kubernetes.io/desired-replicas=%s")
	s.warned("web", "InvalidAnnotation")
	s.release("deploy/web", "v2")
	s.is("the history", "1=v1 2=v2", s.history("web")())

	s.kubectl("annotate", "--overwrite", "pod/"+s.active("work", 1)[0].Name, "batch.kubernetes.io/job-completion-index=zero")
	s.warned("work", "InvalidAnnotation")
	s.reaches("the active indexes", "0", s.indexes("work"))
	s.reaches("the state", "active=1", s.jobState("work"))
}

func TestADamagedOrDeletedRevisionRestartsNoPodBeyondUpstream(t *testing.T) {
	s := shared(t)
	s.apply(statefulSet("db", "v1", "replicas: 2"), daemonSet("agent", "v1", ""))
	s.active("", 5)
	s.rolledOut("sts/db", "ds/agent")
	pods := identities(s.pods(""))
	for _, app := range []string{"db", "agent"} {
		s.kubectl("delete", "controllerrevision", s.revisions(app)[0].Name)
		s.reaches("the history", "1=v1", s.history(app))
		s.apply(fmt.Sprintf("{apiVersion: apps/v1, kind: ControllerRevision, metadata: {name: %[1]s-junk, labels: {app: %[1]s}}, "+
			"revision: 7, data: {spec: {template: 3}}}", app))
		s.warned(app, "InvalidRevision")
	}
	s.writesAtMost(2) // the good revisions become the newest again
	s.is("the pods", pods, identities(s.pods("")))
}

func TestCronJobThatNeverFiresDrawsAWarningBeyondUpstream(t *testing.T) {
	s := shared(t)
	s.apply(cronJob("never", succeeds, "0 0 30 2 *", ""))
	s.warned("never", "InvalidSchedule")
	s.is("the Jobs", "", s.jobNames("")())
}

func TestDeploymentSettlesOnAnAlteredReplicaSetBeyondUpstream(t *testing.T) {
	s := shared(t)
	s.webhook("replicasets", workload("ReplicaSet", "sample", "v1", ""), func() string {
		return `[{"op":"add","path":"/spec/template/spec/hostname","value":"altered"}]`
	})
	made := s.alwaysReplicaSets("web", "", func([]appsv1.ReplicaSet) error { return nil })
	s.apply(deployment("web", "v1", "replicas: 1, revisionHistoryLimit: 0"))
	s.warned("web", "ReplicaSetAltered")
	s.rolledOut("deploy/web")
	s.release("deploy/web", "v2")
	s.reaches("the sizes", "v2=1", s.sizes("web"))
	s.is("the number of ReplicaSets there have been", 3, made())
}

func TestRejectedPodsAreReplacedEverMoreSlowlyBeyondUpstream(t *testing.T) {
	s := shared(t)
	began, made := time.Now(), s.podsEverSeen("")
	s.apply(statefulSet("db", lab.ImageRejected, "replicas: 1"), daemonSet("agent", lab.ImageRejected, "", onNode0))
	s.warned("db", "RecreatingFailedPod")
	s.warned("agent", "FailedDaemonPod")
	s.eventually("both have tried again and again", func() error { return lab.Want(made().(int) >= 8, "%d pods", made()) })
	if took := time.Since(began); took < 3*time.Second {
		t.Errorf("four pods each took %v, though the pauses are one second and two", took)
	}
	s.kubectl("delete", "sts/db", "ds/agent")
}
